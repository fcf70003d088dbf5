"""Cuts pages into passages of a size that embeds well and is quick for a model to read."""

import re
from collections.abc import Iterable, Iterator

from backend.chat.messages import Passage

LONGEST = 800
OVERLAP = 120
BREAKS = ("\n\n", ". ", ".\n", "。", "? ", "! ", "\n", "; ", ", ", " ")
# Errs on the high side: a run of letters, or any other character, counts as a token.
TOKEN = re.compile(r"[A-Za-z]{1,7}|\S|\n")


def rough_tokens(text: str) -> int:
    return sum(1 for _ in TOKEN.finditer(text))


def cut_into_passages(pages: Iterable[Passage]) -> Iterator[Passage]:
    for page in pages:
        text, start = page.text, 0
        while True:
            end = start + LONGEST
            if end < len(text):
                found = (text.rfind(mark, start + LONGEST // 2, end) for mark in BREAKS)
                end = next((at + 1 for at in found if at >= 0), end)
            if piece := text[start:end].strip():
                yield Passage(page.file, page.page, piece)
            if end >= len(text):
                break
            start = text.find(" ", end - OVERLAP, end) + 1 or end - OVERLAP // 4
