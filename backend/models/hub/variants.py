"""The downloadable variants of a model, read from a repository's file names."""

import re
from collections.abc import Iterable

from backend.errors import ParlourError
from backend.models.formats.naming import is_projector, model_stem, quant_in, split_parts

PREFERRED = ("Q4_K_M", "MXFP4", "MXFP4_MOE", "Q4_K_S", "Q4_0", "IQ4_XS", "Q5_K_M", "Q6_K", "Q8_0")
HELPER_FILES = ("imatrix", "mtp-", "draft", "eagle")


def variants(names: Iterable[str]) -> dict[str, list[str]]:
    """Maps each label to its files. A split model with a part missing is left out."""
    present = set(names)
    found: dict[str, list[str]] = {}
    for name in sorted(present, key=lambda name: (len(name), name)):
        stem, parts = model_stem(name), split_parts(name)
        if name.endswith(".bin") and name.startswith("ggml-"):
            found[stem.removeprefix("ggml-")] = [name]
        elif (
            name.lower().endswith(".gguf")
            and not (is_projector(name) or stem.lower().startswith(HELPER_FILES))
            and name == parts[0]
            and present.issuperset(parts)
        ):
            label = quant_in(name)
            found[label if label and label not in found else stem] = parts
    return found


def recommended(labels: Iterable[str]) -> str:
    present = list(labels)
    return next((label for label in (*PREFERRED, "base") if label in present), present[0])


def bits(label: str) -> float | None:
    """Estimates the bits for each weight from a quantisation's name."""
    if not (match := re.fullmatch(r"(?:UD-)?(I?)(?:T?Q|B?FP?|[MN][XV]FP)(\d+)(.*)", label.upper())):
        return None
    sizes = {"_K_M": 0.8, "_K_L": 0.9, "_K_XL": 1.0, "_1": 1.0}
    return int(match[2]) + (0.2 if match[1] else sizes.get(match[3], 0.5))


def choose(
    repo: str, found: dict[str, list[str]], wanted: str | None, *, or_nearest: bool = False
) -> list[str]:
    if wanted is None:
        return found[recommended(found)]
    for label, files in found.items():
        if wanted.lower() == label.lower():
            return files
    sized = {label: size for label in found if (size := bits(label))}
    if or_nearest and sized and (goal := bits(wanted)):
        # Of two that are as near, the larger is the more faithful.
        return found[min(sized, key=lambda each: (round(abs(sized[each] - goal), 1), -sized[each]))]
    raise ParlourError(f"{repo} has no {wanted}. It offers: {', '.join(sorted(found))}.")
