"""The draft in the composer, kept on disk a moment behind the keys."""

import asyncio

from psygnal import Signal

from backend.conversation.messages import Attachment, Draft
from backend.store import drafts
from backend.store.database import Database
from backend.tasks import Tasks

SAVE_SECONDS = 0.5


class KeptDraft:
    changed = Signal()

    def __init__(self, store: Database, tasks: Tasks, acting: asyncio.Lock) -> None:
        self.current = Draft()
        self.store = store
        self.key = drafts.NEW_CHAT
        self._saved = Draft()
        self._tasks = tasks
        self._acting = acting
        self._saver: asyncio.Task[None] | None = None

    @property
    def unsaved(self) -> bool:
        return self.current != self._saved

    def set(self, draft: Draft) -> None:
        if draft != self.current:
            self.current = draft
            if self._saver is None or self._saver.done():
                self._saver = self._tasks.start(self._keep_saved())
            self.changed.emit()

    def settle(self, key: str, on_disk: Draft, now: Draft) -> None:
        """After the store has changed the draft itself."""
        self.key, self._saved = key, on_disk
        self.current = on_disk
        self.set(now)
        self.changed.emit()

    async def enclose(self, attachment: Attachment, store: Database, key: str) -> None:
        """Adds to the draft that it was meant for, even if the user has moved on since."""
        more = Draft("", (attachment,))
        if (store, key) == (self.store, self.key):
            self.set(self.current.followed_by(more))
        else:
            await store.write(
                lambda db: drafts.save(db, key, drafts.load(db, key).followed_by(more))
            )

    async def save(self) -> None:
        if (draft := self.current) != self._saved:
            await self.store.write(drafts.save, self.key, draft)
            self._saved = draft

    async def move_to(self, store: Database, key: str, *, with_queued: bool) -> None:
        await self.save()
        before = self.current
        loaded = await store.write(drafts.reclaim_queued if with_queued else drafts.load, key)
        if (store, key) == (self.store, self.key):
            # The window takes typing before the store has opened.
            typed = self.current.text.removeprefix(before.text)
            self.settle(key, loaded, Draft(loaded.text + typed, loaded.attachments))
        else:
            await self.save()
            self.store = store
            self.settle(key, loaded, loaded)

    async def _keep_saved(self) -> None:
        while self.unsaved:
            await asyncio.sleep(SAVE_SECONDS)
            async with self._acting:
                await self.save()
