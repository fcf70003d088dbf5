"""Dictated words at the cursor. However often they are revised, one undo removes them."""

from PySide6.QtGui import QColor, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from ui.theme import colours


def units(text: str) -> int:
    """Measures a text as Qt does, in UTF-16."""
    return len(text.encode("utf-16-le")) // 2


class Insertion:
    def __init__(self, editor: QPlainTextEdit) -> None:
        self._editor = editor
        at = editor.textCursor().selectionEnd()
        # These two move with the text, so the user may go on typing elsewhere.
        self._start, self._end = QTextCursor(editor.document()), QTextCursor(editor.document())
        for edge in (self._start, self._end):
            edge.setPosition(at)
            edge.setKeepPositionOnInsert(True)
        before = editor.document().characterAt(at - 1) if at else ""
        after = editor.document().characterAt(at)
        self._lead = " " if before.strip() and before < "\u2e80" else ""
        self._trail = " " if after.isalnum() and after < "\u2e80" else ""
        self._revision: int | None = None
        self._written = ""

    def is_intact(self) -> bool:
        document = self._editor.document()
        end = self._start.position() + units(self._written)
        if not self._written or end >= document.characterCount():
            return False
        cursor = QTextCursor(document)
        cursor.setPosition(self._start.position())
        cursor.setPosition(end, QTextCursor.MoveMode.KeepAnchor)
        return cursor.selectedText() == self._written

    def withdraw(self, words: str) -> None:
        self.show(words)
        self._revision = None  # so that the removal is a step of its own to undo
        self.show("")
        self._revision = None

    def show(self, settled: str, provisional: str = "") -> None:
        document = self._editor.document()
        words = settled + provisional
        if self.is_intact():  # it may be back after an undo
            self._end.setPosition(self._start.position() + units(self._written))
        start, cursor = self._start.position(), QTextCursor(document)
        cursor.setPosition(start)
        cursor.setPosition(max(start, self._end.position()), QTextCursor.MoveMode.KeepAnchor)
        if words or cursor.hasSelection():
            if document.revision() == self._revision:
                cursor.joinPreviousEditBlock()
            else:
                cursor.beginEditBlock()
            written = self._lead + words + self._trail if words else ""
            cursor.insertText(written)
            self._written = written or self._written
            cursor.endEditBlock()
            self._revision = document.revision()
            self._end.setPosition(cursor.position())
        dimmed = QTextEdit.ExtraSelection()
        if provisional:
            cursor.setPosition(start + units(self._lead + settled), QTextCursor.MoveMode.KeepAnchor)
            dimmed.cursor = cursor
            dimmed.format.setForeground(QColor(colours().quiet))
        self._editor.setExtraSelections([dimmed] if provisional else [])
        self._editor.ensureCursorVisible()
