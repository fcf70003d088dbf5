"""Picks the recipe for a folder of safetensors, and runs it."""

import os
from collections.abc import Callable
from pathlib import Path

from backend.errors import ParlourError
from backend.models.convert.bert import BertRecipe
from backend.models.convert.gpt2 import Gpt2Recipe
from backend.models.convert.llama import LlamaRecipe
from backend.models.convert.recipe import GgufRecipe
from backend.models.convert.smolvlm import SmolVlmRecipe
from backend.models.convert.source import Source
from backend.models.convert.whisper import WhisperRecipe
from backend.models.disk import require_space
from backend.models.formats.naming import safe_name
from backend.workers.messages import Progress

RECIPES: dict[str, type[GgufRecipe | WhisperRecipe]] = {
    "LlamaForCausalLM": LlamaRecipe,
    "MistralForCausalLM": LlamaRecipe,
    "Idefics3ForConditionalGeneration": SmolVlmRecipe,
    "GPT2LMHeadModel": Gpt2Recipe,
    "BertModel": BertRecipe,
    "WhisperForConditionalGeneration": WhisperRecipe,
}


class Conversion:
    """Converts one model. It refuses when constructed, before any weights are downloaded."""

    def __init__(self, source: Source, quant: str | None) -> None:
        self._source = source
        try:
            architecture = (source.config.get("architectures") or ["an unnamed"])[0]
            if architecture not in RECIPES:
                source.refuse(f"the {architecture} architecture")
            if packed := source.config.get("quantization_config"):
                source.refuse(f"{packed.get('quant_method', 'ready-made')} quantisation")
            self._recipe = RECIPES[architecture](source)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise ParlourError(
                f"{source.name} has a missing or malformed entry in its JSON files ({error})."
            ) from None
        quants = self._recipe.quants
        self._quant = (quant or quants[0]).upper()
        if self._quant not in quants:
            raise ParlourError(f"Parlour cannot make {quant}. It can make: {', '.join(quants)}.")

    def run(self, folder: Path, on_progress: Callable[[Progress], None]) -> Path:
        """Writes the model into the folder, with its projector if it has one."""
        stem = safe_name(self._source.name.rpartition("/")[2])
        target = folder / f"{stem}-{self._quant}{self._recipe.suffix}"
        outputs = [(self._recipe, self._quant, target)]
        if isinstance(self._recipe, GgufRecipe) and (projector := self._recipe.projector):
            quant = projector.quants[0]
            outputs.insert(0, (projector, quant, folder / f"mmproj-{stem}-{quant}.gguf"))
        require_space(folder, 2 * sum(tensor.values.nbytes for tensor in self._source.tensors()))
        partials = [folder / f"converted-{index}.part" for index in range(len(outputs))]
        try:
            for (recipe, quant, _), partial in zip(outputs, partials, strict=True):
                recipe.write(
                    partial, quant, lambda stage, done: on_progress(Progress(stage, done, 1))
                )
                with partial.open("ab") as file:
                    os.fsync(file.fileno())
            # The model is named last, so it is never found without its projector.
            for (_, _, path), partial in zip(outputs, partials, strict=True):
                partial.replace(path)
        finally:
            for partial in partials:
                partial.unlink(missing_ok=True)
        return target
