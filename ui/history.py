"""What the user can do with whole chats: one small coroutine for each action."""

import asyncio
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal

from PySide6.QtWidgets import QMenu, QWidget

from backend.chat.open_chat import OpenChat
from backend.conversation.messages import Chat, Conversation
from backend.services import Services
from backend.store import backups
from backend.workers.messages import Event, Progress
from ui.dialogs import ask_text, pick_files, pick_target, show_text
from ui.notices import Notices
from ui.parts import Action, add_action

Style = Literal["md", "html", "json"]
STYLES: dict[Style, str] = {"md": "Markdown", "html": "HTML", "json": "JSON, with every branch"}


class HistoryActions:
    def __init__(
        self, services: Services, chat: OpenChat, parent: QWidget, notices: Notices
    ) -> None:
        self._services, self._chat, self._parent, self._notices = services, chat, parent, notices
        self._history = services.history
        self._start = services.tasks.start

    def fill_menu(self, menu: QMenu, chat: Chat) -> None:
        add_action(menu, "Rename…", lambda: self._start(self.rename(chat)))
        add_action(
            menu,
            "Unpin" if chat.pinned else "Pin",
            lambda: self._start(self._amend(chat, pinned=not chat.pinned)),
        )
        add_action(menu, "Move to a folder…", lambda: self._start(self.file(chat)))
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
            await self._amend(chat, title=title)

    async def file(self, chat: Chat) -> None:
        if (
            folder := await ask_text(
                self._parent, "The folder's name, or nothing for none", chat.folder
            )
        ) is not None:
            await self._amend(chat, folder=folder)

    async def delete(self, chat: Chat) -> None:
        await self._services.chats.stop(chat.id)
        if was_open := self._chat.conversation.chat.id == chat.id:
            await self._chat.open(self._services.chats.new_conversation())
        before = await self._history.delete(conversation := Conversation(chat))

        async def undo() -> None:
            await self._history.undo(conversation, before)
            if was_open:
                await self._chat.open(chat.id)

        self._notices.tell(
            f"Deleted “{chat.title[:40]}”. {backups.RETENTION}",
            {"Undo": lambda: self._start(undo())},
        )

    async def export(self, chat: Chat | None, style: Style) -> None:
        if target := await pick_target(
            self._parent, chat.title if chat else "Parlour chats", style
        ):
            self._notices.tell("Exporting…", lasting=True)
            await self._history.export_to(target, chat.id if chat else None, style)
            self._notices.tell(f"Saved {target.name}.")

    async def choose_import(self, *, folder: bool = False) -> None:
        for path in await pick_files(
            self._parent, "Import chats", "Exports (*.zip *.json *.jsonl)", folder=folder
        ):
            await self.import_from(path)

    async def import_from(self, path: Path) -> None:
        task = asyncio.current_task()
        assert task

        def show(event: Event) -> None:
            if isinstance(event, Progress):
                self._notices.message.setText(
                    f"Importing {path.name}… {event.done / (event.total or 1):.0%}"
                )

        self._notices.tell(f"Importing {path.name}…", {"Cancel": task.cancel}, lasting=True)
        outcome = await self._history.import_from(path, show)
        skipped: dict[str, Action] = {
            "What was skipped?": lambda: show_text(
                self._parent, "Skipped", "\n".join(outcome.skipped)
            )
        }
        self._notices.tell(
            outcome.summary, skipped if outcome.skipped else None, lasting=bool(outcome.skipped)
        )

    async def offer_restore(self) -> None:
        path = self._services.profile.database
        newest = next(
            iter(
                await asyncio.to_thread(
                    lambda: [(p, p.stat().st_mtime) for p in backups.backups(path)]
                )
            ),
            None,
        )

        async def recover(backup: Path | None) -> None:
            aside = await self._services.database.while_closed(
                lambda: backups.set_aside(path, backup)
            )
            await self._chat.open(self._services.chats.new_conversation())
            self._history.changed.emit()
            self._notices.tell(f"The damaged file is now in {aside}.", lasting=True)

        actions: dict[str, Action] = {"Start afresh": lambda: self._start(recover(None))}
        if newest:
            actions = {
                f"Restore {datetime.fromtimestamp(newest[1]):%d %b}": lambda: self._start(
                    recover(newest[0])
                )
            } | actions
        self._notices.tell(
            "Your chats' file is damaged. It will be set aside, not overwritten.",
            actions,
            lasting=True,
        )

    async def _amend(self, chat: Chat, **changes: str | bool) -> None:
        await self._history.amend(chat.id, **changes)
        if chat.id == self._chat.conversation.chat.id and not self._chat.reply:
            await self._chat.reload()
