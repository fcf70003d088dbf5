"""Making backups, and bringing chats back from them."""

import asyncio
from contextlib import suppress
from pathlib import Path

from backend.chat.history import History
from backend.conversation.listings import Backup
from backend.errors import ParlourError
from backend.store import backups
from backend.store.database import Damaged
from backend.store.restoring import RESTORER, Restore, Restored
from backend.workers.messages import OnEvent, ignore
from backend.workers.worker import call_once


class Backups:
    def __init__(self, history: History, database: Path) -> None:
        self.damaged = history.database.damaged
        self._history = history
        self._path = database

    async def listed(self) -> list[Backup]:
        return await asyncio.to_thread(backups.listed, self._path)

    async def check(self) -> str:
        return await asyncio.to_thread(backups.check, self._path)

    async def make_if_due(self) -> None:
        try:
            await asyncio.to_thread(backups.back_up_if_due, self._path)
        except Damaged:
            self.damaged.emit()

    async def delete_all(self) -> None:
        await asyncio.to_thread(backups.delete_backups, self._path)

    async def restore(self, name: str, on_event: OnEvent = ignore) -> Restored:
        """Adds what a backup has and the database lacks. A damaged database is replaced."""
        backup = await asyncio.to_thread(backups.find, self._path, name)
        if await self.check() == "ok":
            return await self._merge(backup, on_event)
        aside = await self.replace_damaged(backup)
        return Restored(len(await self._history.chats()), set_aside=str(aside))

    async def replace_damaged(self, backup: Path | None = None) -> Path:
        """Sets the database aside, then recovers what can still be read of it."""
        database = self._history.database
        aside = await database.while_closed(lambda: backups.set_aside(self._path, backup))
        with suppress(ParlourError):  # nothing can
            await self._merge(aside / self._path.name, ignore)
        return aside

    async def _merge(self, source: Path, on_event: OnEvent) -> Restored:
        try:
            return await call_once(RESTORER, Restore(str(self._path), str(source)), on_event)
        finally:
            self._history.changed.emit()
