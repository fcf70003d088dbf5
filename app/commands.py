"""What the command line asks of a profile's owner: this process, or the window that is open."""

from pathlib import Path
from typing import Any

from backend.chat.messages import (
    Attachment,
    Conversation,
    Details,
    Draft,
    Enclosure,
    Excerpts,
    Reasoning,
)
from backend.chat.service import Asking
from backend.documents.attaching import room_for_documents
from backend.engine.contract import Done, Event, Progress, Request, Tagged, Transcript
from backend.engine.sampling import Sampling
from backend.engine.worker import OnEvent
from backend.services import Services
from backend.store import chats


class Answer(Tagged, frozen=True):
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


class TranscribeFile(Request[Transcript], frozen=True):
    path: str
    model: str | None
    language: str | None


class Raise(Request[Done], frozen=True):
    files: tuple[str, ...] = ()  # to open, as if they had been dropped on the window


class Dictate(Request[Done], frozen=True):
    pass


class Refresh(Request[Done], frozen=True):
    """Another process has changed the models or the chats."""


Command = Ask | TranscribeFile | Raise | Dictate | Refresh
Outcome = Answer | Transcript | Done


async def attach_all(
    services: Services, command: Ask, conversation: Conversation, asking: Asking, on_event: OnEvent
) -> tuple[Enclosure, ...]:
    enclosures: tuple[Enclosure, ...] = ()
    for path in command.attach:
        room = room_for_documents(
            services.shelf.likely_context(asking.model, asking.context), enclosures
        )
        attached = await services.attacher.attach(
            Path(path), services.database, conversation.chat.id, room, on_event
        )
        enclosures += (attached,)
        if isinstance(attached, Attachment) and attached.document:
            # There is no later here, in which the index could be finished.

            def show(_: str, progress: Progress | None) -> None:
                if progress:
                    on_event(progress)

            services.retrieval.progressed.connect(show)
            try:
                await services.retrieval.embed_later(services.database, attached.document)
            finally:
                services.retrieval.progressed.disconnect(show)
    return enclosures


async def ask(services: Services, command: Ask, on_event: OnEvent) -> Answer:
    if command.chat:
        conversation = await services.database.read(chats.load, command.chat)
    else:
        conversation = services.chats.new_conversation()
    if command.system is not None:
        conversation = conversation.set_up(system=command.system)
    if command.model:
        model = await services.shelf.resolve(command.model, "chat")
    else:
        model = await services.shelf.chat_model(conversation.chat.setup.model)
    asking = Asking(model, command.sampling, command.context)
    try:
        draft = Draft(
            command.text, await attach_all(services, command, conversation, asking, on_event)
        )
        reply = await services.chats.send(conversation, draft, asking)
    except BaseException:
        if not conversation.stored:  # its documents would belong to no chat
            await services.database.write(chats.delete_chat, conversation.chat.id)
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
    question, message = reply.conversation.messages[-2], reply.message
    return Answer(
        conversation.chat.id,
        message.text,
        "\n\n".join(part.text.strip() for part in message.every(Reasoning)),
        message.details,
        [f"{part.name}: {part.fate}. {part.notice}".strip() for part in question.every(Attachment)],
        [passage.source for part in question.every(Excerpts) for passage in part.passages],
    )


async def perform(services: Services, command: Request[Any], on_event: OnEvent) -> Outcome:
    match command:
        case Ask():
            return await ask(services, command, on_event)
        case TranscribeFile():
            return await services.recordings.transcribe(
                Path(command.path), on_event, command.model, command.language
            )
        case Refresh():
            services.shelf.changed.emit()
            services.history.changed.emit()
    return Done()
