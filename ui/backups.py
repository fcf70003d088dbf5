"""Backups in the window: their list in Settings, and the offers to restore."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from PySide6.QtWidgets import QWidget

from backend.chat.backups import Backups
from backend.chat.open_chat import OpenChat
from backend.conversation.listings import BACKUPS_KEPT, Backup
from backend.tasks import Tasks
from backend.units import counted, size_text
from ui.card import Card
from ui.dialogs import confirm
from ui.notices import Notices
from ui.parts import Action, button, frame, label, row

ABOUT = (
    f"Parlour keeps a copy of your chats from each of the last {BACKUPS_KEPT} days on which you "
    "used it. Restoring brings back what a copy has, and leaves newer chats as they are."
)


def made(backup: Backup) -> str:
    return f"{datetime.fromtimestamp(backup.created):%d %b %Y, %H:%M}"


class BackupActions:
    def __init__(
        self, backups: Backups, chat: OpenChat, tasks: Tasks, parent: QWidget, notices: Notices
    ) -> None:
        self._backups, self._chat = backups, chat
        self._start, self._parent, self._notices = tasks.start, parent, notices
        backups.damaged.connect(self._damaged)

    async def listing(self, changed: Callable[[], None]) -> list[QWidget]:
        async def delete() -> None:
            question = "Delete every backup? Your chats themselves stay."
            if await confirm(self._parent, question, "Delete"):
                await self._backups.delete_all()
                changed()

        found = await self._backups.listed()
        widgets: list[QWidget] = [
            label(ABOUT, "quiet"),
            *(self._card(each, changed) for each in found),
        ]
        if not found:
            return [*widgets, label("There are no backups yet.")]
        return [
            *widgets,
            frame(row(button("Delete the backups…", lambda: self._start(delete())), None)),
        ]

    async def offer_if_emptied(self) -> None:
        newest = await self._newest()
        if newest and newest.all_missing:
            self._notices.offer(
                f"The backup of {made(newest)} has {counted(newest.missing, 'chat')} that "
                "Parlour no longer has.",
                {"Restore": partial(self._restore, newest)},
            )

    def _card(self, backup: Backup, changed: Callable[[], None]) -> Card:
        if backup.chats is None:
            return Card(made(backup), "Damaged")
        about = f"{counted(backup.chats, 'chat')} · {size_text(backup.size)}"
        if backup.missing:
            about += f" · {backup.missing:,} no longer in Parlour"
        card = Card(made(backup), about)
        card.add_button("Restore", partial(self._restore, backup, changed))
        return card

    async def _newest(self) -> Backup | None:
        return next((each for each in await self._backups.listed() if each.chats), None)

    def _restore(self, backup: Backup, then: Action = lambda: None) -> None:
        async def restore() -> None:
            with self._notices.progress("Restoring") as show:
                outcome = await self._backups.restore(backup.name, show)
            self._notices.tell(outcome.summary)
            then()
            await self._chat.refresh()

        self._start(restore())

    def _damaged(self) -> None:
        async def start_afresh() -> None:
            aside = await self._backups.replace_damaged()
            self._notices.warn(f"The damaged file is now in {aside}.")
            await self._chat.refresh()

        async def offer() -> None:
            actions: dict[str, Action] = {}
            if newest := await self._newest():
                actions[f"Restore {made(newest)}"] = partial(self._restore, newest)
            actions["Start afresh"] = lambda: self._start(start_afresh())
            self._notices.offer(
                "Your chats' file is damaged. It will be set aside, and whatever can still be "
                "read of it is kept.",
                actions,
            )

        self._start(offer())
