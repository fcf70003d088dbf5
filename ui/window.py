"""The main window: the sidebar beside one of three pages."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QByteArray, QPoint, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QStackedLayout, QWidget

from backend.chat.open_chat import OpenChat
from backend.conversation.messages import Chat
from backend.models.downloads import Download
from backend.models.library import LocalModel
from backend.services import Services
from backend.settings import Settings
from backend.store.search import Hit
from backend.voice.recordings import is_audio
from ui.chat.editor import local_files
from ui.chat.pane import ChatPane
from ui.history import HistoryActions
from ui.menus import build_menus
from ui.notices import Notices
from ui.parts import column, frame, passing_menu, reading_column, row
from ui.sidebar import Sidebar

NARROW = 760  # below this the sidebar makes way


class MainWindow(QMainWindow):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self.setWindowTitle("Parlour")
        self.setAcceptDrops(True)
        self.services = services
        self.close_wanted = asyncio.Event()
        self.chat = chat = OpenChat(
            services.chats, services.manager, services.settings, services.tasks
        )
        self.notices = Notices()
        self.sidebar = Sidebar(services, chat, self.new_chat, self.show_page)
        self.pane = ChatPane(
            services, chat, self.notices, lambda: self.show_page("Models"), self.toggle_sidebar
        )
        self.history = HistoryActions(services, chat, self, self.notices)
        self.pages: dict[str, QWidget] = {"Chat": self.pane}
        self._start = services.tasks.start
        self._settings = services.settings.current
        self._stack = QStackedLayout()
        self._stack.addWidget(self.pane)
        self._page_area = frame(self._stack, "page")
        self.setCentralWidget(
            frame(
                row(
                    self.sidebar,
                    frame(column(reading_column(self.notices), self._page_area, gap=0)),
                    gap=0,
                )
            )
        )
        self.setWindowIcon(QIcon(str(files("resources") / "parlour.svg")))
        self.setMinimumSize(480, 420)
        if not self.restoreGeometry(QByteArray.fromBase64(self._settings.window.encode())):
            self.resize(1200, 760)
        build_menus(self)
        self.sidebar.chosen.connect(self._open)
        self.sidebar.menu_wanted.connect(self._show_chat_menu)
        self.pane.composer.editor.attached.connect(self._take)
        services.tasks.failed.connect(self._warn)
        services.database.damaged.connect(self._offer_restore)
        services.manager.changed.connect(self._find_model)
        services.downloads.finished.connect(self._downloaded)
        services.downloads.failed.connect(self._download_failed)
        services.settings.changed.connect(self._settings_changed)
        self.pane.composer.editor.setFocus()

    async def start(self) -> None:
        """Everything that needs the disk, once the window is up."""
        if problem := self.services.settings.problem:
            self.notices.warn(problem)
        self.sidebar.refresh()
        self._start(self.services.downloads.restore())
        self._start(self.services.toolbox.connect())
        await self.chat.open(self.chat.conversation)
        await asyncio.to_thread(
            import_module, "backend.conversation.markdown"
        )  # before a reply needs it

    async def save(self) -> None:
        await self.pane.composer.voice.finish()
        await self.chat.draft.save()
        await self.services.settings.update(
            window=bytes(self.saveGeometry().toBase64().data()).decode()
        )

    def new_chat(self, assistant: str | None = None, *, temporary: bool = False) -> None:
        self.show_page("Chat")
        self._start(
            self.chat.open(self.services.chats.new_conversation(assistant, temporary=temporary))
        )

    def show_page(self, name: str) -> QWidget:
        if name not in self.pages:  # built when first wanted, so that start-up stays quick
            from ui.models.page import ModelsPage
            from ui.settings.page import SettingsPage

            page = (
                ModelsPage(self.services, self.notices, self._use)
                if name == "Models"
                else SettingsPage(self.services, self.notices)
            )
            self.pages[name] = page
            self._stack.addWidget(page)
        self._stack.setCurrentWidget(self.pages[name])
        for each, button in self.sidebar.pages.items():
            button.setChecked(each == name)
        if name == "Chat":
            self.pane.composer.editor.setFocus()
        else:
            self.sidebar.show()  # it is the way back
        return self.pages[name]

    def toggle_sidebar(self) -> None:
        self.sidebar.setVisible(self.sidebar.isHidden())

    def search(self) -> None:
        self.sidebar.show()
        self.sidebar.search.setFocus()
        self.sidebar.search.selectAll()

    def press_dictation_key(self) -> None:
        self.show_page("Chat")
        self.pane.composer.voice.press()

    def take_files(self, paths: Sequence[Path]) -> None:
        for path in paths:
            self._take(path)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_D and not event.isAutoRepeat():
            self.pane.composer.voice.release()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.take_files(local_files(event.mimeData()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if (narrow := event.size().width() < NARROW) != (0 <= event.oldSize().width() < NARROW):
            self.sidebar.setVisible(not narrow or not self.pane.isVisible())

    def closeEvent(self, event: QCloseEvent) -> None:
        event.ignore()  # the app closes it, once everything is saved
        self.close_wanted.set()

    def _take(self, source: Path | bytes | str) -> None:
        """Something that was dropped or pasted."""
        from ui.models.local import add_paths
        from ui.voice.recording import transcribe_file

        attach = self.pane.composer.attach
        if not isinstance(source, Path):
            attach(source)
        elif source.suffix.lower() in (
            ".gguf",
            ".bin",
        ) or self._stack.currentWidget() is self.pages.get("Models"):
            self._start(add_paths(self.services, self.notices, [source]))
        elif is_audio(source):
            self._start(transcribe_file(self.services, self, self.notices, source, attach))
        elif source.suffix.lower() == ".zip":
            self._start(self.history.import_from(source))
        else:
            self.show_page("Chat")
            attach(source)

    def _open(self, chosen: Chat | Hit) -> None:
        async def open_chat() -> None:
            if isinstance(chosen, Chat):
                await self.chat.open(chosen.id)
                return
            await self.chat.open(chosen.chat, chosen.message)
            if chosen.message:
                self.pane.transcript.reveal(chosen.message, chosen.match)

        self.show_page("Chat")
        self._start(open_chat())

    def _show_chat_menu(self, chat: Chat, at: QPoint) -> None:
        self.history.fill_menu(menu := passing_menu(self), chat)
        menu.popup(at)

    def _use(self, model: LocalModel) -> None:
        if model.kind == "chat":
            self.show_page("Chat")
            self._start(self.chat.pick(model))
        else:
            self._start(self.services.settings.update(**{f"{model.kind}_model": model.name}))
            self.notices.tell(f"{model.title} is now in use.")

    def _find_model(self) -> None:
        self._start(self.chat.find_model())

    def _downloaded(self, download: Download, model: LocalModel) -> None:
        if model.kind != "chat":
            self.notices.tell(f"{download.title} is ready.")
        elif self.chat.model and self.chat.model.name != model.name:
            self.notices.tell(
                f"{download.title} is ready.", {"Chat with it": lambda: self._use(model)}
            )

    def _download_failed(self, download: Download) -> None:
        if self.chat.model and self.pane.isVisible():  # elsewhere its card says so
            self.notices.tell(
                download.problem, {"See the others": lambda: self.show_page("Models")}, lasting=True
            )

    def _warn(self, problem: str) -> None:
        self.notices.warn(problem)

    def _offer_restore(self) -> None:
        self._start(self.history.offer_restore())

    def _settings_changed(self, now: Settings) -> None:
        before, self._settings = self._settings, now
        if (now.theme, now.text_size) != (before.theme, before.text_size):
            self.pane.transcript.refresh(afresh=True)
            self.sidebar.refresh()
        if (now.mcp_tools, now.mcp_servers) != (before.mcp_tools, before.mcp_servers):
            self._start(self.services.toolbox.connect())
        if now.system_prompt != before.system_prompt and not self.chat.conversation.stored:
            self._start(self.chat.set_up(system=now.system_prompt))
