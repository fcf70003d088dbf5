"""The menu bar, which is also where every shortcut is declared."""

from functools import partial
from importlib.resources import files
from typing import Protocol

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from backend.chat.open_chat import OpenChat
from backend.settings import SettingsFile
from backend.tasks import Tasks
from ui.chat.pane import ChatPane
from ui.dialogs import show_text
from ui.history import HistoryActions
from ui.parts import Action, add_action

ABOUT = (
    "Parlour {}: a private chat app for local language models. It is free software under the "
    "MIT licence.\n\n"
)


def add(menu: QMenu, text: str, action: Action, *keys: str) -> None:
    entry = menu.addAction(text)
    entry.setShortcuts([QKeySequence(key) for key in keys])
    entry.setAutoRepeat(False)
    entry.triggered.connect(lambda: action())


class Navigation(Protocol):
    def new_chat(self, assistant: str | None = None, *, temporary: bool = False) -> None: ...
    def show_page(self, name: str) -> QWidget: ...
    def toggle_sidebar(self) -> None: ...
    def new_project(self) -> None: ...
    def search(self) -> None: ...
    def press_dictation_key(self) -> None: ...
    def diagnose(self) -> None: ...
    def close(self) -> bool: ...


def build_menus(
    bar: QMenuBar,
    window: Navigation,
    chat: OpenChat,
    pane: ChatPane,
    history: HistoryActions,
    settings: SettingsFile,
    tasks: Tasks,
) -> None:
    start, voice = tasks.start, pane.composer.voice

    def list_assistants() -> None:
        assistants.clear()
        for name in settings.current.assistants:
            add_action(assistants, name, partial(window.new_chat, name))
        if assistants.isEmpty():
            add_action(assistants, "Make one in this chat's settings…", pane.setup.toggle)

    def list_chat_actions() -> None:
        this_chat.clear()
        if chat.conversation.stored and not chat.conversation.temporary:
            history.fill_menu(this_chat, chat.conversation.chat)

    def regenerate() -> None:
        if (messages := chat.conversation.messages) and messages[-1].role == "assistant":
            pane.regenerate(messages[-1])

    def resize_text(by: int | None) -> None:
        size = settings.current.text_size + by if by else 15
        start(settings.update(text_size=min(28, max(11, size))))

    def about() -> None:
        from importlib.metadata import version

        licences = files("resources") / "third-party-licences.txt"  # a bundle has it
        others = (
            licences.read_text("utf-8")
            if licences.is_file()
            else "Each library's licence is with its package."
        )
        show_text(bar, "About Parlour", ABOUT.format(version("parlour")) + others)

    menu = bar.addMenu("&File")
    add(menu, "&New chat", window.new_chat, "Ctrl+N")
    add(menu, "New &temporary chat", lambda: window.new_chat(temporary=True), "Ctrl+Shift+N")
    add(menu, "New &project…", window.new_project)
    assistants = menu.addMenu("New chat &with")
    assistants.aboutToShow.connect(list_assistants)
    menu.addSeparator()
    add(menu, "&Import chats…", lambda: start(history.choose_import()))
    add(menu, "Import a &folder of chats…", lambda: start(history.choose_import(folder=True)))
    history.add_exports(menu.addMenu("&Export all chats as"), None)
    menu.addSeparator()
    add(menu, "&Quit", window.close, "Ctrl+Q")

    menu = bar.addMenu("&Chat")
    add(menu, "&Stop or cancel", pane.escape, "Esc")
    add(menu, "&Regenerate", regenerate, "Ctrl+R")
    add(menu, "&Attach…", pane.composer.choose_attachments, "Ctrl+O")
    add(menu, "&Dictate", window.press_dictation_key, "Ctrl+D")
    add(menu, "&Hands-free", voice.toggle_hands_free, "Ctrl+Shift+D")
    add(menu, "&Find in this chat", pane.finder.begin, "Ctrl+F")
    add(menu, "Search all chats", window.search, "Ctrl+K")
    add(menu, "Choose the &model", pane.header.picker.click, "Ctrl+L")
    this_chat = menu.addMenu("&This chat")
    this_chat.aboutToShow.connect(list_chat_actions)

    menu = bar.addMenu("&View")
    add(menu, "&Chat", lambda: window.show_page("chat"), "Ctrl+1")
    add(menu, "&Models", lambda: window.show_page("models"), "Ctrl+2")
    add(menu, "&Settings", lambda: window.show_page("settings"), "Ctrl+,")
    add(menu, "&Recently deleted", lambda: window.show_page("bin"))
    add(menu, "Side&bar", window.toggle_sidebar, "Ctrl+B")
    menu.addSeparator()
    add(menu, "Page &up", lambda: pane.transcript.turn_page(up=True), "Ctrl+Up")
    add(menu, "Page &down", lambda: pane.transcript.turn_page(up=False), "Ctrl+Down")
    add(menu, "&Larger text", lambda: resize_text(1), "Ctrl++", "Ctrl+=")
    add(menu, "Smaller text", lambda: resize_text(-1), "Ctrl+-")
    add(menu, "&Usual text size", lambda: resize_text(None), "Ctrl+0")

    menu = bar.addMenu("&Help")
    add(menu, "&Diagnose", window.diagnose)
    add(menu, "&About Parlour", about)
