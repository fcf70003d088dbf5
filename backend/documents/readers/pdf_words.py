"""The words of a PDF page with their places, in the order in which they were written."""

import cmath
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


def upright(text: str, place: Rectangle) -> Box:
    left, bottom, right, top = place
    return Box(text, left, -top, right, -bottom)


def shares_baseline(one: Box, other: Box) -> bool:
    return abs(one.baseline - other.baseline) < 0.05 * one.height


class TextLayer:
    def __init__(self, page: pypdfium2.PdfPage, rules: list[Box]) -> None:
        """`rules` are the page's level strokes, some of which may strike out text."""
        self._layer, self._rules = page.get_textpage(), rules
        self._place, self._matrix = pdfium.FS_RECTF(), pdfium.FS_MATRIX()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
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
            first, last = self._letter(start), self._letter(end - 1)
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
                pieces = self._pieces(start, end)
            for piece in pieces:
                piece.text = piece.text.translate(LIGATURES)
                yield piece

    def _pieces(self, start: int, end: int) -> list[Box]:
        pieces: list[Box] = []
        for at in range(start, end):
            letter = self._letter(at)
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

    def _letter(self, at: int) -> Box:
        """Gives a letter's box as it lies once the page is turned for it to read rightward."""
        layer, place, matrix = self._layer.raw, self._place, self._matrix
        pdfium.FPDFText_GetLooseCharBox(layer, at, place)
        pdfium.FPDFText_GetMatrix(layer, at, matrix)
        pdfium.FPDFText_GetCharOrigin(layer, at, self._x, self._y)
        turn = cmath.rect(1, -math.atan2(matrix.b, matrix.a))
        origin = complex(self._x.value, self._y.value) * turn
        across, up = place.right - place.left, place.top - place.bottom
        width, height = (across, up) if abs(turn.real) > abs(turn.imag) else (up, across)
        # The font's size is truer than its box, which is tall in fonts of symbols.
        size = 1.15 * pdfium.FPDFText_GetFontSize(layer, at) * math.hypot(matrix.c, matrix.d)
        if not height / 4 < size < height * 2:
            size = max(height, 0.1)
        bottom = 0.2 * size - origin.imag
        return Box(self.text[at], origin.real, bottom - size, origin.real + width, bottom)

    def _is_struck(self, box: Box) -> bool:
        high, low = box.top + 0.42 * box.height, box.top + 0.66 * box.height
        inset = min(0.2 * box.height, (box.right - box.left) / 2)
        return any(
            high < rule.top < low
            and rule.left < box.right - inset
            and box.left + inset < rule.right
            for rule in self._rules
        )
