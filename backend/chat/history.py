"""Looking after stored chats: naming, filing, deleting and undoing."""

import asyncio
from pathlib import Path
from typing import Literal

from psygnal import Signal

from backend.conversation.messages import Conversation, Message
from backend.engine.host import ModelHost
from backend.engine.snapshots import delete_snapshots
from backend.store import archive, chats
from backend.store.archive import Archived
from backend.store.database import Database
from backend.store.transfer.requests import TRANSFER, Export, Import, Imported
from backend.workers.messages import OnEvent
from backend.workers.worker import Worker, call_once


class History:
    changed = Signal()

    def __init__(self, database: Database, host: ModelHost, snapshots: Path) -> None:
        self.database = database
        self._memory = Database(None)
        self._host = host
        self._snapshots = snapshots

    def store(self, conversation: Conversation) -> Database:
        return self._memory if conversation.temporary else self.database

    async def amend(self, chat: str, **changes: str | bool) -> None:
        await self.database.write(chats.amend, chat, changes)
        self.changed.emit()

    async def retitle(self, conversation: Conversation, title: str) -> None:
        """Unless the user has renamed it meanwhile."""
        await self.store(conversation).write(chats.retitle, conversation.chat, title)
        self.changed.emit()

    async def delete(self, conversation: Conversation, message: Message | None = None) -> Archived:
        """Deletes a chat, or a message with all that follows it. The result can undo that."""
        store, chat = self.store(conversation), conversation.chat.id
        before = await store.read(archive.pack, chat)
        if message:
            await store.write(chats.delete_branch, chat, message)
        else:
            await store.write(chats.delete_chat, chat)
        self.changed.emit()
        await store.scrub()
        await asyncio.to_thread(delete_snapshots, self._snapshots, chat)
        self._host.forget(chat)  # it may be about to write another
        return before

    async def undo(self, conversation: Conversation, before: Archived) -> None:
        await self.store(conversation).write(archive.unpack, before, show_its_branch=True)
        self.changed.emit()

    async def import_from(self, path: Path, on_event: OnEvent) -> Imported:
        try:
            return await call_once(TRANSFER, Import(str(self.database.path), str(path)), on_event)
        finally:
            self.changed.emit()

    async def export_to(
        self, path: Path, chat: str | None, style: Literal["md", "html", "json"]
    ) -> None:
        worker = Worker(TRANSFER)
        try:
            await worker.call(Export(str(self.database.path), str(path), chat, style))
        finally:
            await worker.close()  # not killed, which would leave half an export behind

    async def close(self) -> None:
        await self._memory.close()
        await self.database.close()
