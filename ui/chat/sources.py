"""The sources under a reply, and the view of one with its passages marked."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QColor, QGuiApplication, QPixmap, QTextCursor
from PySide6.QtWidgets import QLabel, QLayout, QPlainTextEdit, QTextEdit, QWidget

from backend.chat.sources import SourcePage
from backend.conversation.messages import AttachedText, Attachment, Excerpts, Message, Passage
from backend.documents.requests import PagePicture
from ui.dialogs import show_beside
from ui.parts import Action, button, column, frame, in_pairs, named, scrolling
from ui.voice.insertion import units

MARKER = "#ffe082"
PAGE_WIDTH = 660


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


def marked_text(page: SourcePage) -> QPlainTextEdit:
    view = QPlainTextEdit(page.text, readOnly=True)
    selections = []
    for span in page.marks:
        start, end = (units(page.text[:at]) for at in span)
        cursor = QTextCursor(view.document())
        cursor.setPosition(end)
        cursor.setPosition(start, QTextCursor.MoveMode.KeepAnchor)
        selections.append(selection := QTextEdit.ExtraSelection())
        selection.cursor = cursor
        selection.format.setBackground(QColor(MARKER))
        selection.format.setForeground(QColor("black"))
    view.setExtraSelections(selections)
    first = QTextCursor(selections[0].cursor)
    first.clearSelection()
    view.setTextCursor(first)
    QTimer.singleShot(0, view, view.centerCursor)
    return view


def page_picture(picture: PagePicture) -> QWidget:
    pixmap = QPixmap()
    pixmap.loadFromData(picture.png, "PNG")
    view = QLabel()
    scale = view.devicePixelRatioF()
    pixmap = pixmap.scaledToWidth(
        int(PAGE_WIDTH * scale), Qt.TransformationMode.SmoothTransformation
    )
    pixmap.setDevicePixelRatio(scale)
    view.setPixmap(pixmap)
    area = scrolling(column(view))
    top = int((picture.first_mark or 0) * pixmap.height() / scale) - 80
    QTimer.singleShot(0, area, lambda: area.verticalScrollBar().setValue(top))
    return area


def show_page(parent: QWidget, title: str, page: SourcePage) -> None:
    """Shows a source. A page that could not be marked, such as a scan, has its text below it."""
    views = [named(page_picture(page.picture), f"The page: {title}")] if page.picture else []
    if not (page.picture and page.picture.first_mark is not None):
        views.append(named(marked_text(page), title))
    quoted = "\n\n".join(page.text[start:end] for start, end in page.marks)
    copy = button("Copy the passage", lambda: QGuiApplication.clipboard().setText(quoted))
    content = frame(column(*views))
    content.setAccessibleDescription(quoted)
    show_beside(parent, title, content, copy)
