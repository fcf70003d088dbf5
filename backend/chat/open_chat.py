"""The chat that the user has open: its branch, its draft and its model. The pane shows this."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import structs
from psygnal import Signal

from backend.chat.kept_draft import KeptDraft
from backend.chat.read_ahead import ReadAhead
from backend.chat.reply import Reply
from backend.chat.search_ahead import SearchAhead
from backend.chat.service import ChatService, ReplyOptions
from backend.conversation.messages import Conversation, Draft, Message, check_size
from backend.conversation.prompt import prompt_for
from backend.engine.contract import Fit, Prompt
from backend.engine.fit import WANTED_CONTEXT
from backend.errors import ParlourError, TooLong
from backend.models.library import LocalModel
from backend.models.manager import ModelManager
from backend.settings import SettingsFile
from backend.store import chats, drafts
from backend.store.archive import Archived
from backend.tasks import Tasks

PLACEHOLDER = "."  # some templates fail without a user's turn
CRASHED_BEFORE = "It crashed while loading last time, so it will load only when you ask."


class OpenChat:
    changed = Signal()  # the conversation, or the reply in it began or ended
    model_changed = Signal()
    fit_changed = Signal()
    sent = Signal()

    def __init__(
        self, service: ChatService, manager: ModelManager, settings: SettingsFile, tasks: Tasks
    ) -> None:
        self.conversation = service.new_conversation()
        self.model: LocalModel | None = None
        self.held_back = ""  # why the model has not been loaded
        self.fit: Fit | None = None
        self.too_long = ""
        self._service = service
        self._history = service.history
        self._host = service.answerer.host
        self._manager = manager
        self._settings = settings
        self._tasks = tasks
        self._ahead = ReadAhead(self._host, tasks, lambda: bool(service.replies or self._host.busy))
        self._searching = SearchAhead(service.retrieval, tasks)
        self.leaving: list[Callable[[], Awaitable[None]]] = []  # finishes work on the draft first
        self._model_choices = 0
        self._opening = False  # its model is still being looked up
        self._acting = asyncio.Lock()  # actions take effect in the order they were asked for
        self.draft = KeptDraft(self._history.database, tasks, self._acting)
        self.draft.changed.connect(self.read_ahead)
        self._ahead.measured.connect(self._take_measure)
        self._searching.found.connect(self.read_ahead)
        service.reply_started.connect(self._follow)
        service.reply_ended.connect(self._after_reply)
        service.answerer.toolbox.changed.connect(self.read_ahead)

    @property
    def reply(self) -> Reply | None:
        return self._service.replies.get(self.conversation.chat.id)

    @property
    def queued(self) -> Draft | None:
        return (
            waiting[0] if (waiting := self._service.queued.get(self.conversation.chat.id)) else None
        )

    @property
    def context(self) -> int:
        """Not the last `fit`'s, which may be from before the model or its settings changed."""
        if self.model is None:
            return WANTED_CONTEXT
        loaded = self._host.status.loaded
        if loaded and self._host.is_ready(self._manager.load_request(self.model)):
            return loaded.context
        return self._manager.likely_context(self.model)

    async def open(self, chat: str | Conversation, through: int | None = None) -> None:
        """A stored chat by its id, on the branch `through` a message, or else a new one."""
        for finish in self.leaving:
            await finish()
        async with self._acting:
            if not isinstance(chat, str):
                conversation = chat
            elif through is None:
                conversation = await self._history.database.read(chats.load, chat)
            else:
                conversation = await self._history.database.write(chats.show_branch, chat, through)
            left = self.conversation
            self._searching.drop()
            if left.temporary:
                await self._service.stop(left.chat.id)
                self.draft.set(Draft())
            idle = conversation.chat.id not in self._service.queued
            with self.draft.changed.paused(reducer=lambda *_: ()):
                await self.draft.move_to(
                    self._history.store(conversation), drafts.key_of(conversation), with_queued=idle
                )
                self.fit, self.too_long, self._opening = None, "", True
                self._show(conversation)
            await self.find_model()
            if left.temporary and left.stored:
                await self._history.delete(left)

    async def find_model(self) -> None:
        model, crashed = None, False
        asked = self._model_choices = self._model_choices + 1
        with suppress(ParlourError):  # there is none yet
            model = await self._manager.chat_model(self.conversation.chat.setup.model)
        if model and not self._host.holds(model.path):
            crashed = await self._host.slot.crashed_before(self._manager.load_request(model))
        self._opening = False
        if asked == self._model_choices:  # or else a later choice stands
            self.model, self.held_back = model, CRASHED_BEFORE if crashed else ""
            self.model_changed.emit()
            self.read_ahead(browsing=True)
            self._tasks.start(self._service.resume_indexing(self.conversation, self.draft.current))

    async def pick(self, model: LocalModel) -> None:
        self._model_choices += 1
        self.model, self.held_back = model, ""
        self.model_changed.emit()
        self.read_ahead(asked=True)
        await self.set_up(model=model.name)
        await self._settings.update(chat_model=model.name)

    async def set_up(self, **changes: object) -> None:
        conversation = self.conversation = self.conversation.set_up(**changes)
        self.model_changed.emit()
        self.read_ahead()
        if conversation.stored:
            await self._history.store(conversation).write(
                chats.set_up, conversation.chat.id, conversation.chat.setup
            )

    def type(self, text: str) -> None:
        self.draft.set(structs.replace(self.draft.current, text=text))

    async def send(self) -> Reply | None:
        """The draft leaves the composer only once it is on the disk. None if it was queued."""
        async with self._acting:
            if not (draft := self.draft.current).sendable:
                return None
            reply = None
            if self.reply:
                await self._service.queue(self.conversation, draft, self._reply_options())
            else:
                options = self._reply_options()._replace(from_composer=True)
                reply = await self._service.send(self.conversation, draft, options)
            self.sent.emit()
            now = self.draft.current
            rest = Draft(
                now.text.removeprefix(draft.text), now.attachments[len(draft.attachments) :]
            )
            self.draft.settle(self.conversation.chat.id, Draft() if reply else draft, rest)
            if reply is None:
                await self.draft.save()
            return reply

    async def edit(self, message: Message, text: str) -> Reply:
        async with self._acting:
            await self._service.stop(self.conversation.chat.id)
            draft = structs.replace(Draft.of(message), text=text)
            return await self._service.send(
                self.conversation, draft, self._reply_options(), message
            )

    async def regenerate(self, message: Message, model: LocalModel | None = None) -> Reply:
        async with self._acting:
            await self._service.stop(self.conversation.chat.id)
            if model:
                self.model = model
                self.model_changed.emit()
            return await self._service.regenerate(self.conversation, message, self._reply_options())

    async def go_on(self) -> Reply:
        async with self._acting:
            return self._service.go_on(self.conversation, self._reply_options())

    async def show_branch(self, through: int) -> None:
        async with self._acting:
            store = self._history.store(self.conversation)
            self._show(await store.write(chats.show_branch, self.conversation.chat.id, through))
            self.read_ahead(browsing=True)

    async def delete(self, message: Message) -> Archived:
        async with self._acting:
            await self._service.stop(self.conversation.chat.id)
            before = await self._history.delete(self.conversation, message)
        await self.reload()
        return before

    async def reload(self) -> None:
        async with self._acting:
            if (conversation := self.conversation).stored:
                self._show(
                    await self._history.store(conversation).read(chats.load, conversation.chat.id)
                )
                self.read_ahead(browsing=True)

    async def unqueue(self) -> None:
        async with self._acting:
            self._service.queued.pop(self.conversation.chat.id, None)
            await self.draft.move_to(self.draft.store, self.draft.key, with_queued=True)

    def stop(self) -> None:
        if self.reply:
            self.reply.stop()

    def read_ahead(self, *, browsing: bool = False, asked: bool = False) -> None:
        if self._opening or not self.model or self.held_back or self._service.replies:
            return
        load = self._manager.load_request(self.model)
        if self._host.failed_with(load) and not asked:
            return
        draft = self.draft.current
        text = draft.text
        try:
            check_size(text)
        except TooLong as refusal:
            self._measure(refusal)
            return
        conversation = self._service.set_up_for(self.conversation, self.model)
        excerpts = [] if browsing else self._searching.excerpts_for(conversation, draft)
        question = Draft(text or PLACEHOLDER, draft.attachments).as_message(*excerpts)
        tools = self._service.answerer.toolbox.known_tools(conversation, question)
        self._ahead.want(load, prompt_for(conversation, question, tools), browsing=browsing)

    def _reply_options(self) -> ReplyOptions:
        if self.model is None:
            raise ParlourError("There is no model to chat with yet. Get one under Models.")
        self._ahead.drop()
        self._searching.drop()
        self.held_back = ""
        return ReplyOptions(self.model)

    def _show(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.changed.emit()

    def _follow(self, reply: Reply) -> None:
        """Also sees replies that the command line asked for."""
        self._ahead.drop()
        chat = reply.conversation.chat.id

        def measure(event: object) -> None:
            if isinstance(event, Fit) and chat == self.conversation.chat.id:
                self._measure(event)

        reply.happened.connect(measure)
        if chat == self.conversation.chat.id:
            self._show(reply.conversation)

    def _after_reply(self, reply: Reply) -> None:
        chat = reply.conversation.chat.id
        if chat == self.conversation.chat.id:
            if before := reply.withdrawn_from:
                self._show(before)
                self._measure(reply.refusal)
                self._tasks.start(self._take_back(before, reply.conversation.messages[-2]))
                return
            self._show(self.conversation.with_message(reply.message))
            ending, messages = reply.message.details.ending, self.conversation.messages
            if ending != "stop":
                self._tasks.start(self.unqueue())
            is_first = len(messages) == 2 == sum(map(len, self.conversation.versions.values()))
            if self.model and is_first and ending in ("stop", "length"):
                self._tasks.start(self._give_title(self.conversation, self.model))
                return
        self.read_ahead()

    async def _take_back(self, before: Conversation, question: Message) -> None:
        async with self._acting:
            if self.conversation.chat.id == before.chat.id:
                refused = Draft.of(question).followed_by(self.draft.current)
                self.draft.settle(drafts.key_of(before), Draft(), refused)

    async def _give_title(self, conversation: Conversation, model: LocalModel) -> None:
        try:
            with suppress(ParlourError):  # the first line serves well enough
                await self._service.give_title(conversation, model)
            if not self.reply:
                await self.reload()
        finally:
            self.read_ahead()

    def _take_measure(self, prompt: Prompt, measure: Fit | TooLong) -> None:
        if prompt.started == self.conversation.chat.created:
            self._measure(measure)

    def _measure(self, measure: Fit | TooLong | None) -> None:
        if isinstance(measure, Fit):
            self.fit, self.too_long = measure, ""
        else:
            self.too_long = str(measure)
        self.fit_changed.emit()
