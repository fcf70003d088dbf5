"""Stored chats as a whole: listing, searching, naming, filing, importing and exporting."""

from pathlib import Path
from typing import Literal

from psygnal import Signal

from backend.chat.outbox import Outbox
from backend.conversation.listings import Hit
from backend.conversation.messages import Chat, Conversation
from backend.store import chats
from backend.store.database import Database
from backend.store.search import search
from backend.store.transfer.requests import TRANSFER, Export, Import, Imported
from backend.tasks import Tasks
from backend.workers.messages import OnEvent
from backend.workers.worker import Worker, call_once


class History:
    changed = Signal()
    unsent_changed = Signal()

    def __init__(self, database: Database, tasks: Tasks) -> None:
        self.database = database
        self.on_disk = Outbox(database, tasks)
        self._in_memory = Outbox(Database(None), tasks)
        for outbox in (self.on_disk, self._in_memory):
            outbox.changed.connect(self.unsent_changed.emit)

    def outbox(self, conversation: Conversation) -> Outbox:
        return self._in_memory if conversation.temporary else self.on_disk

    def store(self, conversation: Conversation) -> Database:
        return self.outbox(conversation).store

    async def chats(self, most_loose: int = -1) -> list[Chat]:
        return await self.database.read(chats.list_chats, most_loose)

    async def search(self, query: str, most: int = -1) -> list[Hit]:
        return await self.database.read(search, query, most)

    async def amend(self, chat: str, **changes: str | bool) -> None:
        await self.database.write(chats.amend, chat, changes)
        self.changed.emit()

    async def retitle(self, conversation: Conversation, title: str) -> None:
        chat = conversation.chat
        await self.store(conversation).write(chats.retitle, chat.id, chat.title, title)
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
        await self._in_memory.store.close()
        await self.database.close()
