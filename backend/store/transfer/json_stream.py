"""Reads the items of a large JSON file one at a time.

The standard library's parser takes what real exports hold and strict parsers stop at: NaN, huge
integers, halves of surrogate pairs and control characters.
"""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO, Any

CHUNK_BYTES = 1 << 20
LONGEST_TOKEN = 16  # an error further than this from the buffer's end is not for lack of text
NOT_SPACE = re.compile(r"\S")
DECODER = json.JSONDecoder(
    strict=False,
    parse_constant=lambda _: 0,
    parse_int=lambda digits: int(digits[:100]),  # Python refuses thousands of digits
)


class JsonStream:
    def __init__(self, file: IO[bytes]) -> None:
        self.has_bad_bytes = False
        self._file = file
        head = file.read(4)
        self._decoder = codecs.getincrementaldecoder(json.detect_encoding(head))()
        self._text = self._decode(head)
        self._at = 0

    def __iter__(self) -> Iterator[Any]:
        """Yields the items of a list or of an object's `conversations`, or else the value."""
        while self._peek():
            if self._take("["):
                yield from self._items()
            elif self._take("{"):
                yield from self._object()
            else:
                yield self._value()

    def _items(self) -> Iterator[Any]:
        while not self._take("]"):
            yield self._value()
            self._take(",")

    def _object(self) -> Iterator[Any]:
        fields = {}
        is_wrapper = False
        while not self._take("}"):
            key = self._value()
            if not self._take(":"):
                raise ValueError("Expecting ':'")
            if key == "conversations" and self._take("["):
                is_wrapper = True
                yield from self._items()
            else:
                fields[key] = self._value()
            self._take(",")
        if not is_wrapper:
            yield fields

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = self._near_end(error.pos) or error.msg.startswith("Unterminated")
                if not (may_go_on and self._read_more()):
                    raise ValueError(error.msg.removesuffix(" at")) from error
            else:
                if not (self._near_end(end) and self._read_more()):  # a number may go on
                    self._at = end
                    return value

    def _near_end(self, position: int) -> bool:
        return position > len(self._text) - LONGEST_TOKEN

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _peek(self) -> str:
        """Moves to the next character that is not a space, and returns it."""
        while not (found := NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _read_more(self) -> bool:
        """Reads at least as much as is waiting, so that a long value is parsed few times."""
        data = self._file.read(max(CHUNK_BYTES, len(self._text) - self._at))
        if data:
            self._text, self._at = self._text[self._at :] + self._decode(data), 0
        return bool(data)

    def _decode(self, data: bytes) -> str:
        try:
            return self._decoder.decode(data)
        except UnicodeDecodeError:
            self.has_bad_bytes = True
            self._decoder.errors = "replace"
            return self._decoder.decode(data)
