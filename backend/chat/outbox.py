"""The one owner of words that are not in a message yet: drafts, queued messages and edits."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

import apsw
from msgspec import structs
from psygnal import Signal

from backend.conversation.messages import Attachment, Draft, Unsent
from backend.store import chats, drafts, passages
from backend.store.database import Database
from backend.tasks import Tasks

SAVE_SECONDS = 0.5
T = TypeVar("T")
Held = defaultdict[str, Unsent]  # by the key of a chat's draft
Move = Callable[[Held], None]


class Outbox:
    """Holds one store's unsent words, and keeps them on its disk a moment behind the keys.

    The disk has each chat's words as one draft, which is how they return after a restart.
    """

    changed = Signal()

    def __init__(self, store: Database, tasks: Tasks) -> None:
        self.store = store
        self._tasks = tasks
        self._held: Held = defaultdict(Unsent)
        self._saved: dict[str, Draft] = {}
        self._writing = asyncio.Lock()
        self._saver: asyncio.Task[None] | None = None

    def __getitem__(self, key: str) -> Unsent:
        return self._held[key]

    @property
    def unsaved(self) -> bool:
        return bool(self._differences(self._held))

    def update(self, key: str, **changes: object) -> None:
        if (changed := structs.replace(self._held[key], **changes)) != self._held[key]:
            self._held[key] = changed
            self._announce()

    def queue(self, key: str, draft: Draft) -> None:
        unsent = self._held[key]
        self.update(key, draft=unsent.draft.without(draft), queued=unsent.queued.followed_by(draft))

    def unqueue(self, key: str) -> None:
        unsent = self._held[key]
        self.update(key, draft=unsent.queued.followed_by(unsent.draft), queued=Draft())

    def close_edits(self, key: str, keep: Iterable[int] = ()) -> None:
        """Moves edits to the composer, but for those of the messages that are still shown."""
        unsent, shown = self._held[key], set(keep)
        kept = {message: text for message, text in unsent.edits.items() if message in shown}
        closed = {message: text for message, text in unsent.edits.items() if message not in shown}
        self.update(key, draft=Unsent(unsent.draft, edits=closed).gathered(), edits=kept)

    async def attach(self, key: str, attachment: Attachment) -> None:
        """Adds to the draft that it was meant for, or to a new chat's if that chat has gone."""
        if not await self.store.read(chats.exists, key):
            key = drafts.NEW_CHAT
        await self.load(key)
        self.update(key, draft=self._held[key].draft.followed_by(Draft("", (attachment,))))

    async def detach(self, key: str, attachment: Attachment) -> None:
        draft = self._held[key].draft
        kept = tuple(each for each in draft.attachments if each is not attachment)
        self.update(key, draft=Draft(draft.text, kept))
        await self.save()
        for document in Draft("", (attachment,)).documents:
            await self.store.write(passages.discard, document)

    async def load(self, key: str) -> None:
        async with self._writing:
            await self._load([key])

    async def save(self) -> None:
        async with self._writing:
            if self.unsaved:
                await self._commit([], lambda _: None, lambda _: None)

    async def commit(
        self, keys: Iterable[str], move: Move, work: Callable[[apsw.Connection], T]
    ) -> T:
        """Moves the words under `keys` in the same transaction as `work`, so none can be lost."""
        async with self._writing:
            result = await self._commit(keys, move, work)
        self._announce()
        return result

    async def _commit(
        self, keys: Iterable[str], move: Move, work: Callable[[apsw.Connection], T]
    ) -> T:
        await self._load([*keys, *self._differences(self._held)])
        planned = self._held.copy()
        move(planned)
        changed = self._differences(planned)

        def write(db: apsw.Connection) -> T:
            for key, draft in changed.items():
                drafts.save(db, key, draft)
            return work(db)

        result = await self.store.write(write)
        self._saved |= changed
        move(self._held)  # not `planned`, which lacks what has been typed meanwhile
        return result

    async def _load(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self._saved:
                stored = self._saved[key] = await self.store.read(drafts.load, key)
                # The window takes typing before the store has opened.
                self.update(key, draft=stored.followed_by(self._held[key].draft))

    def _differences(self, held: Held) -> dict[str, Draft]:
        wanted = {key: unsent.gathered() for key, unsent in held.items()}
        return {
            key: draft for key, draft in wanted.items() if draft != self._saved.get(key, Draft())
        }

    def _announce(self) -> None:
        if self._saver is None or self._saver.done():
            self._saver = self._tasks.start(self._keep_saved())
        self.changed.emit()

    async def _keep_saved(self) -> None:
        while self.unsaved:
            await asyncio.sleep(SAVE_SECONDS)
            await self.save()
