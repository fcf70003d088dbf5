"""Sending, queueing, regenerating and continuing, for every front."""

import asyncio
import time
from typing import NamedTuple

from msgspec import structs
from psygnal import Signal

from backend.chat.answering import Answerer
from backend.chat.history import History
from backend.chat.messages import (
    Chat,
    Conversation,
    Details,
    Draft,
    Message,
    Picture,
    Setup,
    check_size,
    first_title,
)
from backend.chat.read_ahead import on_battery
from backend.chat.reply import Reply
from backend.documents.retrieval import Retrieval, indexed_documents
from backend.engine.host import REPEATER
from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.models.library import LocalModel
from backend.models.shelf import Shelf
from backend.settings import SettingsFile
from backend.store import chats, drafts
from backend.tasks import Tasks

# Below this, a few thousand tokens of reasoning take minutes.
THINKING_TOKENS_PER_S = 25
TOKENS_TO_JUDGE_SPEED = 48


class Asking(NamedTuple):
    """How one reply is to be written."""

    model: LocalModel
    sampling: Sampling = Sampling()
    context: int | None = None
    from_composer: bool = False  # if it proves too long, it goes back there


class ChatService:
    reply_started = Signal(Reply)
    reply_ended = Signal(Reply)
    queue_changed = Signal()

    def __init__(
        self,
        history: History,
        answerer: Answerer,
        retrieval: Retrieval,
        shelf: Shelf,
        settings: SettingsFile,
        tasks: Tasks,
    ) -> None:
        self.history = history
        self.answerer = answerer
        self.replies: dict[str, Reply] = {}
        self.queued: dict[str, tuple[Draft, Asking]] = {}
        self.retrieval = retrieval
        self._shelf = shelf
        self._settings = settings
        self._tasks = tasks

    def new_conversation(
        self, assistant: str | None = None, *, temporary: bool = False
    ) -> Conversation:
        settings = self._settings.current
        setup = settings.assistants.get(assistant or "") or Setup(settings.system_prompt)
        return Conversation(Chat(setup=setup), temporary=temporary)

    async def resume_indexing(self, conversation: Conversation, draft: Draft) -> None:
        """After a quit, or once there is an embedding model. On battery it waits for a question."""
        documents = indexed_documents((*conversation.messages, draft.as_message()))
        if documents and not await asyncio.to_thread(on_battery):
            for document in documents:
                self.retrieval.embed_later(self.history.store(conversation), document)

    def suited(self, conversation: Conversation, model: LocalModel) -> Conversation:
        """Thinking starts off where it would be slow. The choice is stored, so caches last."""
        thinking = conversation.chat.setup.thinking
        if model.facts.thinking and thinking is None:
            quick = (self._shelf.speed(model) or 0) >= THINKING_TOKENS_PER_S
            thinking = "medium" if quick else "off"
        return conversation.set_up(model=model.name, thinking=thinking)

    async def send(
        self,
        conversation: Conversation,
        draft: Draft,
        asking: Asking,
        editing: Message | None = None,
    ) -> Reply:
        """Returns once the message is on the disk. One that proves too long is withdrawn."""
        asked_at = time.perf_counter()
        await self.check(draft, asking.model)
        if not conversation.stored:
            title = first_title(draft.text) or draft.enclosures[0].name
            conversation = structs.replace(
                conversation, chat=structs.replace(conversation.chat, title=title)
            )
        history = conversation.before(editing) if editing else conversation
        question = draft.as_message(*await self.retrieval.excerpts_for(history, draft))
        return await self._begin(conversation, history.leaf, [question], asking, asked_at)

    async def check(self, draft: Draft, model: LocalModel) -> None:
        check_size(draft.text)
        if not draft.sendable:
            raise ParlourError("The message is empty. Type something to send.")
        if not model.projector and any(isinstance(each, Picture) for each in draft.enclosures):
            seeing = [each.title for each in await self._shelf.models("chat") if each.projector]
            remedy = f"Pick {seeing[0]}" if seeing else "Get Qwen3.5 or Gemma 4 under Models"
            raise ParlourError(
                f"{model.title} cannot see pictures. {remedy}, or remove the picture."
            )

    async def regenerate(self, conversation: Conversation, old: Message, asking: Asking) -> Reply:
        return await self._begin(conversation, old.parent, [], asking, time.perf_counter())

    def go_on(self, conversation: Conversation, asking: Asking) -> Reply:
        """Continues the last reply where it ended."""
        self._require_idle(conversation)
        return self._write(conversation, asking, time.perf_counter(), None)

    async def queue(self, conversation: Conversation, draft: Draft, asking: Asking) -> None:
        """Sent when the reply that is being written has ended well."""
        await self.check(draft, asking.model)
        chat = conversation.chat.id
        if earlier := self.queued.get(chat):
            draft = earlier[0].followed_by(draft)
        await self.history.store(conversation).write(drafts.save, drafts.queue_key(chat), draft)
        self.queued[chat] = (draft, asking)
        self.queue_changed.emit()
        if chat not in self.replies:  # it ended meanwhile
            await self._send_queued(conversation)

    async def stop(self, chat: str) -> None:
        if reply := self.replies.get(chat):
            reply.stop()
            await reply.ended.wait()

    async def entitle(self, conversation: Conversation, model: LocalModel) -> None:
        if model.facts.has_template and model.name != REPEATER:
            title = await self.answerer.title(conversation, self._shelf.load_request(model))
            if title:
                await self.history.retitle(conversation, title)

    def _require_idle(self, conversation: Conversation) -> None:
        if conversation.chat.id in self.replies:
            raise ParlourError("A reply is still being written in this chat. Wait, or stop it.")

    async def _begin(
        self,
        before: Conversation,
        parent: int | None,
        questions: list[Message],
        asking: Asking,
        asked_at: float,
    ) -> Reply:
        self._require_idle(before)
        before = self.suited(before, asking.model)
        stub = Message("assistant", details=Details(asking.model.name, "interrupted"))
        store = self.history.store(before)
        sent_draft = asking.from_composer and bool(questions)
        conversation = await store.write(
            chats.extend, before, parent, [*questions, stub], sent_draft
        )
        return self._write(conversation, asking, asked_at, before if questions else None)

    def _write(
        self,
        conversation: Conversation,
        asking: Asking,
        asked_at: float,
        before: Conversation | None,
    ) -> Reply:
        store = self.history.store(conversation)
        reply = self.replies[conversation.chat.id] = Reply(conversation, store, asked_at)
        self._tasks.start(self._see_through(reply, asking, before))
        self.reply_started.emit(reply)
        self.history.changed.emit()
        return reply

    async def _see_through(self, reply: Reply, asking: Asking, before: Conversation | None) -> None:
        conversation = reply.conversation
        chat = conversation.chat
        sampling = asking.sampling.over(chat.setup.sampling.over(self._settings.current.sampling))
        load = self._shelf.load_request(asking.model, asking.context)
        try:
            await reply.see_through(self.answerer.answer(reply, load, sampling))
            if reply.refusal and before:
                added = conversation.messages[-2:]
                await self.history.store(before).write(
                    chats.withdraw, before, added, asking.from_composer
                )
                reply.withdrawn_from = before
        finally:
            self.replies.pop(chat.id, None)
            details = reply.message.details
            if details.ending != "stop":
                self.queued.pop(chat.id, None)  # the store still has it, as part of the draft
            reply.ended.set()
            self.reply_ended.emit(reply)
            self.history.changed.emit()
        await self._send_queued(conversation)
        if (
            details.usage.completion_tokens >= TOKENS_TO_JUDGE_SPEED
            and details.timings.tokens_per_s
        ):
            await asyncio.shield(self._shelf.note_speed(asking.model, details.timings.tokens_per_s))

    async def _send_queued(self, stale: Conversation) -> None:
        if waiting := self.queued.get(chat := stale.chat.id):
            store = self.history.store(stale)
            try:
                await self.send(await store.read(chats.load, chat), *waiting)
                await store.write(drafts.save, drafts.queue_key(chat), Draft())
            finally:
                self.queued.pop(chat, None)
                self.queue_changed.emit()
