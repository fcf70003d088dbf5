"""Recently deleted: the chats and messages that can still be brought back."""

import math
import time
from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from backend.chat.bin import Bin
from backend.conversation.listings import BIN_DAYS, Deleted
from backend.tasks import Tasks
from backend.units import counted
from ui.card import Card
from ui.dialogs import confirm
from ui.page import TabbedPage
from ui.parts import button, label

AT_ONCE = 30
FOR_GOOD = "It is taken out of the backups too, and cannot be brought back."


class BinPage(TabbedPage):
    def __init__(self, bin: Bin, tasks: Tasks) -> None:
        self._bin, self._start = bin, tasks.start
        self._entries: list[Deleted] = []
        self._most = AT_ONCE
        self._empty = button("Delete all for good…", self._erase_all)
        super().__init__("Recently deleted", {"all": "All"}, tasks, self._empty)
        bin.changed.connect(self.rebuild)

    async def build(self, tab: str) -> list[QWidget]:
        entries = self._entries = await self._bin.entries()
        self._empty.setVisible(bool(entries))
        about = f"Deleted chats, messages and projects stay here for {BIN_DAYS} days."
        widgets: list[QWidget] = [label(about if entries else f"Nothing is here. {about}", "quiet")]
        widgets += map(self._card, entries[: self._most])
        if len(entries) > self._most:
            widgets.append(button(f"Show more ({len(entries) - self._most})", self._show_more))
        return widgets

    def _card(self, entry: Deleted) -> Card:
        days = math.ceil(BIN_DAYS - (time.time() - entry.when) / 86_400)
        left = f"{counted(min(BIN_DAYS, max(1, days)), 'day')} left"
        size = counted(entry.messages, "message")
        if entry.chats is not None:
            card = Card(entry.title, f"A project of {counted(entry.chats, 'chat')} · {left}")
        elif entry.message is None:
            card = Card(entry.title, f"A chat of {size} · {left}")
        else:
            card = Card(entry.text or "A reply", f"{size} from “{entry.title[:60]}” · {left}")
        card.add_button(
            "Restore", lambda: self._start(self._bin.restore(entry.chat, entry.message))
        )
        question = f"Delete “{card.title[:60]}” for good?"
        card.add_button("Delete for good", lambda: self._start(self._erase([entry], question)))
        return card

    def _show_more(self) -> None:
        self._most *= 3
        self.rebuild()

    def _erase_all(self) -> None:
        self._start(self._erase(self._entries, "Delete everything here for good?"))

    async def _erase(self, entries: Sequence[Deleted], question: str) -> None:
        if await confirm(self, f"{question} {FOR_GOOD}", "Delete for good"):
            await self._bin.erase([(entry.chat, entry.message) for entry in entries])
