"""A page with a title and tabs, whose content is built when it is shown."""

import asyncio
from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QTabBar, QWidget

from backend.tasks import Tasks
from ui.parts import Item, clear, column, frame, label, reading_column, row, scrolling


class TabbedPage(QFrame):
    def __init__(self, title: str, tabs: Mapping[str, str], tasks: Tasks, *beside: Item) -> None:
        super().__init__()
        self._tasks = tasks
        self._building: asyncio.Task[None] | None = None
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideRight)
        self.tabs.setAccessibleName(f"{title} sections")
        self._keys = list(tabs)
        for caption in tabs.values():
            self.tabs.addTab(caption)
        self.tabs.currentChanged.connect(self.rebuild)
        self.title = label(title, "title", wrap=False)
        rule = frame(row(), "rule")
        rule.setFixedHeight(1)
        head = frame(
            column(row(self.title, None, *beside, gap=12), column(self.tabs, rule, gap=0), gap=16)
        )
        self.tabs.setVisible(len(tabs) > 1)
        self._content = column(gap=12)
        body = scrolling(reading_column(frame(column(self._content, None)), 16, 24))
        self.setLayout(column(reading_column(head, 24), body, gap=0))

    @property
    def tab(self) -> str:
        return self._keys[self.tabs.currentIndex()]

    async def build(self, tab: str) -> list[QWidget]:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self.rebuild()

    def rebuild(self) -> None:
        async def replace() -> None:
            widgets = await self.build(self.tab)
            clear(self._content)
            for widget in widgets:
                self._content.addWidget(widget)

        if self._building:
            self._building.cancel()
        if self.isVisible():
            self._building = self._tasks.start(replace())
