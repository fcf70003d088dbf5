"""Lines of news or trouble that float over the page, each with its next step beside it."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from PySide6.QtCore import QEvent, QObject, QTimer, Signal
from PySide6.QtWidgets import QFrame, QWidget
from shiboken6 import isValid

from backend.workers.messages import Event, OnEvent, Progress
from ui.icons import IconButton
from ui.parts import Action, button, column, discard, label, row
from ui.theme import COLUMN

NEWS_MILLISECONDS = 12_000
MOST_SHOWN = 3
TOP = 56  # below the page's own controls
MARGIN = 24


class Notice(QFrame):
    dismissed = Signal()

    def __init__(self, text: str, actions: Mapping[str, Action], *, lasting: bool) -> None:
        super().__init__()
        self.setObjectName("notice")
        self.message = label(text)
        self.needs_answer = lasting and bool(actions)
        self.is_news = not (lasting or actions)
        layout = row(self.message, margins=(16, 8, 8, 8))
        layout.setStretch(0, 1)
        for caption, action in actions.items():

            def take(action: Action = action) -> None:
                self.dismiss()
                action()

            layout.addWidget(button(caption, take))
        layout.addWidget(IconButton("close", "Dismiss", self.dismiss))
        self.setLayout(layout)
        if not lasting:
            QTimer.singleShot(NEWS_MILLISECONDS, self, self.dismiss)

    def dismiss(self) -> None:
        if isValid(self) and not self.isHidden():
            discard(self)
            self.dismissed.emit()


class Notices(QFrame):
    """A notice that waits for an answer is never pushed out by another."""

    def __init__(self, page: QWidget) -> None:
        super().__init__(page)
        self._page = page
        self._shown: list[Notice] = []
        self._column = column()
        self.setLayout(self._column)
        page.installEventFilter(self)
        self.hide()

    def tell(
        self, text: str, actions: Mapping[str, Action] | None = None, *, lasting: bool = False
    ) -> Notice:
        for old in list(self._shown):
            if old.is_news or (old.message.text() == text and not old.needs_answer):
                old.dismiss()
        if len(self._shown) >= MOST_SHOWN:
            for old in [each for each in self._shown if not each.needs_answer][:1]:
                old.dismiss()
        notice = Notice(text, actions or {}, lasting=lasting)
        notice.dismissed.connect(lambda: self._remove(notice))
        self._shown.append(notice)
        self._column.addWidget(notice)
        notice.show()
        self._place()
        return notice

    def offer(self, text: str, actions: Mapping[str, Action]) -> None:
        """Shows a lasting notice, unless the same one is waiting already."""
        if all(each.message.text() != text for each in self._shown):
            self.tell(text, actions, lasting=True)

    def warn(self, text: str) -> None:
        self.tell(text, lasting=True)

    @contextmanager
    def progress(self, text: str) -> Iterator[OnEvent]:
        """Shows how the current task is going, with a button that cancels it."""
        task = asyncio.current_task()
        assert task
        notice = self.tell(f"{text}…", {"Cancel": task.cancel}, lasting=True)

        def show(event: Event) -> None:
            if isinstance(event, Progress) and isValid(notice):
                notice.message.setText(f"{text}… {event.done / (event.total or 1):.0%}")

        try:
            yield show
        finally:
            notice.dismiss()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _remove(self, notice: Notice) -> None:
        self._shown.remove(notice)
        self._column.removeWidget(notice)
        self._place()

    def _place(self) -> None:
        self.setVisible(bool(self._shown))
        if self._shown:
            width = min(COLUMN, self._page.width() - 2 * MARGIN)
            height = self._column.totalHeightForWidth(width)
            self.setGeometry((self._page.width() - width) // 2, TOP, width, height)
            self.raise_()
