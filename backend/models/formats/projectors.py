"""Pairs a model with the projector that lets it see."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from backend.errors import ParlourError
from backend.models.formats.inspection import checked_header
from backend.models.formats.naming import QUANT, is_projector, model_stem, quant_in


def family(name: str) -> str:
    return re.sub(r"mmproj|model|[\W_]", "", QUANT.sub("", model_stem(name)).lower())


def best_projector(names: Iterable[str]) -> str | None:
    found = sorted(name for name in names if is_projector(name) and name.endswith(".gguf"))
    ranks = {"F16": 0, "Q8_0": 1, "BF16": 2}
    return min(found, key=lambda name: ranks.get(quant_in(name) or "", 3), default=None)


def projector_beside(model: Path, width: int) -> Path | None:
    """Finds a projector that bears the model's name, or any that fits if it is the only model."""
    names = [path.name for path in model.parent.glob("*.gguf")]
    alone = len({family(name) for name in names if not is_projector(name)}) == 1
    fitting = []
    for name in filter(is_projector, names):
        if alone or family(name) == family(model.name):
            with suppress(ParlourError):
                metadata = checked_header(model.with_name(name)).metadata
                if (
                    metadata.get("clip.has_vision_encoder")
                    and metadata.get("clip.vision.projection_dim", width) == width
                ):
                    fitting.append(name)
    return model.with_name(best) if (best := best_projector(fitting)) else None
