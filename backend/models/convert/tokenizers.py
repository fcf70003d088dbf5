"""Writes a tokenizer into a GGUF header, or refuses one that llama.cpp would run differently."""

import base64
import json
from typing import Any

import gguf
from gguf import GGUFWriter, TokenType
from sentencepiece import SentencePieceProcessor

from backend.models.convert.source import Source

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# How tokenizer.json splits text before merging, and llama.cpp's name for the same rules.
PRE_TOKENIZERS = {
    ("ByteLevel with its own pattern",): "gpt-2",
    ("single Digits", "ByteLevel with its own pattern"): "smollm",
    (f"Isolated {LLAMA3_PATTERN}", "ByteLevel"): "llama-bpe",
    (f"Isolated {TEKKEN_PATTERN}", "ByteLevel"): "tekken",
}

Entries = dict[int, tuple[str, TokenType]]


def describe_step(step: dict[str, Any]) -> str:
    match step.get("type"):
        case "ByteLevel" if not step.get("add_prefix_space"):
            return "ByteLevel with its own pattern" if step.get("use_regex", True) else "ByteLevel"
        case "Digits" if step.get("individual_digits"):
            return "single Digits"
        case "Split" if not step.get("invert"):
            return f"{step['behavior']} {step['pattern'].get('Regex')}"
    return json.dumps(step)


def added_tokens(source: Source, tokenizer: dict[str, Any]) -> Entries:
    listed = source.json("tokenizer_config.json").get("added_tokens_decoder", {})
    added = {token["id"]: token for token in tokenizer.get("added_tokens", ())} | listed
    entries: Entries = {}
    for index, token in added.items():
        text = token["content"]
        if token.get("special") or (text.startswith("<|") and text.endswith("|>")):
            entries[int(index)] = (text, TokenType.CONTROL)
        else:
            entries[int(index)] = (text.replace("▁", " "), TokenType.USER_DEFINED)
    return entries


def write_entries(writer: GGUFWriter, source: Source, entries: Entries, *, merges: bool) -> None:
    size = source.config["vocab_size"]
    if max(entries) >= size:
        source.refuse("a tokenizer with more tokens than the model")
    rows = [entries.get(index, (f"[PAD{index}]", TokenType.UNUSED)) for index in range(size)]
    writer.add_token_list([text for text, _ in rows])
    writer.add_token_types([kind for _, kind in rows])
    source.json("tokenizer_config.json")  # names the file, should it be malformed
    special = gguf.SpecialVocab(source.folder, load_merges=merges, n_vocab=size)
    special.add_to_gguf(writer, quiet=True)
    listed = source.json("generation_config.json").get("eos_token_id")
    if isinstance(listed, list):
        others = [index for index in listed if index != special.special_token_ids.get("eos")]
        for role, index in zip(("eot", "eom"), others, strict=False):
            if role not in special.special_token_ids:
                getattr(writer, f"add_{role}_token_id")(index)


def write_byte_pairs(writer: GGUFWriter, source: Source, tokenizer: dict[str, Any]) -> None:
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = tuple(map(describe_step, splitter.get("pretokenizers", [splitter])))
    if normalizer := tokenizer.get("normalizer"):
        source.refuse(f"a tokenizer with the normalizer {normalizer['type']}")
    if steps not in PRE_TOKENIZERS:
        source.refuse(f"a tokenizer that splits text by {' then '.join(steps)}")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[steps])
    writer.add_add_bos_token("SpecialToken" in json.dumps(tokenizer.get("post_processor")))
    vocabulary = tokenizer["model"]["vocab"]
    entries = {index: (text, TokenType.NORMAL) for text, index in vocabulary.items()}
    write_entries(writer, source, entries | added_tokens(source, tokenizer), merges=True)


def write_sentencepiece(writer: GGUFWriter, source: Source, tokenizer: dict[str, Any]) -> None:
    pieces = SentencePieceProcessor()
    try:
        pieces.LoadFromSerializedProto((source.folder / "tokenizer.model").read_bytes())
    except RuntimeError:
        source.refuse("a tokenizer.model that is not SentencePiece's")
    if tokenizer.get("model", {}).get("type") == "Unigram":
        source.refuse("a Unigram tokenizer")
    kinds = (
        (pieces.IsUnknown, TokenType.UNKNOWN),
        (pieces.IsControl, TokenType.CONTROL),
        (pieces.IsUnused, TokenType.UNUSED),
        (pieces.IsByte, TokenType.BYTE),
    )
    entries: Entries = {
        at: (pieces.IdToPiece(at), next((k for has, k in kinds if has(at)), TokenType.NORMAL))
        for at in range(pieces.vocab_size())
    }
    added = added_tokens(source, tokenizer)
    writer.add_tokenizer_model("llama")
    writer.add_tokenizer_pre("default")
    writer.add_token_scores(
        [
            pieces.GetScore(at) if at in entries and at not in added else -1000.0
            for at in range(source.config["vocab_size"])
        ]
    )
    if (prefix := source.json("tokenizer_config.json").get("add_prefix_space")) is not None:
        writer.add_add_space_prefix(prefix)
    write_entries(writer, source, entries | added, merges=False)


def write_unigram(writer: GGUFWriter, source: Source, tokenizer: dict[str, Any]) -> None:
    """Writes XLM-RoBERTa's tokenizer, which most multilingual encoders share."""
    normalizer, splitter = tokenizer.get("normalizer") or {}, tokenizer.get("pre_tokenizer") or {}
    steps = [step.get("type") for step in splitter.get("pretokenizers", [splitter])]
    if normalizer.get("type") != "Precompiled" or steps != ["WhitespaceSplit", "Metaspace"]:
        source.refuse("a Unigram tokenizer that prepares text in a way of its own")
    pieces, unknown = tokenizer["model"]["vocab"], tokenizer["model"]["unk_id"]
    entries = {index: (text, TokenType.NORMAL) for index, (text, _) in enumerate(pieces)}
    entries |= added_tokens(source, tokenizer)
    entries[unknown] = (pieces[unknown][0], TokenType.UNKNOWN)
    padding = [0.0] * (source.config["vocab_size"] - len(pieces))
    writer.add_tokenizer_model("t5")
    writer.add_tokenizer_pre("default")
    writer.add_token_scores([float(score) for _, score in pieces] + padding)
    writer.add_precompiled_charsmap(base64.b64decode(normalizer["precompiled_charsmap"]))
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    write_entries(writer, source, entries, merges=False)


def write_tokenizer(writer: GGUFWriter, source: Source) -> None:
    tokenizer = source.json("tokenizer.json")
    model = tokenizer.get("model", {})
    if "merges" in model and not model.get("byte_fallback"):
        write_byte_pairs(writer, source, tokenizer)
    elif (source.folder / "tokenizer.model").exists():
        write_sentencepiece(writer, source, tokenizer)
    else:
        source.refuse(f"a {model.get('type', 'custom')} tokenizer with no tokenizer.model")
