"""The words of a PDF page with their places, in the order in which they were written."""

import ctypes
import math
import re
from collections.abc import Iterator

import pypdfium2
import pypdfium2.raw as pdfium

from backend.documents.readers.layout import Box

LINE_END_HYPHEN = "\ufffe"
WORD = re.compile(f"[^\\s{LINE_END_HYPHEN}]+{LINE_END_HYPHEN}?")
LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\uf0b7": "•"})

Rectangle = tuple[float, float, float, float]  # left, bottom, right and top, as in a PDF


def upright(text: str, place: Rectangle, turns: int = 0) -> Box:
    """Gives a box as it lies once the page is turned so that its text reads rightward."""
    left, bottom, right, top = place
    for _ in range(turns):
        left, bottom, right, top = -top, left, -bottom, right
    return Box(text, left, -top, right, -bottom)


def shares_baseline(one: Box, other: Box) -> bool:
    return abs(one.baseline - other.baseline) < 0.05 * one.height


class TextLayer:
    def __init__(self, page: pypdfium2.PdfPage, rules: list[Box]) -> None:
        """`rules` are the page's level strokes, some of which may strike out text."""
        self._layer, self._rules = page.get_textpage(), rules
        self._place = pdfium.FS_RECTF()
        count = self._layer.count_chars()
        text = self._layer.get_text_range(errors="replace") if count else ""
        if len(text) != count:  # then its indices are not pdfium's
            codes = (pdfium.FPDFText_GetUnicode(self._layer.raw, at) for at in range(count))
            text = "".join(chr(code) if 0 < code < 0x110000 else " " for code in codes)
        self.text: str = text.replace("\x02", LINE_END_HYPHEN)

    def words(self) -> Iterator[Box]:
        """Gives whole words, or their letters where those differ in size or are struck out."""
        for word in WORD.finditer(self.text):
            start, end = word.span()
            angle = pdfium.FPDFText_GetCharAngle(self._layer.raw, start)
            turns = round(angle / (math.pi / 2)) % 4
            first, last = self._letter(start, turns), self._letter(end - 1, turns)
            whole = Box(
                word[0],
                min(first.left, last.left),
                first.top,
                max(first.right, last.right),
                first.bottom,
            )
            is_even = shares_baseline(first, last)
            is_simple = word[0].isalpha() or word[0].isdigit() or len(word[0]) == 1
            pieces = [whole]
            if not (is_even and is_simple) or self._is_struck(whole):
                pieces = self._pieces(start, end, turns)
            for piece in pieces:
                piece.text = piece.text.translate(LIGATURES)
                yield piece

    def _pieces(self, start: int, end: int, turns: int) -> list[Box]:
        pieces: list[Box] = []
        for at in range(start, end):
            letter = self._letter(at, turns)
            if self._is_struck(letter):
                letter.text = f"~~{letter.text}~~"
            last = pieces[-1] if pieces else letter
            letter.spaced = not pieces or letter.left - last.right > 0.25 * last.height
            if not letter.spaced and shares_baseline(last, letter):
                last.text = (last.text + letter.text).replace("~~~~", "")
                last.left, last.right = min(last.left, letter.left), max(last.right, letter.right)
            else:
                pieces.append(letter)
        return pieces

    def _letter(self, at: int, turns: int) -> Box:
        place = self._place
        pdfium.FPDFText_GetLooseCharBox(self._layer.raw, at, ctypes.byref(place))
        return upright(self.text[at], (place.left, place.bottom, place.right, place.top), turns)

    def _is_struck(self, box: Box) -> bool:
        high, low = box.top + 0.42 * box.height, box.top + 0.66 * box.height
        inset = min(0.2 * box.height, (box.right - box.left) / 2)
        return any(
            high < rule.top < low
            and rule.left < box.right - inset
            and box.left + inset < rule.right
            for rule in self._rules
        )
