"""Cuts a document into parts that fit a model's context, and picks some that are spread over it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeVar

from backend.conversation.messages import Passage
from backend.conversation.prompt import quote_passages
from backend.documents.chunking import joined, rough_tokens

SOURCE_TOKENS = 12  # the line that names a file and a page
T = TypeVar("T")


class DocumentPart(NamedTuple):
    document: str | None  # None for a file that is held whole in its message
    passages: tuple[Passage, ...]

    @property
    def text(self) -> str:
        return quote_passages(self._pages())

    @property
    def prose(self) -> str:
        """Its text with no line for each page. A part of several files still names them."""
        if self.passages[0].file != self.passages[-1].file:
            return self.text
        return "\n\n".join(page.text for page in self._pages())

    @property
    def characters(self) -> int:
        return sum(len(each.text) for each in self.passages)

    def _pages(self) -> list[Passage]:
        """Joins the passages. A part that begins inside a table gets the table's headings."""
        first, *rest = joined(self.passages)
        columns = self.passages[0].heading.rpartition("\n")[2]
        if columns.startswith("|") and columns not in first.text:
            first = Passage(first.file, first.page, f"{columns}\n{first.text}")
        return [first, *rest]

    def halves(self) -> list["DocumentPart"]:
        middle = len(self.passages) // 2
        runs = (self.passages[:middle], self.passages[middle:])
        return [DocumentPart(self.document, run) for run in runs]


def with_tokens(passages: Iterable[Passage]) -> Iterator[tuple[Passage, int]]:
    source = None
    for passage in passages:
        yield passage, rough_tokens(passage.text) + SOURCE_TOKENS * (passage.source != source)
        source = passage.source


def cut_into_parts(
    document: str | None, passages: Iterable[Passage], most_tokens: int
) -> list[DocumentPart]:
    """Gathers consecutive passages into parts.

    A file that does not fit the part in hand begins a new one. So a change to one file of a
    project leaves the parts of most others as they were.
    """
    runs: list[list[Passage]] = []
    size = most_tokens
    for _, of_file in groupby(passages, lambda each: each.file):
        sized = list(with_tokens(of_file))
        if size + sum(tokens for _, tokens in sized) > most_tokens:
            size = most_tokens
        for passage, tokens in sized:
            if size + tokens > most_tokens:
                runs.append([])
                size = 0
            runs[-1].append(passage)
            size += tokens
    return [DocumentPart(document, tuple(run)) for run in runs]


def spread(items: Sequence[T], count: int) -> list[T]:
    """Picks two or more items at even distances, the first and the last among them."""
    if count >= len(items):
        return list(items)
    return [items[round(step * (len(items) - 1) / (count - 1))] for step in range(count)]
