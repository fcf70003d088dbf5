"""The main window: it builds the widgets, and hands each the services that it uses."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QPoint, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow, QStackedLayout, QWidget

from backend.conversation.listings import Hit
from backend.conversation.messages import Chat, Conversation, Project
from backend.models.downloads import Download
from backend.models.library import LocalModel
from backend.services import Services
from backend.settings import Settings
from backend.voice.recordings import is_audio
from ui.backups import BackupActions
from ui.chat.composer import Composer, Source
from ui.chat.header import Header
from ui.chat.pane import ChatPane
from ui.chat.setup import SetupPanel
from ui.dialogs import show_text
from ui.editor import Editor, local_files
from ui.history import HistoryActions
from ui.menus import build_menus
from ui.models.offers import Offers
from ui.models.services import ModelServices
from ui.notices import Notices
from ui.parts import frame, passing_menu, row
from ui.projects import ProjectActions, ProjectPage
from ui.sidebar import Sidebar
from ui.voice.pane import VoicePane

NARROW = 760  # below this the sidebar makes way


class MainWindow(QMainWindow):
    def __init__(self, services: Services) -> None:
        super().__init__()
        self.setWindowTitle("Parlour")
        self.setAcceptDrops(True)
        self.services = services
        self.close_wanted = asyncio.Event()
        self.chat = chat = services.open_chat()
        tasks = services.tasks
        self._start = tasks.start
        self._settings = services.settings.current
        self._stack = QStackedLayout()
        page_area = frame(self._stack, "page")
        self.notices = notices = Notices(page_area)
        self._models = ModelServices(
            services.manager, services.downloads, services.machine, services.inference, tasks
        )
        self._offers = Offers(self._models, notices)
        self._backups = BackupActions(services.backups, chat, tasks, self, notices)
        self.history = HistoryActions(services.history, services.bin, chat, tasks, self, notices)
        self.projects = ProjectActions(
            services.projects,
            services.bin,
            tasks,
            self,
            notices,
            self.show_project,
            self._new_chat_in,
        )
        self.sidebar = Sidebar(
            services.history,
            services.projects,
            services.settings,
            services.downloads,
            chat,
            tasks,
            self.new_chat,
            self.show_page,
        )
        self.pane = self._build_chat_pane()
        self.pages: dict[str, QWidget] = {"chat": self.pane}
        self._stack.addWidget(self.pane)
        self.setCentralWidget(frame(row(self.sidebar, page_area, gap=0)))
        self.setWindowIcon(QIcon(str(files("resources") / "parlour.svg")))
        self.setMinimumSize(480, 420)
        if not self.restoreGeometry(QByteArray.fromBase64(self._settings.window.encode())):
            self.resize(1200, 760)
        build_menus(self.menuBar(), self, chat, self.pane, self.history, services.settings, tasks)
        self.sidebar.chosen.connect(self._open)
        self.sidebar.menu_wanted.connect(self._show_row_menu)
        self.sidebar.moved.connect(self._move)
        services.projects.progressed.connect(self.pane.composer.show_progress)
        self.pane.composer.editor.attached.connect(self._take)
        services.tasks.failed.connect(self._warn)
        chat.refused_elsewhere.connect(self._point_to_refused)
        services.manager.changed.connect(self._find_model)
        services.downloads.finished.connect(self._downloaded)
        services.downloads.failed.connect(self._download_failed)
        services.settings.changed.connect(self._settings_changed)
        self.pane.composer.editor.setFocus()

    async def start(self) -> None:
        """Does everything that needs the disk, once the window is up."""
        if problem := self.services.settings.problem:
            self.notices.warn(problem)
        self.sidebar.refresh()
        self._start(self.services.downloads.restore())
        self._start(self.services.toolbox.connect())
        await self.chat.open(self.chat.conversation)
        await asyncio.to_thread(
            import_module, "backend.conversation.markdown"
        )  # before a reply needs it
        await self._backups.offer_if_emptied()

    async def save(self) -> None:
        await self.pane.composer.voice.input.finish()
        await self.chat.save()
        await self.services.settings.update(
            window=bytes(self.saveGeometry().toBase64().data()).decode()
        )

    def new_chat(self, assistant: str | None = None, *, temporary: bool = False) -> None:
        self.show_page("chat")
        self._start(self.chat.open_new(assistant, temporary=temporary))

    def show_page(self, name: str) -> QWidget:
        if name not in self.pages:  # built when first wanted, so that start-up stays quick
            self.pages[name] = self._build_page(name)
            self._stack.addWidget(self.pages[name])
        self._stack.setCurrentWidget(self.pages[name])
        self.notices.raise_()
        for each, button in self.sidebar.pages.items():
            button.setChecked(each == name)
        if name == "chat":
            self.pane.composer.editor.setFocus()
        else:
            self.sidebar.show()  # it is the way back
        return self.pages[name]

    def new_project(self) -> None:
        self._start(self.projects.create())

    def show_project(self, project: Project) -> None:
        page = self.show_page("project")
        assert isinstance(page, ProjectPage)
        page.show_project(project)

    def toggle_sidebar(self) -> None:
        self.sidebar.setVisible(self.sidebar.isHidden())

    def search(self) -> None:
        self.sidebar.show()
        self.sidebar.search.setFocus()
        self.sidebar.search.selectAll()

    def press_dictation_key(self) -> None:
        self.show_page("chat")
        self.pane.composer.voice.press()

    def take_files(self, paths: Sequence[Path]) -> None:
        if isinstance(page := self._stack.currentWidget(), ProjectPage):
            page.follow(paths)
            return
        for path in paths:
            self._take(path)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_D and not event.isAutoRepeat():
            self.pane.composer.voice.input.release()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if local_files(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.take_files(local_files(event.mimeData()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if (narrow := event.size().width() < NARROW) != (0 <= event.oldSize().width() < NARROW):
            self.sidebar.setVisible(not narrow or not self.pane.isVisible())

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.chat.follow_project()  # the user may have been changing its files

    def closeEvent(self, event: QCloseEvent) -> None:
        event.ignore()  # the app closes it, once everything is saved
        self.close_wanted.set()

    def diagnose(self) -> None:
        async def diagnose() -> None:
            from backend.doctor import examine

            with self.notices.progress("Testing the engines"):
                report = await examine(self.services)
            show_text(self, "Diagnosis", report.text)

        self._start(diagnose())

    def _build_chat_pane(self) -> ChatPane:
        services, chat, tasks = self.services, self.chat, self.services.tasks
        editor = Editor("Message", takes_files=True)
        voice = VoicePane(
            chat, services.speech, tasks, editor, self.notices, self._offers.has_speech_model
        )
        composer = Composer(
            chat, services.attacher, tasks, editor, voice, self._offers.suggest_embedding_model
        )
        setup = SetupPanel(chat, services.settings, tasks)
        header = Header(
            chat,
            services.manager,
            services.inference,
            tasks,
            lambda: self.show_page("models"),
            setup.toggle,
            self.toggle_sidebar,
        )
        return ChatPane(
            chat,
            services.sources,
            tasks,
            self.notices,
            header,
            composer,
            setup,
            self._build_welcome,
        )

    def _build_welcome(self) -> QWidget:
        from ui.models.welcome import Welcome  # only a first run needs it

        return Welcome(self._models, self.notices)

    def _build_page(self, name: str) -> QWidget:
        from ui.bin_page import BinPage
        from ui.models.page import ModelsPage
        from ui.settings.page import SettingsPage

        services = self.services
        if name == "models":
            return ModelsPage(self._models, self.notices, self._use)
        if name == "project":
            return ProjectPage(
                services.projects, services.manager, services.tasks, self.notices, self._new_chat_in
            )
        if name == "bin":
            return BinPage(services.bin, services.tasks)
        return SettingsPage(
            services.settings,
            services.manager,
            self._backups,
            services.profile.key_for_api,
            services.tasks,
            self.notices,
        )

    async def _transcribe(self, path: Path) -> None:
        from ui.voice.recording import transcribe_file

        if await self._offers.has_speech_model():
            inference, tasks = self.services.inference, self.services.tasks
            attach = self.pane.composer.attach
            await transcribe_file(inference, tasks, self, self.notices, path, attach)

    def _take(self, source: Source) -> None:
        """Takes something that was dropped or pasted to where it belongs."""
        from ui.models.local import add_paths

        attach = self.pane.composer.attach
        if not isinstance(source, Path):
            attach(source)
        elif source.suffix.lower() in (
            ".gguf",
            ".bin",
        ) or self._stack.currentWidget() is self.pages.get("models"):
            self._start(add_paths(self._models, self.notices, [source]))
        elif is_audio(source):
            self._start(self._transcribe(source))
        elif source.suffix.lower() == ".zip":
            self._start(self.history.import_from(source))
        else:
            self.show_page("chat")
            attach(source)

    def _open(self, chosen: Chat | Hit) -> None:
        async def open_chat() -> None:
            if isinstance(chosen, Chat):
                await self.chat.open(chosen.id)
                return
            await self.chat.open(chosen.chat, chosen.message)
            if chosen.message:
                self.pane.transcript.reveal(chosen.message, chosen.match)

        self.show_page("chat")
        self._start(open_chat())

    def _new_chat_in(self, project: Project) -> None:
        self.show_page("chat")
        self._start(self.chat.open_in(project))

    def _move(self, chat: Chat, project: str) -> None:
        self._start(self.history.amend(chat, folder=project))

    def _show_row_menu(self, subject: Chat | Project, at: QPoint) -> None:
        menu = passing_menu(self)
        if isinstance(subject, Chat):
            self.history.fill_menu(menu, subject)
        else:
            self.projects.fill_menu(menu, subject)
        menu.popup(at)

    def _use(self, model: LocalModel) -> None:
        if model.kind == "chat":
            self.show_page("chat")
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
                download.problem, {"See the others": lambda: self.show_page("models")}, lasting=True
            )

    def _warn(self, problem: str) -> None:
        self.notices.warn(problem)

    def _point_to_refused(self, conversation: Conversation) -> None:
        def show() -> None:
            if conversation.stored:
                self._open(conversation.chat)
            else:
                self.new_chat()

        if not conversation.temporary:
            self.notices.offer(
                f"A message in “{conversation.chat.title[:40]}” was too long for the model, and "
                "is back in its composer.",
                {"Show it": show},
            )

    def _settings_changed(self, now: Settings) -> None:
        before, self._settings = self._settings, now
        if (now.theme, now.text_size) != (before.theme, before.text_size):
            self.pane.transcript.refresh(afresh=True)
            self.sidebar.refresh()
        if (now.mcp_tools, now.mcp_servers) != (before.mcp_tools, before.mcp_servers):
            self._start(self.services.toolbox.connect())
        if now.system_prompt != before.system_prompt and not self.chat.conversation.stored:
            self._start(self.chat.set_up(system=now.system_prompt))
