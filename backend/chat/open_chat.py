"""The chat that the user has open: its branch, its draft and its model. The pane shows this."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import structs
from psygnal import Signal

from backend.chat.bin import Bin
from backend.chat.outbox import Outbox
from backend.chat.projects import Projects, in_project
from backend.chat.read_ahead import ReadAhead
from backend.chat.reply import Reply
from backend.chat.search_ahead import SearchAhead
from backend.chat.service import ChatService, ReplyOptions
from backend.conversation.listings import Deleted
from backend.conversation.messages import Conversation, Draft, Message, Project, Unsent, check_size
from backend.conversation.prompt import prompt_for
from backend.documents.question_kinds import Wanted
from backend.engine.contract import Fit, Prompt, Thinking
from backend.engine.fit import WANTED_CONTEXT
from backend.errors import ParlourError, TooLong
from backend.models.library import LocalModel
from backend.models.manager import ModelManager
from backend.settings import SettingsFile
from backend.store import chats, drafts
from backend.tasks import Tasks

PLACEHOLDER = "."  # some templates fail without a user's turn
CRASHED_BEFORE = "It crashed while loading last time, so it will load only when you ask."


class OpenChat:
    changed = Signal()  # the conversation, or the reply in it began or ended
    model_changed = Signal()
    fit_changed = Signal()
    draft_changed = Signal()  # or the queued message
    sent = Signal()
    refused_elsewhere = Signal(Conversation)  # a message is back in that chat's composer

    def __init__(
        self,
        service: ChatService,
        bin: Bin,
        projects: Projects,
        manager: ModelManager,
        settings: SettingsFile,
        tasks: Tasks,
    ) -> None:
        self.conversation = service.new_conversation()
        self.model: LocalModel | None = None
        self.held_back = ""  # why the model has not been loaded
        self.fit: Fit | None = None
        self.too_long = ""
        self.reply_started, self.reply_ended = service.reply_started, service.reply_ended
        self.host = service.answerer.host
        self._service = service
        self._bin = bin
        self._projects = projects
        self._history = service.history
        self._manager = manager
        self._settings = settings
        self._tasks = tasks
        self._ahead = ReadAhead(self.host, tasks, lambda: bool(service.replies or self.host.busy))
        self._searching = SearchAhead(service.retrieval, tasks)
        self.leaving: list[Callable[[], Awaitable[object]]] = []  # finishes work on the draft first
        self._model_choices = 0
        self._opening = False  # its model is still being looked up
        self._acting = asyncio.Lock()  # actions take effect in the order they were asked for
        self._shown = Unsent()
        self._history.unsent_changed.connect(self._show_unsent)
        bin.changed.connect(self._after_bin)
        projects.changed.connect(self._after_project)
        self._ahead.measured.connect(self._take_measure)
        self._searching.found.connect(self.read_ahead)
        service.reply_started.connect(self._follow)
        service.reply_ended.connect(self._after_reply)
        service.answerer.toolbox.changed.connect(self.read_ahead)

    @property
    def reply(self) -> Reply | None:
        return self._service.replies.get(self.conversation.chat.id)

    @property
    def outbox(self) -> Outbox:
        return self._history.outbox(self.conversation)

    @property
    def key(self) -> str:
        return drafts.key_of(self.conversation)

    @property
    def unsent(self) -> Unsent:
        return self.outbox[self.key]

    @property
    def draft(self) -> Draft:
        return self.unsent.draft

    @property
    def unsaved(self) -> bool:
        return self._history.on_disk.unsaved

    @property
    def context(self) -> int:
        """The context's length. The last `fit` may be from before the model changed."""
        if self.model is None:
            return WANTED_CONTEXT
        loaded = self.host.status.loaded
        if loaded and self.host.is_ready(self._manager.load_request(self.model)):
            return loaded.context
        return self._manager.likely_context(self.model)

    @property
    def thinking(self) -> Thinking | None:
        if self.model is None:
            return None
        return self._service.set_up_for(self.conversation, self.model).chat.setup.thinking

    async def check_draft(self) -> None:
        """Raises if the draft cannot be sent to the model."""
        if self.model:
            await self._service.check(self.draft, self.model)

    async def open(self, chat: str | Conversation, through: int | None = None) -> None:
        """Opens a new conversation, or a stored chat by its id, at the branch of a message."""
        for finish in self.leaving:
            await finish()
        async with self._acting:
            database = self._history.database
            if not isinstance(chat, str):
                await self._history.outbox(chat).load(drafts.key_of(chat))
                conversation = chat
            else:
                await self._history.on_disk.load(chat)
                if through is None:
                    conversation = await database.read(chats.load, chat)
                else:
                    conversation = await database.write(chats.show_branch, chat, through)
            left = self.conversation
            self.outbox.close_edits(self.key)
            self._searching.drop()
            self.fit, self.too_long, self._opening = None, "", True
            self._show(conversation)
            if left.temporary and left is not conversation:
                await self._bin.end_temporary(left)
            await self.find_model()
            self.follow_project()

    async def open_new(self, assistant: str | None = None, *, temporary: bool = False) -> None:
        await self.open(self._service.new_conversation(assistant, temporary=temporary))

    async def open_in(self, project: Project) -> None:
        await self.open(await self._projects.new_conversation(project.name))

    def follow_project(self) -> None:
        """Has the chat's project read whatever has changed on the disk."""
        if project := self.conversation.project:
            self._tasks.start(self._projects.catch_up(project.id))

    async def save(self) -> None:
        await self._history.on_disk.save()

    async def find_model(self) -> None:
        model, crashed = None, False
        asked = self._model_choices = self._model_choices + 1
        with suppress(ParlourError):  # there is none yet
            model = await self._manager.chat_model(self.conversation.chat.setup.model)
        if model and not self.host.holds(model.path):
            crashed = await self.host.slot.crashed_before(self._manager.load_request(model))
        self._opening = False
        if asked == self._model_choices:  # or else a later choice stands
            self.model, self.held_back = model, CRASHED_BEFORE if crashed else ""
            self.model_changed.emit()
            self.read_ahead(browsing=True)
            self._tasks.start(self._service.resume_indexing(self.conversation, self.draft))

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
        self.outbox.update(self.key, draft=Draft(text, self.draft.attachments))

    def type_edit(self, message: Message, text: str | None) -> None:
        """Keeps what a message's edit box holds. None drops it."""
        edits = {at: each for at, each in self.unsent.edits.items() if at != message.id}
        if text and text != message.text:
            edits[message.id] = text
        self.outbox.update(self.key, edits=edits)

    async def send(self) -> Reply | None:
        """Sends the draft, or queues it. It leaves the composer only once it is on the disk."""
        async with self._acting:
            if not self.draft.sendable:
                return None
            reply = await self._service.submit(self.conversation, self._reply_options())
            self.sent.emit()
            return reply

    async def edit(self, message: Message, text: str) -> Reply | None:
        """Sends a new version of a message. If that is no longer shown, the text stays unsent."""
        if message.id not in self.unsent.edits:
            self.type_edit(message, text)
        async with self._acting:
            await self._service.stop(self.conversation.chat.id)
            if all(each.id != message.id for each in self.conversation.messages):
                self._show(self.conversation)
                return None
            draft = structs.replace(Draft.of(message), text=text)
            options = self._reply_options()
            return await self._service.send(self.conversation, draft, options, message, "edits")

    async def regenerate(
        self, message: Message, model: LocalModel | None = None, scope: Wanted | None = None
    ) -> Reply:
        async with self._acting:
            await self._service.stop(self.conversation.chat.id)
            if model:
                self.model = model
                self.model_changed.emit()
            options = self._reply_options()._replace(scope=scope)
            return await self._service.regenerate(self.conversation, message, options)

    async def go_on(self) -> Reply:
        async with self._acting:
            return self._service.go_on(self.conversation, self._reply_options())

    async def show_branch(self, through: int) -> None:
        async with self._acting:
            store = self._history.store(self.conversation)
            self._show(await store.write(chats.show_branch, self.conversation.chat.id, through))
            self.read_ahead(browsing=True)

    async def delete(self, message: Message) -> Deleted:
        async with self._acting:
            return await self._bin.put(self.conversation.chat.id, message.id, outbox=self.outbox)

    async def undelete(self, entry: Deleted, outbox: Outbox) -> None:
        await self._bin.restore(entry.chat, entry.message, outbox=outbox)

    async def reload(self) -> None:
        async with self._acting:
            if (conversation := self.conversation).stored:
                store = self._history.store(conversation)
                self._show(await store.read(chats.load, conversation.chat.id, even_if_deleted=True))
                self.read_ahead(browsing=True)

    async def refresh(self) -> None:
        """Catches up with a store that has changed underneath, and may have lost this chat."""
        conversation = self.conversation
        if conversation.temporary or self.reply:
            return
        if await self._history.database.read(chats.exists, conversation.chat.id):
            await self.reload()
        else:
            outbox, key = self.outbox, self.key
            await self.open_new()
            if key != self.key:
                outbox.update(self.key, draft=outbox[key].gathered().followed_by(self.draft))
                outbox.update(key, draft=Draft())

    def unqueue(self) -> None:
        self.outbox.unqueue(self.key)

    def stop(self) -> None:
        if self.reply:
            self.reply.stop()

    def read_ahead(self, *, browsing: bool = False, asked: bool = False) -> None:
        if self._opening or not self.model or self.held_back or self._service.replies:
            return
        load = self._manager.load_request(self.model)
        if self.host.failed_with(load) and not asked:
            return
        draft = self.draft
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
        self.outbox.close_edits(self.key, keep=(each.id for each in conversation.messages))
        self._shown = self.unsent
        self.changed.emit()
        self.draft_changed.emit()

    def _show_unsent(self) -> None:
        before, self._shown = self._shown, self.unsent
        if before != self._shown:
            self.draft_changed.emit()
        if before.draft != self.draft:
            self.read_ahead()

    def _after_bin(self, chat: str, gone: bool) -> None:
        project = self.conversation.project
        if gone and project and chat == project.id and not self.conversation.stored:
            self._show(in_project(self.conversation, None))
        elif chat == self.conversation.chat.id:
            self._tasks.start(self.open_new() if gone else self.reload())

    def _after_project(self) -> None:
        async def update(project_id: str) -> None:
            project, shown = await self._projects.with_id(project_id), self.conversation.project
            if shown and shown.id == project_id and shown != project:
                self._show(in_project(self.conversation, project))
                self.read_ahead(browsing=True)

        if self.conversation.project:
            self._tasks.start(update(self.conversation.project.id))

    def _follow(self, reply: Reply) -> None:
        """Shows a reply that has begun, also one that the command line asked for."""
        self._ahead.drop()
        chat = reply.conversation.chat.id

        def measure(event: object) -> None:
            if isinstance(event, Fit) and chat == self.conversation.chat.id:
                self._measure(event)

        reply.happened.connect(measure)
        if chat == self.conversation.chat.id:
            self._show(reply.conversation)

    def _after_reply(self, reply: Reply) -> None:
        is_open = reply.conversation.chat.id == self.conversation.chat.id
        before = reply.withdrawn_from
        if before and is_open:
            self._show(before)
            self._measure(reply.refusal)
        elif before:
            self.refused_elsewhere.emit(before)
        elif is_open:
            self._show(self.conversation.with_message(reply.message))
            count = sum(map(len, self.conversation.versions.values()))
            if self.model and count == 2 and reply.message.details.ending in ("stop", "length"):
                self._tasks.start(self._give_title(self.conversation, self.model))
                return
        self.read_ahead()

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
