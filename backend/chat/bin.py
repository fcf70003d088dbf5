"""Deleting: into the bin, back out of it, and for good."""

import asyncio
import logging
import time
from collections.abc import Sequence
from pathlib import Path

import apsw
from psygnal import Signal

from backend.chat.outbox import Held, Outbox
from backend.chat.service import ChatService
from backend.conversation.listings import Deleted
from backend.conversation.messages import Conversation, Unsent
from backend.engine.snapshots import delete_snapshots
from backend.errors import ParlourError
from backend.store import bin, drafts, erasure, passages, projects

log = logging.getLogger(__name__)

Place = tuple[str, int | None]  # a chat or a project, or a message in a chat
RETRY_SECONDS = 0.2
PATIENCE_SECONDS = 30
STILL_READ = (
    "It is deleted, but another program is reading your chats' file, whose log may still hold the "
    "text. Parlour will empty the log when it next starts."
)


def place_of(entry_id: str) -> Place:
    chat, _, message = entry_id.partition(":")
    return (chat, int(message)) if message.isdecimal() and len(message) < 18 else (entry_id, None)


class Bin:
    changed = Signal(str, bool)  # a chat, and whether all of it has gone

    def __init__(self, service: ChatService, database: Path, snapshots: Path) -> None:
        self._service = service
        self._history = service.history
        self._database = service.history.database
        self._path = database
        self._snapshots = snapshots

    async def entries(self) -> list[Deleted]:
        return await self._database.read(bin.entries)

    async def put(
        self, chat: str, message: int | None = None, *, outbox: Outbox | None = None
    ) -> Deleted:
        """Moves a chat or a project to the bin, or a message with all that follows it.

        `outbox` is a temporary chat's, whose deleted messages stay in memory with it.
        """
        for each in (affected := await self._with_members(chat)):
            await self._service.stop(each)
        entry = await (outbox or self._history.on_disk).store.write(bin.put, chat, message)
        for each in affected:
            await self._after_deleting(each, message)
        return entry

    async def restore(
        self, chat: str, message: int | None = None, *, outbox: Outbox | None = None
    ) -> None:
        await (outbox or self._history.on_disk).store.write(bin.restore, chat, message)
        self.changed.emit(chat, False)
        self._history.changed.emit()

    async def erase(self, places: Sequence[Place], patience: float = PATIENCE_SECONDS) -> None:
        """Deletes for good. Returns once the text is in no file."""
        for whole, message in places:
            for chat in await self._with_members(whole):
                await self._service.stop(chat)
                await self._erase(self._history.on_disk, chat, message)
                await self._after_deleting(chat, message)
        log.info("Deleted %d for good", len(places))
        deadline = time.monotonic() + patience
        while not await asyncio.to_thread(erasure.finish, self._path):
            if time.monotonic() > deadline:
                raise ParlourError(STILL_READ)
            await asyncio.sleep(RETRY_SECONDS)

    async def end_temporary(self, conversation: Conversation) -> None:
        await self._service.stop(conversation.chat.id)
        await self._erase(self._history.outbox(conversation), drafts.key_of(conversation), None)
        self._service.answerer.host.forget(conversation.chat.id)

    async def tidy(self) -> None:
        """Erases what has expired, and finishes whatever a crash interrupted."""
        for document in (abandoned := await self._database.read(passages.abandoned)):
            await self._database.write(passages.discard, document)
        expired = await self._database.read(bin.expired)
        pending = await self._database.read(erasure.is_pending)
        if expired or abandoned or pending:
            await self.erase([(entry.chat, entry.message) for entry in expired], patience=0)

    async def require(self, places: Sequence[Place]) -> None:
        for place in places:
            await self._database.read(bin.require, *place)

    async def _with_members(self, chat: str) -> list[str]:
        """Gives a chat alone, or a project's chats and then the project."""
        return [*await self._database.read(projects.chat_ids, chat), chat]

    @staticmethod
    async def _erase(outbox: Outbox, chat: str, message: int | None) -> None:
        def drop_unsent(held: Held) -> None:
            if message is None:
                held[chat] = Unsent()

        await outbox.load(chat)
        documents = outbox[chat].gathered().documents

        def erase(db: apsw.Connection) -> None:
            bin.erase(db, chat, message)
            for document in documents:
                passages.discard(db, document)

        await outbox.commit([chat], drop_unsent, erase)

    async def _after_deleting(self, chat: str, message: int | None) -> None:
        self.changed.emit(chat, message is None)
        self._history.changed.emit()
        await asyncio.to_thread(delete_snapshots, self._snapshots, chat)
        self._service.answerer.host.forget(chat)  # it may be about to write another
