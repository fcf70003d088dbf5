"""Attached documents and pictures, in the composer and in a message."""

from collections.abc import Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QMouseEvent, QPixmap
from PySide6.QtWidgets import QFrame, QLabel, QPushButton, QScrollArea, QWidget

from backend.conversation.messages import Attachment, Picture
from ui.dialogs import show_beside
from ui.icons import IconButton
from ui.parts import (
    Action,
    Elided,
    column,
    discard,
    frame,
    in_pairs,
    named,
    row,
    scrolling,
    set_tip,
)

TRAY_HEIGHT = 136


def pixmap_of(picture: Picture) -> QPixmap:
    pixmap = QPixmap()
    # Named, so that an imported "picture" cannot be an SVG that refers to files.
    pixmap.loadFromData(picture.data, "PNG" if picture.data.startswith(b"\x89PNG") else "JPEG")
    return pixmap


def thumbnail(picture: Picture, side: int) -> QPushButton:
    pixmap = pixmap_of(picture)
    made = named(QPushButton(), picture.name)
    made.setProperty("look", "link")
    made.setIcon(pixmap)
    made.setIconSize(pixmap.size().scaled(QSize(side, side), Qt.AspectRatioMode.KeepAspectRatio))

    def enlarge() -> None:
        view = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        view.setPixmap(
            pixmap.scaled(
                900,
                640,
                Qt.AspectRatioMode.KeepAspectRatio,
                Qt.TransformationMode.SmoothTransformation,
            )
        )
        show_beside(made, picture.name, view)

    made.clicked.connect(enlarge)
    return made


class Chip(QFrame):
    def __init__(self, name: str, status: str, read: Action | None, remove: Action | None) -> None:
        super().__init__()
        self.setObjectName("chip")
        self.status = Elided(status, "quiet")
        set_tip(self, f"{name}: {status}")
        opener = IconButton("file", f"Read {name}", read)
        set_tip(opener, "See what was extracted")
        layout = row(opener, column(Elided(name), self.status, gap=0), gap=4, margins=(6, 6, 12, 6))
        if remove:
            layout.addWidget(remover := IconButton("close", f"Remove {name}", remove))
            set_tip(remover, "Remove")
        self.setLayout(layout)
        self.setMaximumWidth(460)
        self.setMinimumWidth(170)
        self._read = read
        if read:
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._read and event.button() == Qt.MouseButton.LeftButton:
            self._read()


class Tray(QScrollArea):
    """The composer's attachments. Past two rows it scrolls, so that there is still room to type."""

    def __init__(self) -> None:
        super().__init__()
        self.hide()

    def show_views(self, views: Sequence[QWidget]) -> None:
        if before := self.takeWidget():  # later, since its own button may be the caller
            before.setParent(self)
            discard(before)
        scrolling(layout := in_pairs(views, gap=6), self)
        self.setFixedHeight(min(layout.sizeHint().height(), TRAY_HEIGHT))
        self.setVisible(bool(views))


def attachment_view(attachment: Attachment, read: Action, remove: Action | None = None) -> QFrame:
    if not isinstance(attachment, Picture):
        status = f"{attachment.fate.capitalize()}. {attachment.notice}".strip(". ")
        return Chip(attachment.name, status, read, remove)
    if remove is None:
        return frame(row(thumbnail(attachment, 220)))
    return frame(
        row(thumbnail(attachment, 44), IconButton("close", "Remove the picture", remove), gap=0),
        "chip",
    )
