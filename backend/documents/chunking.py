"""Cuts pages into passages of a size that embeds well, and joins them again."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from backend.conversation.messages import Passage

# A few sentences: in a longer passage, one fact is drowned by the rest.
LONGEST = 280
BREAKS = ("\n\n", ". ", ".\n", "。", "? ", "! ", "\n", "; ", ", ", "，", " ")
# Errs on the high side: a run of letters, or any other character, counts as a token.
TOKEN = re.compile(r"[A-Za-z]{1,7}|\S|\n")


def rough_tokens(text: str) -> int:
    return sum(1 for _ in TOKEN.finditer(text))


def cut_into_passages(pages: Iterable[Passage]) -> Iterator[Passage]:
    for page in pages:
        text, start = page.text, 0
        while start < len(text):
            end = start + LONGEST
            if end < len(text):
                found = (text.rfind(mark, start + LONGEST // 2, end) for mark in BREAKS)
                end = next((at + 1 for at in found if at >= 0), end)
            yield Passage(page.file, page.page, text[start:end])
            start = end


def joined(consecutive: Iterable[Passage]) -> list[Passage]:
    """Joins consecutive passages into one for each page."""
    pages = groupby(consecutive, lambda each: (each.file, each.page))
    return [Passage(*page, "".join(each.text for each in run).strip()) for page, run in pages]
