"""Sending, queueing, regenerating and continuing, for every front."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from msgspec import structs
from psygnal import Signal

from backend.chat.answering import Answerer
from backend.chat.document_answers import DocumentAnswer
from backend.chat.history import History
from backend.chat.outbox import Held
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
    Unsent,
    check_size,
    first_title,
)
from backend.documents.question_kinds import Wanted, trained
from backend.documents.retrieval import Retrieval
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

# Where a message's words wait until it is stored: in the composer, the queue or an edit box.
Origin = Literal["draft", "queued", "edits"]


class ReplyOptions(NamedTuple):
    """How one reply is to be written."""

    model: LocalModel
    sampling: Sampling = Sampling()
    context: int | None = None
    scope: Wanted | None = None  # None leaves it to the question
    quick: bool = False  # of a whole document, only parts spread over it are read


class ChatService:
    reply_started = Signal(Reply)
    reply_ended = Signal(Reply)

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
        self._starting: dict[str, asyncio.Event] = {}  # chats whose reply is about to begin
        self._queue_options: dict[str, ReplyOptions] = {}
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
        """Goes on embedding a chat's documents. On battery that waits for a question."""
        documents = conversation.documents(draft.as_message())
        if documents:
            await asyncio.to_thread(trained)  # so that the first question need not wait for it
        if documents and not await asyncio.to_thread(on_battery):
            for document in documents:
                self.retrieval.embed_later(self.history.store(conversation), document)

    def set_up_for(self, conversation: Conversation, model: LocalModel) -> Conversation:
        """Sets a chat's model. Thinking starts off where it is slow, and stays so for the cache."""
        thinking = conversation.chat.setup.thinking
        if model.facts.thinking and thinking is None:
            quick = (self._manager.speed(model) or 0) >= THINKING_TOKENS_PER_S
            thinking = "medium" if quick else "off"
        return conversation.set_up(model=model.name, thinking=thinking)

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

    async def submit(self, conversation: Conversation, options: ReplyOptions) -> Reply | None:
        """Sends the composer's draft. During a reply it is queued instead, and None is returned."""
        outbox, chat = self.history.outbox(conversation), conversation.chat.id
        await outbox.load(key := drafts.key_of(conversation))
        draft = outbox[key].draft
        await self.check(draft, options.model)
        if not self.is_busy(chat):
            return await self.send(conversation, draft, options, origin="draft")
        self._queue_options[chat] = options
        outbox.queue(key, draft)
        await outbox.save()
        return None

    async def send(
        self,
        conversation: Conversation,
        draft: Draft,
        options: ReplyOptions,
        editing: Message | None = None,
        origin: Origin | None = None,
    ) -> Reply:
        """Stores a message and begins its reply. One that proves too long is withdrawn."""
        with self._claim(conversation):
            return await self._send(conversation, draft, options, editing, origin)

    async def regenerate(
        self, conversation: Conversation, old: Message, options: ReplyOptions
    ) -> Reply:
        with self._claim(conversation):
            asked_at, before = time.perf_counter(), self.set_up_for(conversation, options.model)
            options = options._replace(scope=options.scope or old.details.scope)
            new = [empty_reply(options.model)]
            extended = await self.history.store(before).write(chats.extend, before, old.parent, new)
            return self._start_reply(extended, options, asked_at)

    def go_on(self, conversation: Conversation, options: ReplyOptions) -> Reply:
        """Continues the last reply where it ended."""
        last = conversation.messages[-1]
        options = options._replace(scope=last.details.scope or "search")
        with self._claim(conversation):
            return self._start_reply(conversation, options, time.perf_counter())

    def is_busy(self, chat: str) -> bool:
        return chat in self.replies or chat in self._starting

    async def stop(self, chat: str) -> None:
        while self.is_busy(chat):
            if reply := self.replies.get(chat):
                reply.stop()
                await reply.ended.wait()
            else:
                await self._starting[chat].wait()

    async def give_title(self, conversation: Conversation, model: LocalModel) -> None:
        if model.facts.has_template and model.name not in built_in_models():
            title = await self.answerer.title(conversation, self._manager.load_request(model))
            if title:
                await self.history.retitle(conversation, title)

    @contextmanager
    def _claim(self, conversation: Conversation) -> Iterator[None]:
        """Keeps others out of a chat until its reply has begun."""
        chat = conversation.chat.id
        if self.is_busy(chat):
            raise ParlourError("A reply is still being written in this chat. Wait, or stop it.")
        self._starting[chat] = asyncio.Event()
        try:
            yield
        finally:
            self._starting.pop(chat).set()
            if chat not in self.replies:
                self.history.outbox(conversation).unqueue(chat)

    async def _send(
        self,
        conversation: Conversation,
        draft: Draft,
        options: ReplyOptions,
        editing: Message | None,
        origin: Origin | None,
    ) -> Reply:
        asked_at = time.perf_counter()
        await self.check(draft, options.model)
        before = self.set_up_for(conversation, options.model)
        if not before.stored:
            title = first_title(draft.text) or draft.attachments[0].name
            before = structs.replace(before, chat=structs.replace(before.chat, title=title))
        history = before.before(editing) if editing else before
        question = draft.as_message(*await self.retrieval.excerpts_for(history, draft))
        key, chat = drafts.key_of(before), before.chat.id

        def take_words(held: Held) -> None:
            if origin is None:
                return
            unsent = held.pop(key, Unsent())
            held[key] = Unsent()
            if origin == "edits" and editing:
                rest: object = dict(unsent.edits.items() - {(editing.id, draft.text)})
            else:
                rest = getattr(unsent, origin).without(draft)
            held[chat] = structs.replace(unsent, **{origin: rest})

        new = [question, empty_reply(options.model)]
        extended = await self.history.outbox(before).commit(
            [key, chat], take_words, lambda db: chats.extend(db, before, history.leaf, new)
        )
        returned = draft if origin else Draft()
        return self._start_reply(extended, options, asked_at, (before, returned))

    def _start_reply(
        self,
        conversation: Conversation,
        options: ReplyOptions,
        asked_at: float,
        if_refused: tuple[Conversation, Draft] | None = None,
    ) -> Reply:
        store = self.history.store(conversation)
        reply = self.replies[conversation.chat.id] = Reply(conversation, store, asked_at)
        reply.quick = options.quick
        self._tasks.start(self._run_reply(reply, options, if_refused))
        self.reply_started.emit(reply)
        self.history.changed.emit()
        return reply

    async def _run_reply(
        self, reply: Reply, options: ReplyOptions, if_refused: tuple[Conversation, Draft] | None
    ) -> None:
        conversation = reply.conversation
        chat, outbox = conversation.chat, self.history.outbox(conversation)
        sampling = options.sampling.over(chat.setup.sampling.over(self._settings.current.sampling))
        try:
            load = self._manager.load_request(options.model, options.context)
            store, speed = self.history.store(conversation), self._manager.speed(options.model)
            answer = DocumentAnswer(self.answerer, store, reply, load, sampling, speed)
            await reply.run(answer.write(options.scope))
            if reply.refusal and if_refused:
                await self._withdraw(reply, *if_refused)
        finally:
            self.replies.pop(chat.id, None)
            details = reply.message.details
            if details.ending != "stop":
                outbox.unqueue(chat.id)
            reply.ended.set()
            self.reply_ended.emit(reply)
            self.history.changed.emit()
        next_options = self._queue_options.pop(chat.id, options._replace(scope=None, quick=False))
        if (queued := outbox[chat.id].queued) and not self.is_busy(chat.id):
            with self._claim(conversation):
                latest = await outbox.store.read(chats.load, chat.id)
                await self._send(latest, queued, next_options, None, "queued")
        speed = details.timings.tokens_per_s
        if speed and details.usage.completion_tokens >= TOKENS_TO_JUDGE_SPEED:
            await asyncio.shield(self._manager.note_speed(options.model, speed))

    async def _withdraw(self, reply: Reply, before: Conversation, refused: Draft) -> None:
        """Takes a refused message out of its chat, and back to the composer with all behind it."""
        key, chat = drafts.key_of(before), before.chat.id

        def return_words(held: Held) -> None:
            words = refused.followed_by(held[chat].gathered())
            held[chat] = Unsent()
            held[key] = Unsent(words.followed_by(held[key].gathered()))

        added = reply.conversation.messages[-2:]
        await self.history.outbox(before).commit(
            [key, chat], return_words, lambda db: chats.withdraw(db, before, added)
        )
        reply.withdrawn_from = before


def empty_reply(model: LocalModel) -> Message:
    return Message("assistant", details=Details(model.name, "interrupted"))
