"""SmolVLM: a Llama, and a SigLIP picture encoder that goes into a projector file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from backend.models.convert.llama import LlamaRecipe
from backend.models.convert.recipe import GgufRecipe, OnStage
from backend.models.convert.source import Source, Tensor

PROJECTOR_TENSORS = ("model.vision_model.", "model.connector.")


class TextSource(Source):
    """Shows the language model inside a SmolVLM as if it were a plain Llama."""

    def __init__(self, whole: Source) -> None:
        super().__init__(whole.folder, whole.name)
        self.config = whole.config["text_config"]

    def tensors(self) -> list[Tensor]:
        return [
            Tensor(name.replace("text_model.", ""), values)
            for name, values in super().tensors()
            if not name.startswith(PROJECTOR_TENSORS)
        ]


class ProjectorRecipe(GgufRecipe):
    """Writes the picture encoder, and the matrix that turns its output into tokens."""

    architecture = gguf.MODEL_ARCH.MMPROJ
    quants = ("F16",)

    def describe(self) -> int:
        vision, writer = self.config["vision_config"], self.writer
        pictures = self.source.json("preprocessor_config.json")
        if vision.get("hidden_act", "gelu_pytorch_tanh") != "gelu_pytorch_tanh":
            self.source.refuse(f"the {vision['hidden_act']} activation for pictures")
        writer.add_type(gguf.GGUFType.MMPROJ)
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
        writer.add_clip_has_vision_encoder(True)
        writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
        writer.add_vision_block_count(vision["num_hidden_layers"])
        writer.add_vision_embedding_length(vision["hidden_size"])
        writer.add_vision_feed_forward_length(vision["intermediate_size"])
        writer.add_vision_head_count(vision["num_attention_heads"])
        writer.add_vision_attention_layernorm_eps(vision.get("layer_norm_eps", 1e-6))
        writer.add_vision_use_gelu(True)
        writer.add_vision_image_size(vision["image_size"])
        writer.add_vision_patch_size(vision["patch_size"])
        writer.add_vision_projector_scale_factor(self.config.get("scale_factor", 2))
        writer.add_vision_projection_dim(self.config["text_config"]["hidden_size"])
        writer.add_vision_preproc_image_size(pictures["size"]["longest_edge"])
        writer.add_vision_image_mean(pictures["image_mean"])
        writer.add_vision_image_std(pictures["image_std"])
        return int(vision["num_hidden_layers"])

    def tensors(self) -> Iterator[Tensor]:
        for name, values in self.source.tensors():
            if name.startswith(PROJECTOR_TENSORS):
                yield Tensor(self.gguf_name(name), values)

    def stored_type(self, tensor: Tensor) -> np.dtype[Any]:
        if tensor.values.ndim == 1 or "_embd." in tensor.name:
            return np.dtype(np.float32)
        return np.dtype(np.float16)

    def write(self, target: Path, quant: str, on_stage: OnStage) -> None:
        self._write_unquantised(target, lambda _, done: on_stage("Converting the projector", done))


class SmolVlmRecipe(LlamaRecipe):
    def __init__(self, source: Source) -> None:
        text = TextSource(source)
        if (kind := text.config.get("model_type", "llama")) != "llama":
            source.refuse(f"a {kind} language model")
        self.projector = ProjectorRecipe(source)
        super().__init__(text)
