"""Where a message is typed."""

from pathlib import Path

from PySide6.QtCore import QBuffer, QMimeData, Qt, Signal
from PySide6.QtGui import QImage, QInputMethodEvent, QKeyEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from ui.parts import keep_room_for_scroll_bar

MOST_LINES = 12
LONGEST_PASTE = 100_000  # more would make every keystroke slow, so it becomes an attachment


def local_files(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def as_png(image: QImage) -> bytes:
    image.save(saved := QBuffer(), "PNG", 90)  # type: ignore[call-overload]
    return bytes(saved.data().data())


class Editor(QPlainTextEdit):
    submitted = Signal()
    attached = Signal(object)  # a Path, a picture as bytes or a QImage, or a long text

    def __init__(self, name: str, *, takes_files: bool = False) -> None:
        super().__init__(tabChangesFocus=True)
        self.setObjectName("editor")
        self.setAccessibleName(name)
        self._takes_files = takes_files
        self._composing = False
        keep_room_for_scroll_bar(self)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().setDocumentMargin(2)
        self.document().documentLayout().documentSizeChanged.connect(self.fit)
        self.fit()

    @property
    def text(self) -> str:
        """The text as typed. `toPlainText` would turn no-break spaces into plain ones."""
        return self.document().toRawText().replace("\u2029", "\n")

    def replace_text(self, text: str) -> None:
        if text != self.text:
            self.setPlainText(text)
            self.moveCursor(QTextCursor.MoveOperation.End)

    def fit(self) -> None:
        lines = int(self.document().size().height())
        self.setFixedHeight(
            min(MOST_LINES, max(1, lines)) * (self.fontMetrics().lineSpacing() + 1) + 8
        )

    def inputMethodEvent(self, event: QInputMethodEvent) -> None:
        self._composing = bool(event.preeditString())
        super().inputMethodEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        elif not self._composing:
            self.submitted.emit()

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        return source.hasText() or (self._takes_files and (source.hasImage() or source.hasUrls()))

    def insertFromMimeData(self, source: QMimeData) -> None:
        if self._takes_files and (files := local_files(source)):
            for file in files:
                self.attached.emit(file)
        elif self._takes_files and source.hasImage() and (source.hasUrls() or not source.text()):
            # Decoding or encoding a large picture here would stall the window.
            self.attached.emit(bytes(source.data("image/png").data()) or QImage(source.imageData()))
        elif self._takes_files and len(source.text()) > LONGEST_PASTE:
            self.attached.emit(source.text())
        else:
            self.insertPlainText(source.text())
            self.ensureCursorVisible()
