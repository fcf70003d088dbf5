"""The conventions in model files' names."""

import re
from pathlib import PurePath

from backend.errors import ParlourError

SPLIT = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$", re.IGNORECASE)
QUANT = re.compile(
    r"(?<![a-z0-9])((?:UD-)?(?:[IT]?Q\d(?:_[a-z0-9]{1,3}){0,3}|B?F(?:P)?(?:16|32)|[MN][XV]FP4(?:_MOE)?))(?![a-z0-9])",
    re.IGNORECASE,
)
REPOSITORY = re.compile(
    r"(?:(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/)?"
    r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<quant>\w[\w.-]*)|(?P<rest>[/?#].*))?",
    re.ASCII,
)


def split_parts(name: str) -> list[str]:
    """Lists the names of all the files that belong with this one, in order."""
    if not (match := SPLIT.search(name)):
        return [name]
    start, end = match.span(1)
    return [f"{name[:start]}{part:05}{name[end:]}" for part in range(1, int(match[2]) + 1)] or [
        name
    ]


def model_stem(name: str) -> str:
    return re.sub(r"\.(gguf|bin)$", "", SPLIT.sub("", PurePath(name).name), flags=re.IGNORECASE)


def quant_in(name: str) -> str | None:
    found = QUANT.findall(model_stem(name))
    return found[-1].upper() if found else None


def is_projector(name: str) -> bool:
    return "mmproj" in PurePath(name).name.lower()


def parse_repository(text: str) -> tuple[str, str | None]:
    """Takes `owner/name`, `owner/name:quant`, or a Hub address of the repository or of a file."""
    if not (match := REPOSITORY.fullmatch(text.strip())):
        raise ParlourError(
            f"“{text}” is not a repository. Write it as owner/name or owner/name:Q8_0."
        )
    file = (match["rest"] or "").partition("?")[0]
    return match["repo"], match["quant"] or (quant_in(file) if file.endswith(".gguf") else None)


def safe_name(name: str) -> str:
    """Makes any name into one path component that is valid on every system."""
    return re.sub(r"[^\w.+-]", "_", name.replace("/", "--")).strip(".")[-150:] or "_"
