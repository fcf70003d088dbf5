"""Sending, regenerating and deleting, for every front."""

import asyncio
import time
from pathlib import Path

from msgspec import structs
from psygnal import Signal

from backend.chat.messages import (
    Chat,
    Conversation,
    Details,
    Message,
    Setup,
    Text,
    check_size,
    first_title,
)
from backend.chat.reply import Reply
from backend.engine.contract import Finished, Forget, Generate
from backend.engine.host import ModelHost
from backend.engine.sampling import Sampling
from backend.engine.snapshots import delete_snapshots
from backend.engine.worker import OnEvent
from backend.errors import ParlourError
from backend.models.library import LocalModel
from backend.models.shelf import Shelf
from backend.settings import SettingsFile
from backend.store import chats
from backend.store.database import Database
from backend.tasks import Tasks


class ChatService:
    listing_changed = Signal()
    reply_started = Signal(Reply)
    reply_ended = Signal(Reply)

    def __init__(
        self,
        database: Database,
        host: ModelHost,
        shelf: Shelf,
        settings: SettingsFile,
        tasks: Tasks,
        snapshots: Path,
    ) -> None:
        self.database = database
        self.host = host
        self.replies: dict[str, Reply] = {}
        self._shelf = shelf
        self._settings = settings
        self._tasks = tasks
        self._snapshots = snapshots
        self._turn = asyncio.Lock()  # a reply that needs another model waits for this one

    def new_conversation(self) -> Conversation:
        return Conversation(Chat(setup=Setup(self._settings.current.system_prompt)))

    async def send(
        self,
        conversation: Conversation,
        text: str,
        model: LocalModel,
        *,
        editing: Message | None = None,
        sampling: Sampling | None = None,
        context: int | None = None,
        keep_draft: bool = True,
    ) -> Reply:
        """Returns once the message is on the disk.

        One that proves too long is withdrawn, and with `keep_draft` becomes the draft again.
        """
        check_size(text)
        if not text.strip():
            raise ParlourError("The message is empty. Type something to send.")
        if not conversation.stored:
            chat = structs.replace(conversation.chat, title=first_title(text), created=time.time())
            conversation = structs.replace(conversation, chat=chat)
        parent = editing.parent if editing else conversation.leaf
        question = Message("user", (Text(text),))
        return await self._begin(
            conversation, parent, [question], model, sampling, context, keep_draft
        )

    async def regenerate(
        self, conversation: Conversation, old: Message, model: LocalModel
    ) -> Reply:
        return await self._begin(conversation, old.parent, [], model)

    async def stop(self, chat: str) -> None:
        if reply := self.replies.get(chat):
            reply.stop()
            await reply.ended.wait()

    async def delete(self, chat: str) -> None:
        await self.stop(chat)
        await self.database.write(chats.delete_chat, chat)
        self.listing_changed.emit()
        await self.database.scrub()
        await self._forget(chat)

    async def _forget(self, chat: str) -> None:
        await asyncio.to_thread(delete_snapshots, self._snapshots, chat)
        if (worker := self.host.worker) and worker.alive and self.host.status.phase == "ready":
            await worker.call(Forget(chat))  # it may be about to write one

    async def _begin(
        self,
        before: Conversation,
        parent: int | None,
        questions: list[Message],
        model: LocalModel,
        sampling: Sampling | None = None,
        context: int | None = None,
        keep_draft: bool = False,
    ) -> Reply:
        asked_at = time.perf_counter()
        if before.chat.id in self.replies:
            raise ParlourError("A reply is still being written in this chat. Wait, or stop it.")
        before = before.set_up(model=model.name)
        setup = before.chat.setup
        added = [*questions, Message("assistant", details=Details(model.name, "interrupted"))]
        conversation = await self.database.write(chats.extend, before, parent, added)
        options = (sampling or Sampling()).over(
            setup.sampling.over(self._settings.current.sampling)
        )
        request = Generate(conversation.prompt(), options)
        reply = self.replies[before.chat.id] = Reply(conversation, self.database, asked_at)

        async def generate(on_event: OnEvent) -> Finished:
            async with self._turn:
                load = self._shelf.load_request(model, context)
                return await self.host.call(load, request, on_event)

        async def see_through() -> None:
            try:
                await reply.write(generate)
                if reply.refusal and questions:
                    withdrawn = list(conversation.messages[-len(added) :])
                    await self.database.write(chats.withdraw, before, withdrawn, keep_draft)
                    reply.withdrawn_from = before
            finally:
                self.replies.pop(before.chat.id, None)
                reply.ended.set()
                self.reply_ended.emit(reply)
                self.listing_changed.emit()

        self._tasks.start(see_through())
        self.reply_started.emit(reply)
        self.listing_changed.emit()
        return reply
