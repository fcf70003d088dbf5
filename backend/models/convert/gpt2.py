"""GPT-2."""

from collections.abc import Iterator

import gguf

from backend.models.convert.recipe import GgufRecipe
from backend.models.convert.source import Tensor
from backend.models.convert.tokenizers import write_tokenizer

STORED_TRANSPOSED = ("c_attn.weight", "c_proj.weight", "c_fc.weight")


class Gpt2Recipe(GgufRecipe):
    architecture = gguf.MODEL_ARCH.GPT2

    def describe(self) -> int:
        config, writer = self.config, self.writer
        if config.get("activation_function", "gelu_new") != "gelu_new":
            self.source.refuse(f"the {config['activation_function']} activation")
        if config.get("scale_attn_by_inverse_layer_idx"):
            self.source.refuse("attention that is scaled by layer")
        writer.add_block_count(config["n_layer"])
        writer.add_context_length(config["n_positions"])
        writer.add_embedding_length(config["n_embd"])
        writer.add_feed_forward_length(config.get("n_inner") or 4 * config["n_embd"])
        writer.add_head_count(config["n_head"])
        writer.add_layer_norm_eps(config["layer_norm_epsilon"])
        write_tokenizer(writer, self.source)
        return int(config["n_layer"])

    def tensors(self) -> Iterator[Tensor]:
        for name, values in self.source.tensors():
            if not name.endswith((".attn.bias", ".attn.masked_bias")):  # masks, not weights
                whole = (
                    name if name.startswith(("transformer.", "lm_head")) else f"transformer.{name}"
                )
                yield Tensor(
                    self.gguf_name(whole), values.T if name.endswith(STORED_TRANSPOSED) else values
                )
