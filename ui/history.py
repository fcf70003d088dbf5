"""What the user can do with whole chats: one small coroutine for each action."""

from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtWidgets import QMenu, QWidget

from backend.chat.bin import Bin
from backend.chat.history import History
from backend.chat.open_chat import OpenChat
from backend.conversation.messages import Chat
from backend.tasks import Tasks
from ui.dialogs import ask_text, pick_files, pick_target, show_text
from ui.notices import Notices
from ui.parts import Action, add_action

Style = Literal["md", "html", "json"]
STYLES: dict[Style, str] = {"md": "Markdown", "html": "HTML", "json": "JSON, with every branch"}


class HistoryActions:
    def __init__(
        self,
        history: History,
        bin: Bin,
        chat: OpenChat,
        tasks: Tasks,
        parent: QWidget,
        notices: Notices,
    ) -> None:
        self._history, self._bin, self._chat = history, bin, chat
        self._start, self._parent, self._notices = tasks.start, parent, notices

    def fill_menu(self, menu: QMenu, chat: Chat) -> None:
        add_action(menu, "Rename…", lambda: self._start(self.rename(chat)))
        add_action(
            menu,
            "Unpin" if chat.pinned else "Pin",
            lambda: self._start(self.amend(chat, pinned=not chat.pinned)),
        )
        add_action(menu, "Move to a project…", lambda: self._start(self.file(chat)))
        self.add_exports(menu.addMenu("Export as"), chat)
        menu.addSeparator()
        add_action(menu, "Delete", lambda: self._start(self.delete(chat)))

    def add_exports(self, menu: QMenu, chat: Chat | None) -> None:
        for style, name in STYLES.items():
            add_action(
                menu,
                f"{name}…",
                partial(lambda style: self._start(self.export(chat, style)), style),
            )

    async def rename(self, chat: Chat) -> None:
        if title := await ask_text(self._parent, "The chat's title", chat.title):
            await self.amend(chat, title=title)

    async def file(self, chat: Chat) -> None:
        question = "The project's name, or nothing for none"
        if (folder := await ask_text(self._parent, question, chat.folder)) is not None:
            await self.amend(chat, folder=folder)

    async def delete(self, chat: Chat) -> None:
        was_open = self._chat.conversation.chat.id == chat.id
        await self._bin.put(chat.id)

        async def undo() -> None:
            await self._bin.restore(chat.id)
            if was_open:
                await self._chat.open(chat.id)

        self._notices.tell(
            f"Moved “{chat.title[:40]}” to Recently deleted.", {"Undo": lambda: self._start(undo())}
        )

    async def export(self, chat: Chat | None, style: Style) -> None:
        name = chat.title if chat else "Parlour chats"
        if target := await pick_target(self._parent, name, style):
            with self._notices.progress("Exporting"):
                await self._chat.save()
                await self._history.export_to(target, chat.id if chat else None, style)
            self._notices.tell(f"Saved {target.name}.")

    async def choose_import(self, *, folder: bool = False) -> None:
        for path in await pick_files(
            self._parent, "Import chats", "Exports (*.zip *.json *.jsonl)", folder=folder
        ):
            await self.import_from(path)

    async def import_from(self, path: Path) -> None:
        with self._notices.progress(f"Importing {path.name}") as show:
            outcome = await self._history.import_from(path, show)
        if not self._chat.reply:
            await self._chat.reload()
        skipped: dict[str, Action] = {
            "What was skipped?": lambda: show_text(
                self._parent, "Skipped", "\n".join(outcome.skipped)
            )
        }
        self._notices.tell(
            outcome.summary, skipped if outcome.skipped else None, lasting=bool(outcome.skipped)
        )

    async def amend(self, chat: Chat, **changes: str | bool) -> None:
        await self._history.amend(chat.id, **changes)
        if chat.id == self._chat.conversation.chat.id and not self._chat.reply:
            await self._chat.reload()
