"""One question and its stored answer, for a caller with no composer, such as the command line."""

from pathlib import Path

from msgspec import Struct

from backend.chat.attaching import Attacher, room_for_documents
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
from backend.engine.sampling import Sampling
from backend.models.manager import ModelManager
from backend.store import chats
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


class Asker:
    def __init__(self, service: ChatService, attacher: Attacher, manager: ModelManager) -> None:
        self._service = service
        self._attacher = attacher
        self._manager = manager
        self._database = service.history.database

    async def _attach_all(
        self, question: Ask, conversation: Conversation, options: ReplyOptions, on_event: OnEvent
    ) -> tuple[Attachment, ...]:
        attachments: tuple[Attachment, ...] = ()
        for path in question.attach:
            room = room_for_documents(
                self._manager.likely_context(options.model, options.context), attachments
            )
            attached = await self._attacher.attach(
                Path(path), self._database, conversation.chat.id, room, on_event
            )
            attachments += (attached,)
            if isinstance(attached, AttachedText) and attached.document:
                # There is no later here, in which the index could be finished.

                def show(_: str, progress: Progress | None) -> None:
                    if progress:
                        on_event(progress)

                self._service.retrieval.progressed.connect(show)
                try:
                    await self._service.retrieval.embed_later(self._database, attached.document)
                finally:
                    self._service.retrieval.progressed.disconnect(show)
        return attachments

    async def ask(self, question: Ask, on_event: OnEvent) -> Answer:
        if question.chat:
            conversation = await self._database.read(chats.load, question.chat)
        else:
            conversation = self._service.new_conversation()
        if question.system is not None:
            conversation = conversation.set_up(system=question.system)
        if question.model:
            model = await self._manager.resolve(question.model, "chat")
        else:
            model = await self._manager.chat_model(conversation.chat.setup.model)
        options = ReplyOptions(model, question.sampling, question.context)
        try:
            draft = Draft(
                question.text, await self._attach_all(question, conversation, options, on_event)
            )
            reply = await self._service.send(conversation, draft, options)
        except BaseException:
            if not conversation.stored:  # its documents would belong to no chat
                await self._database.write(chats.delete_chat, conversation.chat.id)
            raise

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
        return Answer(
            conversation.chat.id,
            message.text,
            "\n\n".join(part.text.strip() for part in message.every(Reasoning)),
            message.details,
            [
                f"{part.name}: {part.fate}. {part.notice}".strip()
                for part in sent.every(AttachedText)
            ],
            [passage.source for part in sent.every(Excerpts) for passage in part.passages],
        )
