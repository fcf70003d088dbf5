"""The sources under a reply."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from PySide6.QtWidgets import QLayout

from backend.conversation.messages import AttachedText, Attachment, Excerpts, Message, Passage
from ui.parts import Action, button, in_pairs


class SourceActions(Protocol):
    def show_source(self, passages: Sequence[Passage]) -> None: ...
    def read_attachment(self, attachment: Attachment) -> None: ...


def source_links(question: Message, actions: SourceActions) -> QLayout:
    """Makes one link for each page that was quoted, and for each file that was read whole."""
    pages: dict[str, list[Passage]] = {}
    for part in question.every(Excerpts):
        for passage in part.passages:
            pages.setdefault(passage.source, []).append(passage)
    sources: list[tuple[str, Action]] = [
        (name, partial(actions.show_source, passages)) for name, passages in pages.items()
    ]
    for whole in question.every(AttachedText):
        if whole.pages:
            last = whole.pages[-1].page or 0
            name = f"{whole.name}, pages 1–{last}" if last > 1 else whole.name
            sources.append((name, partial(actions.read_attachment, whole)))
    links = [
        button(f"Source {number}: {name[-70:]}", read, "source")
        for number, (name, read) in enumerate(sources, 1)
    ]
    for link in links:
        link.setMinimumWidth(40)  # a long name must not widen the transcript
    return in_pairs(links, gap=4)
