"""BERT sentence encoders: MiniLM, BGE, E5, and their multilingual kin."""

from collections.abc import Iterator
from typing import Any

import gguf
from gguf import PoolingType, TokenType

from backend.models.convert.recipe import GgufRecipe
from backend.models.convert.source import Tensor
from backend.models.convert.tokenizers import added_tokens, write_entries, write_unigram

POOLINGS = {"pooling_mode_mean_tokens": PoolingType.MEAN, "pooling_mode_cls_token": PoolingType.CLS}
KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")


class BertRecipe(GgufRecipe):
    architecture = gguf.MODEL_ARCH.BERT
    quants = ("Q8_0", "F16")

    def describe(self) -> int:
        config, writer = self.config, self.writer
        if config.get("position_embedding_type", "absolute") != "absolute":
            self.source.refuse(f"{config['position_embedding_type']} positions")
        if config.get("hidden_act", "gelu") != "gelu":
            self.source.refuse(f"the {config['hidden_act']} activation")
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(config["num_attention_heads"])
        writer.add_layer_norm_eps(config["layer_norm_eps"])
        writer.add_causal_attention(False)
        writer.add_token_type_count(config["type_vocab_size"])
        writer.add_pooling_type(self._pooling())
        tokenizer = self.source.json("tokenizer.json")
        if tokenizer["model"].get("type") == "Unigram":
            write_unigram(writer, self.source, tokenizer)
        else:
            self._write_word_pieces(tokenizer)
        return int(config["num_hidden_layers"])

    def tensors(self) -> Iterator[Tensor]:
        for name, values in self.source.tensors():
            if not (name := name.removeprefix("bert.")).startswith(("pooler.", "cls.")):
                yield Tensor(self.gguf_name(name), values)

    def _pooling(self) -> PoolingType:
        for module in self.source.json("modules.json"):
            if not module["type"].endswith(KNOWN_MODULES):
                self.source.refuse(f"a {module['type'].rpartition('.')[2]} module")
        settings = self.source.json("1_Pooling/config.json")
        modes = [key for key, on in settings.items() if key.startswith("pooling_mode") and on]
        if len(modes) != 1 or modes[0] not in POOLINGS:
            self.source.refuse(" with ".join(modes) or "no pooling")
        return POOLINGS[modes[0]]

    def _write_word_pieces(self, tokenizer: dict[str, Any]) -> None:
        if (kind := tokenizer["model"].get("type", "WordPiece")) != "WordPiece":
            self.source.refuse(f"a {kind} tokenizer")
        if not tokenizer["normalizer"].get("lowercase"):
            self.source.refuse("a WordPiece tokenizer that keeps case")
        # WordPiece marks the pieces inside a word; llama.cpp marks those that begin one.
        entries = {
            index: (text[2:] if text.startswith("##") else f"▁{text}", TokenType.NORMAL)
            for text, index in tokenizer["model"]["vocab"].items()
        }
        self.writer.add_tokenizer_model("bert")
        self.writer.add_tokenizer_pre("bert-bge")
        entries |= added_tokens(self.source, tokenizer)
        write_entries(self.writer, self.source, entries, merges=False)
