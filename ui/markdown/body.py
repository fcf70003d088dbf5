"""Markdown on screen: prose, with code blocks between."""

from itertools import groupby

from PySide6.QtWidgets import QFrame, QWidget

from ui.dialogs import show_text
from ui.markdown.code import CodeBlock
from ui.markdown.prose import Prose
from ui.markdown.slow_work import SlowWork
from ui.markdown.typeset import Code, Piece, pieces_of
from ui.parts import button, column, discard

# Past these, drawing it all would freeze the window. The rest is one click away.
MOST_CHARACTERS = 60_000
MOST_PIECES = 1500
MOST_VIEWS = 80


class MarkdownBody(QFrame):
    def __init__(self, slow: SlowWork) -> None:
        super().__init__()
        from backend.conversation.markdown import (
            StreamedMarkdown,  # an empty window does without it
        )

        self._slow = slow
        self._markdown = StreamedMarkdown()
        self._pieces: dict[str, list[Piece]] = {}
        self._views: list[tuple[QWidget, object]] = []
        self._shown = ("", False)
        self._rest = button(
            "Show the whole text", lambda: show_text(self, "The whole text", self._shown[0]), "link"
        )
        self._column = column(self._rest, gap=12)
        self.setLayout(self._column)
        self._rest.hide()

    def show_text(self, text: str, *, complete: bool) -> None:
        if self._shown != (text, complete):
            self._shown = (text, complete)
            self.draw()

    def draw(self, *, again: bool = False) -> None:
        """Draws the text. `again` takes up formulas and highlighting that have become ready."""
        text, complete = self._shown
        start = text[:MOST_CHARACTERS]
        blocks = self._markdown.shown(start, complete=complete)
        known = {} if complete and "]:" in start else self._pieces  # a link may be defined later
        self._pieces = {b.source: known.get(b.source) or list(pieces_of(b.tokens)) for b in blocks}
        pieces = [piece for block in blocks for piece in self._pieces[block.source]]
        groups: list[Code | list[Piece]] = []
        for is_code, run in groupby(pieces[:MOST_PIECES], lambda piece: isinstance(piece, Code)):
            alike = list(run)
            groups += [each for each in alike if isinstance(each, Code)] if is_code else [alike]
        self._rest.setVisible(
            len(text) > len(start) or len(pieces) > MOST_PIECES or len(groups) > MOST_VIEWS
        )
        del groups[MOST_VIEWS:]
        for index, group in enumerate(groups):
            growing = not complete and index == len(groups) - 1
            view, drawn = self._view_at(index, CodeBlock if isinstance(group, Code) else Prose)
            if again or drawn != (group, growing):
                if isinstance(view, CodeBlock) and isinstance(group, Code):
                    view.show_code(group, growing=growing)
                elif isinstance(view, Prose) and isinstance(group, list):
                    view.show_flow(
                        [each for each in group if not isinstance(each, Code)],
                        redraw_formulas=again,
                    )
                self._views[index] = (view, (group, growing))
        self._drop_from(len(groups))

    def _view_at(self, index: int, kind: type[QWidget]) -> tuple[QWidget, object]:
        if index == len(self._views) or not isinstance(self._views[index][0], kind):
            self._drop_from(index)
            view = CodeBlock(self._slow) if kind is CodeBlock else Prose("Reply", self._slow)
            self._column.insertWidget(index, view)
            self._views.append((view, None))
        return self._views[index]

    def _drop_from(self, index: int) -> None:
        while len(self._views) > index:
            self._column.removeWidget(view := self._views.pop()[0])
            discard(view)
