"""Says what a file is from its content, or why it is no usable model."""

import math
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backend.engine.facts import Facts
from backend.errors import ParlourError
from backend.models.formats.gguf_facts import BLOCKS, gguf_facts, least_file_size
from backend.models.formats.header import MAGIC, Cursor, Header, Malformed, Truncated, parse_header
from backend.models.formats.naming import split_parts

WHISPER_MAGIC = b"lmgg"
WHISPER_QUANTS = {0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 7: "Q8_0", 8: "Q5_0", 9: "Q5_1"}


def model_files(path: Path) -> list[Path]:
    return [path.with_name(name) for name in split_parts(path.name)]


@contextmanager
def opened(path: Path) -> Iterator[mmap.mmap]:
    if not path.is_file():
        raise ParlourError(f"There is no file at {path}. Check the path, or download it again.")
    if not path.stat().st_size:
        raise ParlourError(f"{path.name} is empty. Download it again.")
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
    except Truncated:
        raise ParlourError(
            f"{path.name} is incomplete: it ends early. Download it again."
        ) from None
    except (Malformed, ValueError, TypeError, struct.error):
        raise ParlourError(f"{path.name} is damaged. Download it again.") from None


def checked_header(path: Path) -> Header:
    with opened(path) as data:
        header = parse_header(data)
        if len(data) < least_file_size(header):
            raise Truncated
        return header


def whisper_facts(data: mmap.mmap) -> Facts:
    cursor = Cursor(data)
    _, vocabulary, _, width, _, layers, _, _, _, decoders, mels, kind = cursor.numbers("I", 12)
    if mels not in (80, 128):
        raise Malformed
    cursor.skip(4 * math.prod(cursor.numbers("I", 2)))
    for _ in range(cursor.numbers("I")[0]):
        cursor.skip(cursor.numbers("I")[0])
    tensors = parameters = 0
    while cursor.at < len(data):
        dimensions, name_length, tensor_type = cursor.numbers("I", 3)
        if dimensions > 4 or tensor_type not in BLOCKS:
            raise Malformed
        values = math.prod(cursor.numbers("I", dimensions))
        block, block_bytes = BLOCKS[tensor_type]
        cursor.skip(name_length + values // block * block_bytes)
        tensors, parameters = tensors + 1, parameters + values
    if tensors < 11 + 15 * layers + 24 * decoders:
        raise Truncated
    quant = WHISPER_QUANTS.get(kind % 1000, "")
    return Facts(
        "speech", "whisper", len(data), quant, parameters, layers=layers, width=width,
        vocabulary=vocabulary,
    )  # fmt: skip


def glance_at_model(path: Path) -> Facts:
    """Reads rough facts at once, with no check that the file is whole."""
    with opened(path) as data:
        if data[:4] == WHISPER_MAGIC:
            return Facts("speech", "whisper", len(data))
        size = sum(file.stat().st_size for file in model_files(path))
        return gguf_facts([parse_header(data, brief=True)], size)


def inspect_model(path: Path) -> Facts:
    with opened(path) as data:
        if data[:4] == WHISPER_MAGIC:
            return whisper_facts(data)
        if data[:4] != MAGIC:
            raise ParlourError(
                f"{path.name} is not a model file. Parlour takes GGUF files, whisper.cpp's "
                "ggml files, and folders of safetensors."
            )
        files = model_files(path)
        headers = [checked_header(file) for file in files]
        if headers[0].metadata.get("split.count", 0) > len(files):
            raise ParlourError(
                f"{path.name} is one part of a split model. Restore its parts' names."
            )
        facts = gguf_facts(headers, sum(file.stat().st_size for file in files))
    if facts.architecture == "clip" or headers[0].metadata.get("general.type", "model") != "model":
        raise ParlourError(f"{path.name} is an add-on for a model. Pick the model's own file.")
    if not facts.parameters:
        raise ParlourError(f"{path.name} holds no weights. Pick the model's own file.")
    return facts
