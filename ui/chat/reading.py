"""The progress of reading a whole document, and the line on how much of one a reply drew on."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QFrame, QLayout

from backend.chat.reply import Reply, rough_time
from backend.conversation.messages import Details, Scope
from backend.documents.question_kinds import Wanted
from ui.parts import button, column, label, meter, row, say

ReadAgain = Callable[[Wanted], None]

OTHER_READINGS: dict[Scope | None, dict[str, Wanted]] = {
    "search": {"Read all of it": "whole"},
    "notes": {"Answer for each part": "parts", "Search instead": "search"},
    "parts": {"Answer from notes": "notes", "Search instead": "search"},
}


class ReadingPanel(QFrame):
    def __init__(self, reply: Reply, read_again: ReadAgain) -> None:
        super().__init__()
        self.setObjectName("card")
        self._reply = reply
        self._stage = label()
        self._offer = label(look="quiet")
        self._meter = meter("Share of the document read", 120)
        self._quicker = button("Read quicker", reply.read_quickly)
        top = row(self._stage, self._meter, gap=16)
        top.setStretchFactor(self._stage, 1)
        search = button("Search instead", partial(read_again, "search"))
        buttons = row(button("Stop reading", reply.stop), search, self._quicker, None)
        self.setLayout(column(top, self._offer, buttons, margins=(16, 16, 16, 16)))

    def refresh(self) -> None:
        if not (progress := self._reply.progress):
            return
        self._stage.setText(progress.line)
        self._meter.setValue(int(progress.share * self._meter.maximum()))
        offer = ""
        if self._reply.quick:
            offer = "Reading only parts spread over the document."
        elif progress.quicker_seconds:
            wait = rough_time(progress.quicker_seconds)
            offer = f"A quicker reading of parts spread over the document takes {wait}."
        say(self._offer, offer)
        self._quicker.setVisible(bool(offer) and not self._reply.quick)


def coverage_line(details: Details, read_again: ReadAgain) -> QLayout:
    """Says how much was read, beside a link to each other way of reading it."""
    assert details.coverage
    others = OTHER_READINGS.get(details.scope, {})
    if details.scope and details.read_through and details.coverage.share < 1:
        others = {"Read all of it": details.scope, "Search instead": "search"}
    text = label(details.coverage.line, "quiet")
    text.setMinimumWidth(40)  # a long name must not widen the transcript
    links = [button(name, partial(read_again, scope), "source") for name, scope in others.items()]
    line = row(text, *links, gap=4)
    line.setStretchFactor(text, 1)
    return line
