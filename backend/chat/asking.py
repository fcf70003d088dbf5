"""One question and its stored answer, for a caller with no composer, such as the command line."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from backend.chat.attaching import Attacher, room_for_documents
from backend.chat.projects import Projects
from backend.chat.service import ChatService, ReplyOptions
from backend.conversation.messages import (
    AttachedText,
    Attachment,
    Conversation,
    Details,
    Draft,
    Excerpts,
    Reasoning,
)
from backend.documents.question_kinds import Wanted
from backend.engine.sampling import Sampling
from backend.models.manager import ModelManager
from backend.store import chats, passages
from backend.workers.messages import Event, OnEvent, Progress, Request


class Answer(Struct, frozen=True):
    chat: str
    text: str
    reasoning: str
    details: Details
    attachments: list[str]  # what became of each
    sources: list[str]


class Ask(Request[Answer], frozen=True):
    text: str
    model: str | None = None
    chat: str | None = None
    system: str | None = None
    context: int | None = None
    sampling: Sampling = Sampling()
    attach: tuple[str, ...] = ()
    project: str | None = None
    scope: Wanted | None = None
    quick: bool = False


def fate_of(attached: AttachedText, details: Details) -> str:
    fate = "read in parts" if details.read_through else attached.fate
    return f"{attached.name}: {fate}. {attached.notice}".strip()


class Asker:
    def __init__(
        self, service: ChatService, attacher: Attacher, manager: ModelManager, projects: Projects
    ) -> None:
        self._service = service
        self._attacher = attacher
        self._projects = projects
        self._manager = manager
        self._database = service.history.database

    async def ask(self, question: Ask, on_event: OnEvent) -> Answer:
        if question.chat:
            conversation = await self._database.read(chats.load, question.chat)
        else:
            conversation = await self._projects.new_conversation(question.project)
        if question.system is not None:
            conversation = conversation.set_up(system=question.system)
        if question.model:
            model = await self._manager.resolve(question.model, "chat")
        else:
            model = await self._manager.chat_model(conversation.chat.setup.model)
        options = ReplyOptions(
            model, question.sampling, question.context, question.scope, question.quick
        )
        attached: list[Attachment] = []
        try:
            for path in question.attach:
                attached.append(
                    await self._attach(Path(path), conversation, options, attached, on_event)
                )
                await self._finish_indexing(attached[-1], on_event)
            draft = Draft(question.text, tuple(attached))
            return await self._answer(conversation, draft, options, on_event)
        finally:
            for document in Draft("", tuple(attached)).documents:  # unless a message has it
                await self._database.write(passages.discard, document)

    async def _attach(
        self,
        path: Path,
        conversation: Conversation,
        options: ReplyOptions,
        earlier: Sequence[Attachment],
        on_event: OnEvent,
    ) -> Attachment:
        context = self._manager.likely_context(options.model, options.context)
        room = room_for_documents(context)
        return await self._attacher.attach(
            path,
            self._database,
            conversation.chat.id,
            room,
            on_event,
            options.model,
            tuple(earlier),
        )

    async def _finish_indexing(self, attached: Attachment, on_event: OnEvent) -> None:
        """Waits for a document's embeddings, since there is no later in which to finish them."""

        def show(_: str, progress: Progress | None) -> None:
            if progress:
                on_event(progress)

        if isinstance(attached, AttachedText) and attached.document:
            retrieval = self._service.retrieval
            retrieval.progressed.connect(show)
            try:
                await retrieval.embed_later(self._database, attached.document)
            finally:
                retrieval.progressed.disconnect(show)

    async def _answer(
        self, conversation: Conversation, draft: Draft, options: ReplyOptions, on_event: OnEvent
    ) -> Answer:
        reply = await self._service.send(conversation, draft, options)

        def pass_on(event: Event | None) -> None:
            if event:
                on_event(event)
            elif reply.approval and not reply.approval.verdict.done():
                reply.approval.verdict.set_result("no")  # nobody is there to approve it

        reply.happened.connect(pass_on)
        try:
            await reply.ended.wait()
        finally:
            reply.stop()
            await reply.ended.wait()
        if reply.refusal:
            raise reply.refusal
        sent, message = reply.conversation.messages[-2], reply.message
        found = [] if message.details.read_through else sent.every(Excerpts)
        return Answer(
            conversation.chat.id,
            message.text,
            "\n\n".join(part.text.strip() for part in message.every(Reasoning)),
            message.details,
            [fate_of(part, message.details) for part in sent.every(AttachedText)],
            [passage.source for part in found for passage in part.passages],
        )
