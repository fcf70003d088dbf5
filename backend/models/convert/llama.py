"""Llama and Mistral."""

from collections.abc import Iterator
from typing import Any

import gguf
import numpy as np

from backend.models.convert.recipe import GgufRecipe
from backend.models.convert.source import Array, Tensor
from backend.models.convert.tokenizers import write_tokenizer


def llama3_frequency_divisors(rope: dict[str, Any], head_size: int) -> Array:
    """Stretches slow rotations by the factor, keeps fast ones, and blends the rest."""
    wavelengths = 2 * np.pi * rope["rope_theta"] ** (np.arange(0, head_size, 2) / head_size)
    turns = rope["original_max_position_embeddings"] / wavelengths
    kept = np.interp(turns, (rope["low_freq_factor"], rope["high_freq_factor"]), (0, 1))
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), np.float32)


class LlamaRecipe(GgufRecipe):
    architecture = gguf.MODEL_ARCH.LLAMA

    def describe(self) -> int:
        config, writer = self.config, self.writer
        self._heads = config["num_attention_heads"]
        self._cache_heads = config.get("num_key_value_heads") or self._heads
        self._head_size = config.get("head_dim") or config["hidden_size"] // self._heads
        self._rope = {"rope_theta": config.get("rope_theta", 10000.0)}
        self._rope |= config.get("rope_scaling") or config.get("rope_parameters") or {}
        self._scaling = self._rope.get("rope_type") or self._rope.get("type") or "default"
        if self._scaling not in ("default", "linear", "llama3"):
            self.source.refuse(f"{self._scaling} position scaling")
        if config.get("hidden_act", "silu") != "silu":
            self.source.refuse(f"the {config['hidden_act']} activation")

        # llama.cpp gives this architecture no sliding window, so it is exact only inside one.
        context = config["max_position_embeddings"]
        writer.add_context_length(min(context, config.get("sliding_window") or context))
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_head_count(self._heads)
        writer.add_head_count_kv(self._cache_heads)
        writer.add_key_length(self._head_size)
        writer.add_value_length(self._head_size)
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_vocab_size(config["vocab_size"])
        writer.add_rope_dimension_count(self._head_size)
        writer.add_rope_freq_base(self._rope["rope_theta"])
        if self._scaling == "linear":
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self._rope["factor"])
        write_tokenizer(writer, self.source)
        return int(config["num_hidden_layers"])

    def tensors(self) -> Iterator[Tensor]:
        if self._scaling == "llama3":
            yield Tensor(
                "rope_freqs.weight", llama3_frequency_divisors(self._rope, self._head_size)
            )
        for name, values in self.source.tensors():
            if not name.endswith("rotary_emb.inv_freq"):
                yield Tensor(self.gguf_name(name), values)

    def arrange(self, name: str, values: Array) -> Array:
        """Interleaves each head's halves: Hugging Face rotates those, and llama.cpp neighbours."""
        if ".attn_q." not in name and ".attn_k." not in name:
            return values
        halves = values.reshape(-1, 2, self._head_size // 2, *values.shape[1:])
        return halves.swapaxes(1, 2).reshape(values.shape)
