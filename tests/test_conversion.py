import io
import json
import math
from pathlib import Path

import gguf
import numpy as np
import pytest
import sentencepiece

from backend.engine.contract import Embed, Prompt
from backend.models.convert.llama import llama3_frequency_divisors
from backend.models.convert.whisper import mel_filters
from tests.support.command_line import parlour_json, refusal
from tests.support.direct import Direct, prose

CONFIG = {
    "architectures": ["MistralForCausalLM"],
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 4096,
    "sliding_window": 512,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100.0,
    "vocab_size": 300,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
SHAPES = {
    "model.embed_tokens": (300, 64),
    "lm_head": (300, 64),
    "model.norm": (64,),
    **{
        f"model.layers.0.{name}": shape
        for name, shape in {
            "self_attn.q_proj": (64, 64),
            "self_attn.k_proj": (32, 64),
            "self_attn.v_proj": (32, 64),
            "self_attn.o_proj": (64, 64),
            "mlp.gate_proj": (96, 64),
            "mlp.up_proj": (96, 64),
            "mlp.down_proj": (64, 96),
            "input_layernorm": (64,),
            "post_attention_layernorm": (64,),
        }.items()
    },
}


def safetensors(tensors):
    header, data = {}, bytearray()
    for name, values in tensors.items():
        header[name] = {
            "dtype": "F16",
            "shape": values.shape,
            "data_offsets": [len(data), len(data) + values.nbytes],
        }
        data += values.tobytes()
    return len(text := json.dumps(header).encode()).to_bytes(8, "little") + text + data


@pytest.fixture(scope="module")
def mistral():
    """A sharded model with a SentencePiece tokenizer: its files, and its weights."""
    random = np.random.default_rng(0)
    weights = {
        f"{name}.weight": (random.normal(len(shape) == 1, 0.2, shape)).astype(np.float16)
        for name, shape in SHAPES.items()
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(prose(80, seed) for seed in range(50)),
        model_writer=(tokenizer := io.BytesIO()),
        model_type="bpe",
        vocab_size=300,
        byte_fallback=True,
        minloglevel=2,
    )
    shard_of = {
        name: f"model-0000{index % 2 + 1}-of-00002.safetensors"
        for index, name in enumerate(weights)
    }
    files = {
        shard: safetensors({n: w for n, w in weights.items() if shard_of[n] == shard})
        for shard in set(shard_of.values())
    }
    described = {
        "config.json": CONFIG,
        "model.safetensors.index.json": {"weight_map": shard_of},
        "generation_config.json": {"temperature": 0.15},
    }
    return files | {name: json.dumps(value).encode() for name, value in described.items()} | {
        "tokenizer.model": tokenizer.getvalue()
    }, weights


def reference_logprobs(weights, tokens):
    """The model as Hugging Face defines it."""
    w = {name.split(".")[-2]: values.astype(np.float64) for name, values in weights.items()}

    def norm(x, scale):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * scale

    def rotate(x):
        angles = np.tile(np.arange(len(tokens))[:, None] / 100 ** (np.arange(8) / 8), 2)
        return x * np.cos(angles) + np.concatenate([-x[..., 8:], x[..., :8]], -1) * np.sin(angles)

    x = w["embed_tokens"][tokens]
    q, k, v = (
        (norm(x, w["input_layernorm"]) @ w[f"{n}_proj"].T)
        .reshape(len(tokens), -1, 16)
        .swapaxes(0, 1)
        for n in "qkv"
    )
    attention = np.exp(rotate(q)[:, -1:] @ rotate(k).repeat(2, 0).swapaxes(1, 2) / 4)
    x = (
        x[-1]
        + (attention / attention.sum(-1, keepdims=True) @ v.repeat(2, 0)).ravel() @ w["o_proj"].T
    )
    gate, up = (
        norm(x, w["post_attention_layernorm"]) @ w[name].T for name in ("gate_proj", "up_proj")
    )
    logits = (
        norm(x + (gate / (1 + np.exp(-gate)) * up) @ w["down_proj"].T, w["norm"]) @ w["lm_head"].T
    )
    return logits - np.log(np.exp(logits).sum())


def test_a_sharded_mistral_computes_what_its_original_does(hub, mistral):
    hub.repos["a/mistral"], weights = mistral
    pulled = parlour_json("pull", "a/mistral:F16")
    model = Direct(Path(pulled["path"]))
    model.generate(Prompt(text := "the quick fox rests"))
    tokens = [
        1,
        *sentencepiece.SentencePieceProcessor(model_proto=mistral[0]["tokenizer.model"]).encode(
            text
        ),
    ]
    assert model.cache.tokens == tokens
    expected = reference_logprobs(weights, tokens)
    assert (
        max(abs(expected[token] - logprob) for token, logprob in model.tokens[0].alternatives)
        < 0.03
    )
    assert model.loaded.context == 512
    assert gguf.GGUFReader(pulled["path"]).fields[
        "general.sampling.temp"
    ].contents() == pytest.approx(0.15)
    assert [each.name for each in Path(pulled["path"]).parent.iterdir()] == ["mistral-F16.gguf"]


def test_a_folder_is_converted_to_q8_0_and_left_untouched(tmp_path, mistral):
    (folder := tmp_path / "my model").mkdir()
    for name, data in mistral[0].items():
        (folder / name).write_bytes(data)
    added = parlour_json("add", folder)
    assert (added["name"], added["quant"]) == ("my model", "Q8_0")
    parlour_json("remove", "my model")
    assert not Path(added["path"]).exists()
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == mistral[0]
    (shard := folder / "model-00002-of-00002.safetensors").write_bytes(shard.read_bytes()[:-9])
    assert "damaged or incomplete" in refusal("add", folder)


@pytest.mark.parametrize(
    ("config", "tokenizer", "named"),
    [
        ({"architectures": ["Qwen2ForCausalLM"]}, None, "Qwen2ForCausalLM"),
        ({"rope_scaling": {"rope_type": "yarn"}}, None, "yarn"),
        ({"quantization_config": {"quant_method": "awq"}}, None, "awq"),
        ({}, {"model": {"merges": []}, "pre_tokenizer": {"type": "Whitespace"}}, "Whitespace"),
    ],
)
def test_what_cannot_be_converted_is_refused_before_its_weights(
    hub, mistral, config, tokenizer, named
):
    hub.repos["a/b"] = mistral[0] | {
        "config.json": json.dumps(CONFIG | config).encode(),
        "tokenizer.json": json.dumps(tokenizer or {}).encode(),
    }
    assert named in refusal("pull", "a/b")
    assert hub.fetched() == []


def test_llama_3_stretches_only_slow_rotations():
    rope = {
        "rope_theta": 5e5,
        "original_max_position_embeddings": 8192,
        "low_freq_factor": 1,
        "high_freq_factor": 4,
        "factor": 32,
    }
    divisors = llama3_frequency_divisors(rope, 64)
    assert (divisors[:15] == 1).all() and (divisors[18:] == 32).all()
    blend = (8192 / (2 * math.pi * 5e5**0.5) - 1) / 3
    assert divisors[16] == pytest.approx(1 / ((1 - blend) / 32 + blend))


def test_mel_filters_are_whispers_own():
    from huggingface_hub import hf_hub_download

    theirs = json.loads(
        Path(hf_hub_download("openai/whisper-tiny.en", "preprocessor_config.json")).read_bytes()
    )
    assert np.allclose(mel_filters(80), theirs["mel_filters"], atol=1e-6)
    assert mel_filters(128).shape == (128, 201)


def test_minilm_puts_like_sentences_together(minilm):
    rows = np.array(
        Direct(minilm)
        .run(Embed(("A dog barks.", "The puppy is yelping.", "Interest rates rose.")))
        .rows
    )
    assert rows[0] @ rows[1] > rows[0] @ rows[2] + 0.3
