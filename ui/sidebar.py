"""The sidebar: new chat, search, the chats, and the way to the other pages."""

import asyncio
from collections.abc import Callable, Container, Iterator, Sequence
from datetime import date

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QDropEvent, QFont, QPaintEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QListWidget, QListWidgetItem

from backend.chat.history import History
from backend.chat.open_chat import OpenChat
from backend.chat.projects import Projects
from backend.conversation.listings import Hit
from backend.conversation.messages import Chat, Project
from backend.models.downloads import Downloads
from backend.settings import SettingsFile
from backend.tasks import Tasks
from ui.icons import IconButton, IconedButton, draw_icon
from ui.models.cards import progress_line
from ui.parts import as_tip, column, label, row
from ui.theme import colours, text_size

AT_ONCE = 60
INDENT = "\u2003"
ROW_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsDropEnabled
AGES = ((0, "Today"), (1, "Yesterday"), (7, "Last 7 days"), (30, "Last 30 days"))


Row = str | Project | Chat | Hit  # a string is a heading


def grouped(
    chats: Sequence[Chat],
    today: date,
    projects: Sequence[Project] = (),
    collapsed: Container[str] = (),
) -> Iterator[Row]:
    if pinned := [chat for chat in chats if chat.pinned]:
        yield "Pinned"
        yield from pinned
    members: dict[str, list[Chat]] = {project.name: [] for project in projects}
    ages: dict[str, list[Chat]] = {}
    for chat in (each for each in chats if not each.pinned):
        day = date.fromtimestamp(min(max(chat.updated, 86_400), 2**33))
        age = next((name for most, name in AGES if (today - day).days <= most), f"{day:%B %Y}")
        group = members[chat.folder] if chat.folder in members else ages.setdefault(age, [])
        group.append(chat)
    if projects:
        yield "Projects"
    for project in projects:
        yield project
        if project.id not in collapsed:
            yield from members[project.name]
    for age, group in ages.items():
        yield age
        yield from group


class ChatList(QListWidget):
    """Reports a drag from one row to another, and leaves the rows to its owner."""

    dropped = Signal(int, int)  # the second is -1 below the last row

    def __init__(self) -> None:
        super().__init__()
        self.setDragDropMode(QListWidget.DragDropMode.InternalMove)

    def dropEvent(self, event: QDropEvent) -> None:
        target = self.indexAt(event.position().toPoint()).row()
        event.setDropAction(Qt.DropAction.IgnoreAction)
        event.accept()
        self.stopAutoScroll()
        self.setState(QListWidget.State.NoState)
        self.dropped.emit(self.currentRow(), target)


class SearchField(QLineEdit):
    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        draw_icon(self, "search", colours().quiet, 20)


class Sidebar(QFrame):
    chosen = Signal(object)  # a Chat or a Hit
    menu_wanted = Signal(object, QPoint)  # for a Chat or a Project
    moved = Signal(object, str)  # a Chat, and the name of its new project

    def __init__(
        self,
        history: History,
        projects: Projects,
        settings: SettingsFile,
        downloads: Downloads,
        chat: OpenChat,
        tasks: Tasks,
        new_chat: Callable[..., None],
        show_page: Callable[[str], object],
    ) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._history, self._downloads, self._chat, self._tasks = history, downloads, chat, tasks
        self._projects, self._settings = projects, settings
        self._most = AT_ONCE
        self._listing: asyncio.Task[None] | None = None
        self._collapsed: tuple[str, ...] = ()
        self._rows: list[Row] = []
        new = IconedButton("plus", "New chat")
        new.clicked.connect(lambda: new_chat())
        self.search = SearchField(placeholderText="Search chats")
        self.search.setObjectName("search")
        self.search.setAccessibleName("Search chats")
        self.search.textChanged.connect(self._search_anew)
        self.search.returnPressed.connect(self._choose_first)
        self.list = ChatList()
        self.list.dropped.connect(self._move)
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
        rows: list[Row] = []
        if query := self.search.text().strip():
            rows += await self._history.search(query, self._most) or ["No chat mentions that"]
        else:
            chats, projects = await self._history.chats(self._most), await self._projects.listed()
            self._collapsed = self._settings.current.collapsed_projects
            rows += grouped(chats, date.today(), projects, self._collapsed)
        place = self.list.verticalScrollBar().value()
        self.list.clear()
        self._rows = rows
        heading = QFont(self.font())
        heading.setPixelSize(text_size() - 3)
        heading.setWeight(QFont.Weight.DemiBold)
        for each in rows:
            item = QListWidgetItem(self._caption(each), self.list)
            if isinstance(each, str):
                item.setFlags(Qt.ItemFlag.NoItemFlags)
                item.setFont(heading)
            else:
                item.setToolTip(as_tip(item.text().strip()))
                drags = Qt.ItemFlag.ItemIsDragEnabled if isinstance(each, Chat) else Qt.ItemFlag(0)
                item.setFlags(ROW_FLAGS | drags)
        self._mark_open()
        self.list.doItemsLayout()
        self.list.verticalScrollBar().setValue(place)

    def _caption(self, row: Row) -> str:
        if isinstance(row, str):
            return row
        if isinstance(row, Project):
            is_collapsed = row.id in self._collapsed
            return f"{'▸' if is_collapsed else '▾'} {row.name[:200]}"
        title = " ".join(row.title[:200].split())
        if isinstance(row, Hit):
            return f"{title}\n{row.snippet}".strip()
        return INDENT + title if row.folder and not row.pinned else title

    def _toggle(self, project: Project) -> None:
        # From what is shown, since on some desktops one click also activates the row.
        collapsed = set(self._collapsed) ^ {project.id}

        async def toggle() -> None:
            await self._settings.update(collapsed_projects=tuple(sorted(collapsed)))
            self.refresh()

        self._tasks.start(toggle())

    def _move(self, source: int, target: int) -> None:
        onto, project = self._rows[target] if target >= 0 else "", ""
        if isinstance(onto, Project):
            project = onto.name
        elif isinstance(onto, Chat):
            project = onto.folder
        if isinstance(chat := self._rows[source], Chat) and chat.folder != project:
            self.moved.emit(chat, project)

    def _list_more(self, place: int) -> None:
        at_end = place > 0 and place == self.list.verticalScrollBar().maximum()
        if at_end and len(self._rows) >= self._most:
            self._most *= 2
            self.refresh()

    def _mark_open(self) -> None:
        self.list.clearSelection()
        for at, each in enumerate(self._rows):
            if isinstance(each, Chat | Hit):
                chat = each.id if isinstance(each, Chat) else each.chat
                if chat == self._chat.conversation.chat.id:
                    self.list.item(at).setSelected(True)

    def _choose(self, item: QListWidgetItem) -> None:
        chosen = self._rows[self.list.row(item)]
        if isinstance(chosen, Project):
            self._toggle(chosen)
        elif not isinstance(chosen, str):
            self.chosen.emit(chosen)

    def _choose_first(self) -> None:
        if self._rows:
            self._choose(self.list.item(0))

    def _ask_for_menu(self, at: QPoint) -> None:
        item = self.list.itemAt(at)
        if item and isinstance(row := self._rows[self.list.row(item)], Chat | Project):
            self.menu_wanted.emit(row, self.list.viewport().mapToGlobal(at))

    def _show_download(self) -> None:
        running = next((each for each in self._downloads.queue if not each.paused), None)
        self._download.setVisible(running is not None)
        self._download.setText(f"{running.title}\n{progress_line(running)}" if running else "")
