"""A block of code, highlighted, with a button to copy it."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame

from ui.icons import IconButton
from ui.markdown.prose import Prose
from ui.markdown.slow_work import SlowWork
from ui.markdown.typeset import Code, Paragraph, Run, plain_lines
from ui.parts import Elided, column, frame, row

if TYPE_CHECKING:
    from pygments.lexer import Lexer

MONO = frozenset({"mono"})
COLOURS = {
    "Keyword": "accent",
    "Literal.String": "good",
    "Comment": "quiet",
    "Literal": "number",
    "Name.Function": "number",
    "Name.Tag": "accent",
    "Generic.Inserted": "good",
    "Generic.Deleted": "bad",
}
LINES_AT_ONCE = 24  # while it grows, only the last so many are highlighted again
LONGEST_LINE = 400  # some lexers take exponential time on minified code


def find_lexer(language: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(language, stripnl=False, ensurenl=True)


@lru_cache(maxsize=512)
def marks_for(kind: str) -> frozenset[str]:
    colour = next(
        (colour for name, colour in COLOURS.items() if kind.startswith(f"Token.{name}")), None
    )
    return MONO | {colour} if colour else MONO


def highlight(lexer: "Lexer | None", text: str) -> list[Paragraph]:
    if lexer is None or max(map(len, text.split("\n"))) > LONGEST_LINE:
        return plain_lines(text, MONO)
    lines: list[list[Run]] = [[]]
    for kind, value in lexer.get_tokens(text + "\n"):
        marks = marks_for(str(kind))
        for index, piece in enumerate(value.split("\n")):
            lines += [[]] * bool(index)
            if lines[-1] and lines[-1][-1].marks == marks:
                piece = lines[-1].pop().text + piece
            lines[-1].append(Run(piece, marks))
    return [Paragraph(tuple(runs), "line") for runs in lines[:-1]]


highlight_briefly = lru_cache(maxsize=256)(highlight)


class CopyButton(IconButton):
    def __init__(self, name: str, text: Callable[[], str]) -> None:
        super().__init__("copy", name, self._copy)
        self._name, self._text = name, text

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self._text())
        self.become("check", self._name)
        QTimer.singleShot(1200, self, lambda: self.become("copy", self._name))


class CodeBlock(QFrame):
    def __init__(self, slow: SlowWork) -> None:
        super().__init__()
        self._slow = slow
        self._code = Code("", "")
        self._language = Elided(look="quiet")
        self._view = Prose("Code", wrap=False)
        self._view.setTabStopDistance(32)
        head = row(
            self._language,
            None,
            CopyButton("Copy code", lambda: self._code.text),
            margins=(16, 2, 6, 2),
        )
        box = frame(
            column(frame(head, "codeHead"), column(self._view, margins=(16, 8, 16, 10)), gap=0),
            "code",
        )
        self._margins = row(box)
        self.setLayout(self._margins)

    def show_code(self, code: Code, *, growing: bool) -> None:
        self._code = code
        self._language.setText(code.language[:40] or "text")
        self._margins.setContentsMargins(26 * min(code.depth, 4), 0, 0, 0)
        lexer = self._slow.result(find_lexer, code.language.lower())
        lines = code.text.split("\n")
        whole = None
        if lexer and not growing and len(lines) > LINES_AT_ONCE:
            whole = self._slow.result(highlight, lexer, code.text)
        if whole is None:
            parts = (
                "\n".join(lines[at : at + LINES_AT_ONCE])
                for at in range(0, len(lines), LINES_AT_ONCE)
            )
            quick = lexer if growing or len(lines) < 10 * LINES_AT_ONCE else None
            whole = [line for part in parts for line in highlight_briefly(quick, part)]
        self._view.show_flow(whole)
