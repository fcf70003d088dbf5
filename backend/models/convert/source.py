"""A folder in Hugging Face's layout: its JSON files and its safetensors."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import msgspec
import numpy as np
from numpy.typing import NDArray

from backend.errors import ParlourError
from backend.models.formats.naming import safe_name

INDEX = "model.safetensors.index.json"
# Everything that decides whether a model can be converted. config.json must come first.
DESCRIPTION_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "preprocessor_config.json",
    "modules.json",
    "1_Pooling/config.json",
    INDEX,
)
# numpy has no bfloat16, so those values travel as their bits.
DTYPES = {"F32": np.float32, "F16": np.float16, "BF16": np.uint16}

Array = NDArray[Any]


class Entry(msgspec.Struct):
    dtype: str = ""
    shape: list[int] = []
    data_offsets: tuple[int, int] = (0, 0)


class Tensor(NamedTuple):
    name: str
    values: Array  # mapped from the file, not read


def to_float32(values: Array) -> Array:
    if values.dtype == np.uint16:
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


class Source:
    def __init__(self, folder: Path, name: str | None = None) -> None:
        self.folder = folder
        self.name = name or folder.resolve().name
        self.config = self.json("config.json")
        if not self.config:
            raise ParlourError(f"{folder} has no config.json, so it is not a model's folder.")

    def json(self, name: str) -> Any:
        """Reads one of the folder's JSON files, or gives an empty object if it is absent."""
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError as error:
            raise ParlourError(f"{path} is not valid JSON ({error}).") from None

    def refuse(self, what: str) -> NoReturn:
        raise ParlourError(
            f"{self.name} uses {what}, which Parlour cannot convert. Look for a GGUF version of it."
        )

    def weight_files(self) -> list[str]:
        names = sorted(set(self.json(INDEX).get("weight_map", {}).values()))
        if any(name != safe_name(name) for name in names):
            self.refuse("weights outside its own folder")
        return names or ["model.safetensors"]

    def tensors(self) -> list[Tensor]:
        return [tensor for name in self.weight_files() for tensor in self._map(self.folder / name)]

    def _map(self, path: Path) -> list[Tensor]:
        if not path.is_file():
            raise ParlourError(f"{path} is missing. Download the whole model again.")
        try:
            data = np.memmap(path, np.uint8, "r")
            start = 8 + int.from_bytes(data[:8].tobytes(), "little")
            entries = msgspec.json.decode(data[8:start].data, type=dict[str, Entry])
            entries.pop("__metadata__", None)
            tensors = []
            for name, entry in entries.items():
                if entry.dtype in DTYPES:
                    count, offset = math.prod(entry.shape), start + entry.data_offsets[0]
                    values = np.frombuffer(data.data, DTYPES[entry.dtype], count, offset)
                    tensors.append(Tensor(name, values.reshape(entry.shape)))
                elif not name.endswith(("position_ids", "attn.bias")):  # buffers, not weights
                    self.refuse(f"{entry.dtype} weights")
        except ValueError:
            raise ParlourError(f"{path} is damaged or incomplete. Download it again.") from None
        return tensors
