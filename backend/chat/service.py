"""Sending, queueing, regenerating and continuing, for every front."""

import asyncio
import time
from typing import NamedTuple

from msgspec import structs
from psygnal import Signal

from backend.chat.answering import Answerer
from backend.chat.history import History
from backend.chat.read_ahead import on_battery
from backend.chat.reply import Reply
from backend.conversation.messages import (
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
from backend.documents.retrieval import Retrieval, indexed_documents
from backend.engine.registry import built_in_models
from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.models.library import LocalModel
from backend.models.manager import ModelManager
from backend.settings import SettingsFile
from backend.store import chats, drafts
from backend.tasks import Tasks

# Below this, a few thousand tokens of reasoning take minutes.
THINKING_TOKENS_PER_S = 25
TOKENS_TO_JUDGE_SPEED = 48


class ReplyOptions(NamedTuple):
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
        manager: ModelManager,
        settings: SettingsFile,
        tasks: Tasks,
    ) -> None:
        self.history = history
        self.answerer = answerer
        self.replies: dict[str, Reply] = {}
        self.queued: dict[str, tuple[Draft, ReplyOptions]] = {}
        self.retrieval = retrieval
        self._manager = manager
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

    def set_up_for(self, conversation: Conversation, model: LocalModel) -> Conversation:
        """Thinking starts off where it would be slow. The choice is stored, so caches last."""
        thinking = conversation.chat.setup.thinking
        if model.facts.thinking and thinking is None:
            quick = (self._manager.speed(model) or 0) >= THINKING_TOKENS_PER_S
            thinking = "medium" if quick else "off"
        return conversation.set_up(model=model.name, thinking=thinking)

    async def send(
        self,
        conversation: Conversation,
        draft: Draft,
        options: ReplyOptions,
        editing: Message | None = None,
    ) -> Reply:
        """Returns once the message is on the disk. One that proves too long is withdrawn."""
        asked_at = time.perf_counter()
        await self.check(draft, options.model)
        if not conversation.stored:
            title = first_title(draft.text) or draft.attachments[0].name
            conversation = structs.replace(
                conversation, chat=structs.replace(conversation.chat, title=title)
            )
        history = conversation.before(editing) if editing else conversation
        question = draft.as_message(*await self.retrieval.excerpts_for(history, draft))
        return await self._begin(conversation, history.leaf, [question], options, asked_at)

    async def check(self, draft: Draft, model: LocalModel) -> None:
        check_size(draft.text)
        if not draft.sendable:
            raise ParlourError("The message is empty. Type something to send.")
        if not model.projector and any(isinstance(each, Picture) for each in draft.attachments):
            seeing = [each.title for each in await self._manager.models("chat") if each.projector]
            remedy = f"Pick {seeing[0]}" if seeing else "Get Qwen3.5 or Gemma 4 under Models"
            raise ParlourError(
                f"{model.title} cannot see pictures. {remedy}, or remove the picture."
            )

    async def regenerate(
        self, conversation: Conversation, old: Message, options: ReplyOptions
    ) -> Reply:
        return await self._begin(conversation, old.parent, [], options, time.perf_counter())

    def go_on(self, conversation: Conversation, options: ReplyOptions) -> Reply:
        """Continues the last reply where it ended."""
        self._require_idle(conversation)
        return self._write(conversation, options, time.perf_counter(), None)

    async def queue(self, conversation: Conversation, draft: Draft, options: ReplyOptions) -> None:
        """Sent when the reply that is being written has ended well."""
        await self.check(draft, options.model)
        chat = conversation.chat.id
        if earlier := self.queued.get(chat):
            draft = earlier[0].followed_by(draft)
        await self.history.store(conversation).write(drafts.save, drafts.queue_key(chat), draft)
        self.queued[chat] = (draft, options)
        self.queue_changed.emit()
        if chat not in self.replies:  # it ended meanwhile
            await self._send_queued(conversation)

    async def stop(self, chat: str) -> None:
        if reply := self.replies.get(chat):
            reply.stop()
            await reply.ended.wait()

    async def give_title(self, conversation: Conversation, model: LocalModel) -> None:
        if model.facts.has_template and model.name not in built_in_models():
            title = await self.answerer.title(conversation, self._manager.load_request(model))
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
        options: ReplyOptions,
        asked_at: float,
    ) -> Reply:
        self._require_idle(before)
        before = self.set_up_for(before, options.model)
        stub = Message("assistant", details=Details(options.model.name, "interrupted"))
        store = self.history.store(before)
        sent_draft = options.from_composer and bool(questions)
        conversation = await store.write(
            chats.extend, before, parent, [*questions, stub], sent_draft
        )
        return self._write(conversation, options, asked_at, before if questions else None)

    def _write(
        self,
        conversation: Conversation,
        options: ReplyOptions,
        asked_at: float,
        before: Conversation | None,
    ) -> Reply:
        store = self.history.store(conversation)
        reply = self.replies[conversation.chat.id] = Reply(conversation, store, asked_at)
        self._tasks.start(self._run_reply(reply, options, before))
        self.reply_started.emit(reply)
        self.history.changed.emit()
        return reply

    async def _run_reply(
        self, reply: Reply, options: ReplyOptions, before: Conversation | None
    ) -> None:
        conversation = reply.conversation
        chat = conversation.chat
        sampling = options.sampling.over(chat.setup.sampling.over(self._settings.current.sampling))
        load = self._manager.load_request(options.model, options.context)
        try:
            await reply.run(self.answerer.answer(reply, load, sampling))
            if reply.refusal and before:
                added = conversation.messages[-2:]
                await self.history.store(before).write(
                    chats.withdraw, before, added, options.from_composer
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
            await asyncio.shield(
                self._manager.note_speed(options.model, details.timings.tokens_per_s)
            )

    async def _send_queued(self, stale: Conversation) -> None:
        if waiting := self.queued.get(chat := stale.chat.id):
            store = self.history.store(stale)
            try:
                await self.send(await store.read(chats.load, chat), *waiting)
                await store.write(drafts.save, drafts.queue_key(chat), Draft())
            finally:
                self.queued.pop(chat, None)
                self.queue_changed.emit()
