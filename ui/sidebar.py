"""The sidebar: new chat, search, the chats, and the way to the other pages."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from datetime import date

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QFont, QPaintEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QListWidget, QListWidgetItem

from backend.chat.history import History
from backend.chat.open_chat import OpenChat
from backend.conversation.listings import Hit
from backend.conversation.messages import Chat
from backend.models.downloads import Downloads
from backend.tasks import Tasks
from ui.icons import IconButton, IconedButton, draw_icon
from ui.models.cards import progress_line
from ui.parts import as_tip, column, label, row
from ui.theme import colours, text_size

AT_ONCE = 60
AGES = ((0, "Today"), (1, "Yesterday"), (7, "Last 7 days"), (30, "Last 30 days"))


def grouped(chats: Sequence[Chat], today: date) -> Iterator[str | Chat]:
    groups: dict[tuple[int, str], list[Chat]] = {}
    for chat in chats:
        day = date.fromtimestamp(min(max(chat.updated, 86_400), 2**33))
        age = next((name for most, name in AGES if (today - day).days <= most), f"{day:%B %Y}")
        group = (1, chat.folder) if chat.folder else (2, age)
        groups.setdefault((0, "Pinned") if chat.pinned else group, []).append(chat)
    for rank, name in sorted(
        groups, key=lambda key: (key[0], key[1].lower() if key[0] == 1 else "")
    ):
        yield name
        yield from groups[rank, name]


class SearchField(QLineEdit):
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        draw_icon(self, "search", colours().quiet, 20)


class Sidebar(QFrame):
    chosen = Signal(object)  # a Chat or a Hit
    menu_wanted = Signal(object, QPoint)

    def __init__(
        self,
        history: History,
        downloads: Downloads,
        chat: OpenChat,
        tasks: Tasks,
        new_chat: Callable[..., None],
        show_page: Callable[[str], object],
    ) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._history, self._downloads, self._chat, self._tasks = history, downloads, chat, tasks
        self._most = AT_ONCE
        self._listing: asyncio.Task[None] | None = None
        self._rows: list[str | Chat | Hit] = []
        new = IconedButton("plus", "New chat")
        new.clicked.connect(lambda: new_chat())
        self.search = SearchField(placeholderText="Search chats")
        self.search.setObjectName("search")
        self.search.setAccessibleName("Search chats")
        self.search.textChanged.connect(self._search_anew)
        self.search.returnPressed.connect(self._choose_first)
        self.list = QListWidget()
        self.list.setAccessibleName("Chats")
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.list.itemClicked.connect(self._choose)
        self.list.itemActivated.connect(self._choose)
        self.list.customContextMenuRequested.connect(self._ask_for_menu)
        self.list.verticalScrollBar().valueChanged.connect(self._list_more)
        self.pages = {
            "bin": IconedButton("trash", "Recently deleted"),
            "models": IconedButton("models", "Models"),
            "settings": IconedButton("sliders", "Settings"),
        }
        for name, each in self.pages.items():
            each.setCheckable(True)
            each.clicked.connect(lambda _=False, name=name: show_page(name))
        self._download = label(look="quiet")
        self._download.setContentsMargins(12, 0, 0, 4)
        temporary = IconButton("temporary", "Temporary chat", lambda: new_chat(temporary=True))
        self.setLayout(
            column(
                row(new, temporary, gap=0),
                self.search,
                self.list,
                self._download,
                *self.pages.values(),
                gap=2,
                margins=(12, 12, 12, 12),
            )
        )
        self._download.hide()
        self.setFixedWidth(256)
        history.changed.connect(self.refresh)
        chat.changed.connect(self._mark_open)
        for signal in (downloads.changed, downloads.progressed):
            signal.connect(self._show_download)

    def refresh(self) -> None:
        if self._listing:
            self._listing.cancel()
        self._listing = self._tasks.start(self._list())

    def _search_anew(self) -> None:
        self._most = AT_ONCE
        self.refresh()

    async def _list(self) -> None:
        rows: list[str | Chat | Hit] = []
        if query := self.search.text().strip():
            rows += await self._history.search(query, self._most) or ["No chat mentions that"]
        else:
            rows += grouped(await self._history.chats(self._most), date.today())
        place = self.list.verticalScrollBar().value()
        self.list.clear()
        self._rows = rows
        heading = QFont(self.font())
        heading.setPixelSize(text_size() - 3)
        heading.setWeight(QFont.Weight.DemiBold)
        for each in rows:
            item = QListWidgetItem(
                each if isinstance(each, str) else " ".join(each.title[:200].split()), self.list
            )
            if isinstance(each, str):
                item.setFlags(Qt.ItemFlag.NoItemFlags)
                item.setFont(heading)
            else:
                item.setToolTip(as_tip(item.text()))
                if isinstance(each, Hit) and each.snippet:
                    item.setText(f"{item.text()}\n{each.snippet}")
        self._mark_open()
        self.list.doItemsLayout()
        self.list.verticalScrollBar().setValue(place)

    def _list_more(self, place: int) -> None:
        at_end = place > 0 and place == self.list.verticalScrollBar().maximum()
        if at_end and len(self._rows) >= self._most:
            self._most *= 2
            self.refresh()

    def _mark_open(self) -> None:
        self.list.clearSelection()
        for at, each in enumerate(self._rows):
            if not isinstance(each, str):
                chat = each.id if isinstance(each, Chat) else each.chat
                if chat == self._chat.conversation.chat.id:
                    self.list.item(at).setSelected(True)

    def _choose(self, item: QListWidgetItem) -> None:
        if not isinstance(chosen := self._rows[self.list.row(item)], str):
            self.chosen.emit(chosen)

    def _choose_first(self) -> None:
        if self._rows:
            self._choose(self.list.item(0))

    def _ask_for_menu(self, at: QPoint) -> None:
        if (item := self.list.itemAt(at)) and isinstance(
            chat := self._rows[self.list.row(item)], Chat
        ):
            self.menu_wanted.emit(chat, self.list.viewport().mapToGlobal(at))

    def _show_download(self) -> None:
        running = next((each for each in self._downloads.queue if not each.paused), None)
        self._download.setVisible(running is not None)
        self._download.setText(f"{running.title}\n{progress_line(running)}" if running else "")
