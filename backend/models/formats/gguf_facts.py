"""Works out a model's facts from its GGUF header."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from gguf import GGML_QUANT_SIZES, LlamaFileType

from backend.engine.facts import Facts
from backend.models.formats.header import Header, Tensor

# Where the header has no pattern, llama.cpp knows it: every nth layer sees the whole context.
WINDOW_PERIODS = {"gemma2": 2, "gemma3": 6, "gemma3n": 5, "gpt-oss": 2, "cohere2": 4, "olmo2": 4}
ENCODERS = ("bert", "embed", "t5encoder")
CACHE_VALUE_BYTES = 2
STATE_VALUE_BYTES = 4
BLOCKS = {int(kind): sizes for kind, sizes in GGML_QUANT_SIZES.items()}
QUANT_NAMES = {int(kind): kind.name.split("_", 1)[-1] for kind in LlamaFileType}


def tensor_bytes(tensor: Tensor) -> int:
    """Gives a tensor's size, or 0 for a type that is newer than the gguf package."""
    values, size = BLOCKS.get(tensor.type, (1, 0))
    return math.prod(tensor.shape) // values * size


def least_file_size(header: Header) -> int:
    ends = (tensor.offset + tensor_bytes(tensor) for tensor in header.tensors)
    return header.data_start + max(ends) if header.tensors else 0


class Shape:
    """The architecture's own keys, each as one value for every layer."""

    def __init__(self, metadata: dict[str, Any]) -> None:
        self._metadata = metadata
        self.architecture = str(metadata.get("general.architecture", ""))
        self.layers = self.number("block_count") - self.number("nextn_predict_layers")

    def raw(self, key: str) -> Any:
        return self._metadata.get(f"{self.architecture}.{key}")

    def number(self, key: str) -> int:
        value = self.raw(key) or 0
        return int(max(value) if isinstance(value, list) else value)

    def each(self, key: str, default: int) -> list[int]:
        value = self.raw(key)
        if isinstance(value, list):
            return value[: self.layers]
        return [default if value is None else value] * self.layers

    def all_but_every(self, period: int) -> list[bool]:
        return [bool(period) and (layer + 1) % period != 0 for layer in range(self.layers)]

    def recurrent(self) -> list[bool]:
        if isinstance(listed := self.raw("attention.recurrent_layers"), list):
            return listed[: self.layers]
        if interval := self.number("full_attention_interval"):
            return self.all_but_every(interval)
        return [heads == 0 for heads in self.cache_heads()]

    def windowed(self) -> list[bool]:
        pattern = self.raw("attention.sliding_window_pattern")
        if isinstance(pattern, list):
            return pattern[: self.layers]
        period = pattern or WINDOW_PERIODS.get(self.architecture, 0)
        return self.all_but_every(period if self.number("attention.sliding_window") else 0)

    def cache_heads(self) -> list[int]:
        return self.each("attention.head_count_kv", self.number("attention.head_count"))

    def cache_per_token(self, *, in_window: bool) -> int:
        usual = self.number("embedding_length") // max(1, self.number("attention.head_count"))
        key, value = (
            (in_window and self.number(f"attention.{part}_length_swa"))
            or self.number(f"attention.{part}_length")
            or usual
            for part in ("key", "value")
        )
        if self.number("attention.key_length_mla"):
            value = 0  # values are rebuilt from the keys
        layers = zip(self.cache_heads(), self.recurrent(), self.windowed(), strict=True)
        with_own_cache = list(layers)[: self.layers - self.number("attention.shared_kv_layers")]
        heads = sum(n for n, state, window in with_own_cache if not state and window == in_window)
        return heads * (key + value) * CACHE_VALUE_BYTES

    def recurrent_state(self) -> int:
        inner, state = self.number("ssm.inner_size"), self.number("ssm.state_size")
        channels = inner + 2 * self.number("ssm.group_count") * state
        values = max(0, self.number("ssm.conv_kernel") - 1) * channels + inner * state
        values += max(0, self.number("shortconv.l_cache") - 1) * self.number("embedding_length")
        return values * sum(self.recurrent()) * STATE_VALUE_BYTES


def thinking_control(template: str) -> Literal["", "switch", "effort"]:
    if "enable_thinking" in template:
        return "switch"
    return "effort" if "reasoning_effort" in template else ""


def gguf_facts(headers: Sequence[Header], size: int) -> Facts:
    """Reads facts from one header for each of a model's files. Raises on a mistyped value."""
    metadata = headers[0].metadata
    shape = Shape(metadata)
    if not 0 <= shape.layers <= 1024:
        raise ValueError("layer count")
    tensors = [tensor for header in headers for tensor in header.tensors]
    sizes = {tensor.name: tensor_bytes(tensor) for tensor in tensors}
    experts = sum(each for name, each in sizes.items() if "_exps" in name)
    resting = 1 - shape.number("expert_used_count") / max(1, shape.number("expert_count"))
    # Tables are only looked up, unless the token table doubles as the output layer.
    tables = sizes.get("per_layer_token_embd.weight", 0)
    tables += sizes.get("token_embd.weight", 0) if "output.weight" in sizes else 0
    embeds = (
        shape.number("pooling_type") > 0
        or shape.raw("attention.causal") is False
        or any(word in shape.architecture for word in ENCODERS)
    )
    template = str(metadata.get("tokenizer.chat_template", ""))
    return Facts(
        kind="embedding" if embeds else "chat",
        architecture=shape.architecture,
        size=size,
        quant=QUANT_NAMES.get(metadata.get("general.file_type", -1), ""),
        parameters=sum(math.prod(tensor.shape) for tensor in tensors),
        trained_context=shape.number("context_length"),
        has_template=bool(template),
        thinking=thinking_control(template),
        layers=shape.layers,
        width=shape.number("embedding_length"),
        feed_forward=shape.number("feed_forward_length"),
        vocabulary=len(metadata.get("tokenizer.ggml.tokens", ())),
        read_per_token=int(size - tables - experts * resting),
        experts_size=experts,
        cache_per_token=shape.cache_per_token(in_window=False),
        window=shape.number("attention.sliding_window"),
        window_cache_per_token=shape.cache_per_token(in_window=True),
        recurrent_state=shape.recurrent_state(),
    )
