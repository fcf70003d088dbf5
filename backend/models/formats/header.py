"""Reads a GGUF header without building its vocabulary, which is nearly all of it."""

import mmap
import struct
from typing import Any, NamedTuple

MAGIC = b"GGUF"
STRING, ARRAY = 8, 9
NUMBERS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
LONGEST_KEPT_ARRAY = 1024  # one value for each layer fits; a vocabulary does not
LENGTH = struct.Struct("<Q")


class Truncated(Exception):
    pass


class Malformed(Exception):
    pass


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    type: int
    offset: int


class Header(NamedTuple):
    metadata: dict[str, Any]  # a long array is a `range` of its length
    tensors: list[Tensor]
    data_start: int


class Cursor:
    def __init__(self, data: bytes | mmap.mmap) -> None:
        self.data = data
        self.at = 0

    def skip(self, size: int) -> int:
        start, self.at = self.at, self.at + size
        if self.at > len(self.data):
            raise Truncated
        return start

    def numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        start = self.skip(struct.calcsize(f"<{code}") * count)
        return struct.unpack_from(f"<{count}{code}", self.data, start)

    def text(self) -> str:
        start = self.skip(self.numbers("Q")[0])
        return self.data[start : self.at].decode(errors="replace")

    def value(self, kind: int) -> Any:
        if kind == STRING:
            return self.text()
        if kind == ARRAY:
            return self._array(self.numbers("I")[0], self.numbers("Q")[0])
        if kind not in NUMBERS:
            raise Malformed
        return self.numbers(NUMBERS[kind])[0]

    def _array(self, kind: int, count: int) -> Any:
        if kind != STRING and kind not in NUMBERS:
            raise Malformed
        if count <= LONGEST_KEPT_ARRAY:
            return [self.value(kind) for _ in range(count)]
        if kind != STRING:
            self.skip(struct.calcsize(f"<{NUMBERS[kind]}") * count)
            return range(count)
        at, data, length_at = self.at, self.data, LENGTH.unpack_from
        try:
            for _ in range(count):
                at += 8 + length_at(data, at)[0]
        except (struct.error, OverflowError):
            raise Truncated from None
        self.skip(at - self.at)
        return range(count)


def parse_header(data: bytes | mmap.mmap, *, brief: bool = False) -> Header:
    """Parses a header. `brief` stops at the tokenizer, which is nearly all of it."""
    cursor = Cursor(data)
    cursor.skip(len(MAGIC))
    if data[: len(MAGIC)] != MAGIC or cursor.numbers("I")[0] not in (2, 3):
        raise Malformed
    tensor_count, key_count = cursor.numbers("Q", 2)
    if max(tensor_count, key_count) > 1_000_000:
        raise Malformed
    metadata: dict[str, Any] = {}
    for _ in range(key_count):
        key = cursor.text()
        if brief and key.startswith("tokenizer.") and "general.architecture" in metadata:
            return Header(metadata, [], 0)
        metadata[key] = cursor.value(cursor.numbers("I")[0])
    tensors = []
    for _ in range(tensor_count):
        name, dimensions = cursor.text(), cursor.numbers("I")[0]
        if dimensions > 4:
            raise Malformed
        shape = cursor.numbers("Q", dimensions)
        tensors.append(Tensor(name, shape, cursor.numbers("I")[0], cursor.numbers("Q")[0]))
    alignment = metadata.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment <= 0:
        raise Malformed
    return Header(metadata, tensors, cursor.at + -cursor.at % alignment)
