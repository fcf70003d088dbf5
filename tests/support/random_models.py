"""GGUF files with random weights and real architectures. They write nonsense, repeatably."""

from dataclasses import dataclass, field

import gguf
import numpy as np

from backend.engine.prompting.template import CHATML
from backend.models.convert.whisper import byte_of_letter

KINDS = {"dense": "llama", "hybrid": "qwen35", "convolving": "lfm2", "windowed": "gemma3"}
# Like Qwen3.5's, it opens a think block that the next turn's history leaves out.
REWRITING = CHATML + "<think>{{ '\\n' }}"
SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>", "</think>"]


@dataclass
class Shape:
    layers: int = 4
    width: int = 64
    feed_forward: int = 128
    heads: int = 2
    cache_heads: int = 1
    head_size: int = 32
    state_heads: int = 2
    state_size: int = 32
    window: int = 128
    context: int = 4096
    experts: int = 0
    stored_as: gguf.GGMLQuantizationType = gguf.GGMLQuantizationType.F32
    extra: dict = field(default_factory=dict)


def write_byte_vocabulary(writer):
    letters = sorted(byte_of_letter(), key=byte_of_letter().get)
    merges = ["Ġ t", "h e", "Ġt he", "i n", "Ġ a", "e r", "o n", "r e"]
    tokens = [*SPECIALS, *letters, *(merge.replace(" ", "") for merge in merges)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([3, 3, 3, 4, 4] + [1] * (len(tokens) - len(SPECIALS)))
    writer.add_token_merges(merges)
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(False)
    return len(tokens)


def attention(s, gated=False, normed=True):
    queries, keys = s.heads * s.head_size, s.cache_heads * s.head_size
    tensors = {
        "attn_q.weight": (queries * (1 + gated), s.width),
        "attn_k.weight": (keys, s.width),
        "attn_v.weight": (keys, s.width),
        "attn_output.weight": (s.width, queries),
    }
    norms = {"attn_q_norm.weight": (s.head_size,), "attn_k_norm.weight": (s.head_size,)}
    return tensors | (norms if normed else {})


def layer_shapes(architecture, s, layer):
    stack, suffix = ((s.experts,), "_exps") if s.experts else ((), "")
    shapes = {
        "attn_norm.weight": (s.width,),
        f"ffn_gate{suffix}.weight": (*stack, s.feed_forward, s.width),
        f"ffn_up{suffix}.weight": (*stack, s.feed_forward, s.width),
        f"ffn_down{suffix}.weight": (*stack, s.width, s.feed_forward),
    }
    if s.experts:
        shapes["ffn_gate_inp.weight"] = (s.experts, s.width)
    norms = {
        "qwen35": ["post_attention_norm"],
        "gemma3": ["post_attention_norm", "post_ffw_norm", "ffn_norm"],
    }.get(architecture, ["ffn_norm"])
    shapes |= {f"{name}.weight": (s.width,) for name in norms}
    inner = s.state_heads * s.state_size
    if architecture == "qwen35" and layer % 4 != 3:
        return shapes | {
            "ssm_a": (s.state_heads,),
            "ssm_conv1d.weight": (3 * inner, 4),
            "ssm_dt.bias": (s.state_heads,),
            "ssm_beta_alpha.weight": (2 * s.state_heads, s.width),
            "attn_qkv_gate.weight": (4 * inner, s.width),
            "ssm_norm.weight": (s.state_size,),
            "ssm_out.weight": (s.width, inner),
        }
    if architecture == "lfm2" and layer % 2 == 0:
        return shapes | {
            "shortconv.conv.weight": (s.width, 3),
            "shortconv.in_proj.weight": (3 * s.width, s.width),
            "shortconv.out_proj.weight": (s.width, s.width),
        }
    return shapes | attention(s, gated=architecture == "qwen35", normed=architecture != "llama")


def own_keys(architecture, s):
    keys = {
        "qwen35": {
            "ssm.conv_kernel": 4,
            "ssm.state_size": s.state_size,
            "ssm.group_count": s.state_heads,
            "ssm.time_step_rank": s.state_heads,
            "ssm.inner_size": s.state_heads * s.state_size,
            "full_attention_interval": 4,
            "rope.dimension_count": min(64, s.head_size),
            "rope.dimension_sections": [11, 11, 10, 0],
        },
        "lfm2": {
            "attention.head_count_kv": [s.cache_heads * (layer % 2) for layer in range(s.layers)],
            "shortconv.l_cache": 3,
        },
        "gemma3": {"attention.sliding_window": s.window},
    }.get(architecture, {})
    return keys | ({"expert_count": s.experts, "expert_used_count": 2} if s.experts else {})


def add_key(writer, key, value):
    if isinstance(value, list):
        writer.add_array(key, value)
    elif type(value) is int:
        writer.add_uint32(key, value)
    else:
        writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))


def write_model(
    path, kind, shape=None, template=REWRITING, vocabulary=write_byte_vocabulary, **split
):
    architecture = KINDS[kind]
    s = shape or Shape(layers=6 if kind == "windowed" else 4)
    writer = gguf.GGUFWriter(path, architecture, **split)
    keys = {
        "block_count": s.layers,
        "context_length": s.context,
        "embedding_length": s.width,
        "feed_forward_length": s.feed_forward,
        "attention.head_count": s.heads,
        "attention.head_count_kv": s.cache_heads,
        "attention.key_length": s.head_size,
        "attention.value_length": s.head_size,
        "attention.layer_norm_rms_epsilon": 1e-6,
        "rope.freq_base": 10000.0,
    } | own_keys(architecture, s)
    for key, value in ({f"{architecture}.{k}": v for k, v in keys.items()} | s.extra).items():
        add_key(writer, key, value)
    size = vocabulary(writer)
    if template:
        writer.add_chat_template(template)

    final_norm = "token_embd_norm" if architecture == "lfm2" else "output_norm"
    shapes = {"token_embd.weight": (size, s.width), f"{final_norm}.weight": (s.width,)}
    for layer in range(s.layers):
        shapes |= {f"blk.{layer}.{n}": v for n, v in layer_shapes(architecture, s, layer).items()}
    if s.stored_as == gguf.GGMLQuantizationType.F32:
        # With tied tables a random model only repeats its last token, whatever came before.
        shapes["output.weight"] = (size, s.width)
    random = np.random.default_rng(0)
    for name, dimensions in shapes.items():
        if name.endswith("ssm_a"):
            writer.add_tensor(name, np.full(dimensions, -0.02, np.float32))  # a long memory
        elif len(dimensions) == 1:
            writer.add_tensor(name, np.ones(dimensions, np.float32))
        else:
            stored_as = s.stored_as if dimensions[-1] % 32 == 0 and "_inp" not in name else 0
            rows = int(np.prod(dimensions[:-1]))
            scale = (2 if name == "output.weight" else 1) / np.sqrt(dimensions[-1])
            some = random.standard_normal((min(rows, 509), dimensions[-1]), np.float32) * scale
            some = gguf.quantize(some.astype(np.float32), gguf.GGMLQuantizationType(stored_as))
            values = np.resize(some, (*dimensions[:-1], some.shape[-1]))
            writer.add_tensor(name, values, raw_dtype=gguf.GGMLQuantizationType(stored_as))
    return finish(writer, path)


def projector_shapes(kind, width, inner, patch, side):
    if kind == "gemma4uv":  # it has no encoder layers
        pixels = 3 * (3 * patch) ** 2
        shapes = {
            "v.patch_embd.weight": (inner, pixels),
            "v.patch_embd.bias": (inner,),
            "v.position_embd.weight": (2, 1120, inner),
            "mm.input_projection.weight": (width, inner),
        }
        for number, size in enumerate((pixels, inner, inner), 1):
            shapes |= {f"v.patch_norm.{number}.{part}": (size,) for part in ("weight", "bias")}
        return shapes
    shapes = {"v.patch_embd.weight": (inner, 3, patch, patch)}
    if kind == "gemma3":
        shapes["v.position_embd.weight"] = ((side // patch) ** 2, inner)
        shapes["mm.input_projection.weight"] = (inner, width)
        shapes["mm.soft_emb_norm.weight"] = (inner,)
    else:
        shapes["v.patch_embd.weight.1"] = (inner, 3, patch, patch)
        shapes |= {"mm.0.weight": (inner, 4 * inner), "mm.0.bias": (inner,)}
        shapes |= {"mm.2.weight": (width, inner), "mm.2.bias": (width,)}
    for name in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down"):
        shapes[f"v.blk.0.{name}.weight"] = (inner, inner)
        shapes[f"v.blk.0.{name}.bias"] = (inner,)
    for name in ("blk.0.ln1", "blk.0.ln2", "post_ln"):
        shapes |= {f"v.{name}.{part}": (inner,) for part in ("weight", "bias")}
    return shapes


def write_projector(path, width=64, kind="gemma3"):
    """Writes a projector of Gemma 3's kind, in which a picture becomes 16 tokens.

    `gemma4uv` makes a token of every 24 pixels square, and `qwen2vl_merger` of every 16.
    """
    inner, patch, side = 32, 8, 128
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(kind)
    writer.add_vision_use_gelu(True)
    keys = {
        "image_size": side,
        "patch_size": patch,
        "embedding_length": inner,
        "feed_forward_length": inner,
        "block_count": int(kind != "gemma4uv"),
        "projection_dim": width,
        "attention.head_count": 2,
        "attention.layer_norm_epsilon": 1e-6,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    for key, value in keys.items():
        add_key(writer, f"clip.vision.{key}", value)
    shapes = projector_shapes(kind, width, inner, patch, side)
    random = np.random.default_rng(1)
    for name, shape in shapes.items():
        values = (
            random.standard_normal(shape, np.float32) * 0.2
            if len(shape) > 1
            else np.full(shape, "bias" not in name, np.float32)
        )
        writer.add_tensor(name, values)
    return finish(writer, path)


def finish(writer, path):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
