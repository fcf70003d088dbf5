"""The chat that the user has open: its branch, its draft and its model. The pane shows this."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

from msgspec import structs
from psygnal import Signal

from backend.chat.messages import Conversation, Message, check_size
from backend.chat.read_ahead import ReadAhead
from backend.chat.reply import Reply
from backend.chat.service import ChatService
from backend.engine.contract import Event, Fit, Prompt
from backend.errors import ParlourError, TooLong
from backend.models.library import LocalModel
from backend.models.shelf import Shelf
from backend.settings import SettingsFile
from backend.store import chats
from backend.tasks import Tasks

DRAFT_SAVE_SECONDS = 0.5
PLACEHOLDER = "."  # some templates fail without a user's turn
CRASHED_BEFORE = "It crashed while loading last time, so it will load only when you send."


class OpenChat:
    changed = Signal()  # the conversation, or the reply in it began or ended
    draft_replaced = Signal(str)
    model_changed = Signal()
    fit_changed = Signal()

    def __init__(
        self, service: ChatService, shelf: Shelf, settings: SettingsFile, tasks: Tasks
    ) -> None:
        self.conversation = service.new_conversation()
        self.draft = ""
        self.model: LocalModel | None = None
        self.held_back = ""  # why the model has not been loaded
        self.fit: Fit | None = None
        self.too_long = ""
        self._service = service
        self._database = service.database
        self._shelf = shelf
        self._settings = settings
        self._tasks = tasks
        self._ahead = ReadAhead(service.host, tasks)
        self._spoken_draft: str | None = None
        self._saved_draft = ""
        self._draft_saver: asyncio.Task[None] | None = None
        self._acting = asyncio.Lock()  # actions take effect in the order they were asked for
        self._ahead.measured.connect(self._take_measure)
        service.reply_started.connect(self._follow)
        service.reply_ended.connect(self._after_reply)

    @property
    def reply(self) -> Reply | None:
        return self._service.replies.get(self.conversation.chat.id)

    async def open(self, chat: str | None) -> None:
        """None opens a new chat."""
        async with self._acting:
            await self.save_draft()
            if chat is None:
                conversation = self._service.new_conversation()
            else:
                conversation = await self._database.read(chats.load, chat)
            draft = await self._database.read(chats.load_draft, chats.draft_key(conversation))
            # Text typed while the store was read belongs to the chat that was on screen.
            typed_meanwhile = self.draft != self._saved_draft
            if typed_meanwhile and chats.draft_key(conversation) == self._draft_key:
                draft, self._saved_draft = draft + self.draft.removeprefix(self._saved_draft), draft
            else:
                await self.save_draft()
                self._saved_draft = draft
            self.fit, self.too_long = None, ""
            self._show(conversation)
            self._replace_draft(draft)
            await self.find_model()

    async def find_model(self) -> None:
        model = None
        with suppress(ParlourError):  # there is none yet
            model = await self._shelf.chat_model(self.conversation.chat.setup.model)
        if model and model != self.model:
            crashed = await self._service.host.crashed_before(self._shelf.load_request(model))
            self.held_back = CRASHED_BEFORE if crashed else ""
        self.model = model
        self.model_changed.emit()
        self.read_ahead(browsing=True)

    async def pick(self, model: LocalModel) -> None:
        self.model, self.held_back = model, ""
        self.model_changed.emit()
        self.read_ahead(asked=True)
        await self.set_up(model=model.name)
        await self._settings.update(chat_model=model.name)

    async def set_up(self, **changes: object) -> None:
        self.conversation = self.conversation.set_up(**changes)
        chat = self.conversation.chat
        self.read_ahead()
        if self.conversation.stored:
            await self._database.write(chats.set_up, chat.id, chat.setup)

    def type(self, draft: str) -> None:
        if draft == self.draft:
            return
        self.draft, self._spoken_draft = draft, None
        self.read_ahead()
        if self._draft_saver is None or self._draft_saver.done():
            self._draft_saver = self._tasks.start(self._keep_draft_saved())

    def expect(self, draft: str) -> None:
        """What the draft is about to become, while words are still being dictated."""
        self._spoken_draft = draft
        self.read_ahead()

    async def save_draft(self) -> None:
        if (draft := self.draft) != self._saved_draft:
            await self._database.write(chats.save_draft, self._draft_key, draft)
            self._saved_draft = draft

    async def send(self) -> Reply | None:
        """The draft leaves the composer only once it is on the disk."""
        async with self._acting:
            if not (text := self.draft).strip() or self.reply:
                return None
            stale_key = self._draft_key if self._saved_draft not in ("", text) else None
            reply = await self._act(self._service.send(self.conversation, text, self._model()))
            self._saved_draft = ""
            self._replace_draft(self.draft.removeprefix(text))
            if stale_key is not None:
                await self._database.write(chats.save_draft, stale_key, "")
            return reply

    async def edit(self, message: Message, text: str) -> Reply:
        async with self._acting:
            await self._service.stop(self.conversation.chat.id)
            sending = self._service.send(self.conversation, text, self._model(), editing=message)
            return await self._act(sending)

    async def regenerate(self, message: Message, model: LocalModel | None = None) -> Reply:
        async with self._acting:
            await self._service.stop(self.conversation.chat.id)
            model = model or self._model()
            return await self._act(self._service.regenerate(self.conversation, message, model))

    async def show_branch(self, through: int) -> None:
        async with self._acting:
            chat = self.conversation.chat.id
            self._show(await self._database.write(chats.show_branch, chat, through))
            self.read_ahead(browsing=True)

    def stop(self) -> None:
        if self.reply:
            self.reply.stop()

    def read_ahead(self, *, browsing: bool = False, asked: bool = False) -> None:
        if not self.model or self.held_back or self._service.replies:
            return
        load = self._shelf.load_request(self.model)
        if self._service.host.failed_with(load) and not asked:
            return
        draft = self._spoken_draft or self.draft
        try:
            check_size(draft)
        except TooLong as refusal:
            self._measure(refusal)
            return
        self._ahead.want(load, self.conversation.prompt(draft or PLACEHOLDER), browsing=browsing)

    @property
    def _draft_key(self) -> str:
        return chats.draft_key(self.conversation)

    def _model(self) -> LocalModel:
        if self.model is None:
            raise ParlourError("There is no model to chat with yet. Get one under Models.")
        return self.model

    async def _act(self, beginning: Awaitable[Reply]) -> Reply:
        self._ahead.drop()
        self.held_back = ""
        return await beginning

    async def _keep_draft_saved(self) -> None:
        while self.draft != self._saved_draft:
            await asyncio.sleep(DRAFT_SAVE_SECONDS)
            async with self._acting:
                await self.save_draft()

    def _replace_draft(self, draft: str) -> None:
        self.type(draft)
        self.draft_replaced.emit(draft)

    def _show(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.changed.emit()

    def _follow(self, reply: Reply) -> None:
        """Also sees replies that the command line asked for."""
        self._ahead.drop()
        chat = reply.conversation.chat.id
        if chat != self.conversation.chat.id:
            return

        def measure(event: Event) -> None:
            if isinstance(event, Fit) and chat == self.conversation.chat.id:
                self._measure(event)

        reply.happened.connect(measure)
        self._show(reply.conversation)

    def _after_reply(self, reply: Reply) -> None:
        conversation = self.conversation
        if reply.withdrawn_from:
            self._take_back(reply, reply.withdrawn_from)
        elif conversation.chat.id == reply.conversation.chat.id:
            done = reply.message
            messages = tuple(done if each.id == done.id else each for each in conversation.messages)
            self._show(structs.replace(conversation, messages=messages))
        self.read_ahead()

    def _take_back(self, reply: Reply, before: Conversation) -> None:
        if before.chat.id == self.conversation.chat.id:
            self._show(before)
            text = reply.conversation.messages[-2].text
            self._saved_draft = text  # the store has put it there
            self._replace_draft(f"{text}\n{self.draft}" if self.draft else text)
            self._measure(reply.refusal)

    def _take_measure(self, prompt: Prompt, measure: Fit | TooLong) -> None:
        if prompt.chat == self.conversation.prompt().chat:
            self._measure(measure)

    def _measure(self, measure: Fit | TooLong | None) -> None:
        if isinstance(measure, Fit):
            self.fit, self.too_long = measure, ""
        else:
            self.too_long = str(measure)
        self.fit_changed.emit()
