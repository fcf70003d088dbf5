"""What the command line asks of a profile's owner: this process, or the window that is open."""

from backend.chat.messages import Details
from backend.engine.contract import Done, R, Request, Tagged
from backend.engine.sampling import Sampling
from backend.engine.worker import OnEvent
from backend.services import Services
from backend.store import chats


class Answer(Tagged, frozen=True):
    chat: str
    text: str
    reasoning: str
    details: Details


class Ask(Request[Answer], frozen=True):
    text: str
    model: str | None = None
    chat: str | None = None
    system: str | None = None
    context: int | None = None
    sampling: Sampling = Sampling()


class Raise(Request[Done], frozen=True):
    pass


class Refresh(Request[Done], frozen=True):
    """Another process has changed the models or the chats."""


Command = Ask | Raise | Refresh
Outcome = Answer | Done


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
    reply = await services.chats.send(
        conversation,
        command.text,
        model,
        sampling=command.sampling,
        context=command.context,
        keep_draft=False,
    )
    reply.happened.connect(on_event)
    try:
        await reply.ended.wait()
    finally:
        reply.stop()
        await reply.ended.wait()
    if reply.refusal:
        raise reply.refusal
    message = reply.message
    reasoning = message.reasoning.text if message.reasoning else ""
    return Answer(conversation.chat.id, message.text, reasoning, message.details)


async def perform(services: Services, command: Request[R], on_event: OnEvent) -> Outcome:
    match command:
        case Ask():
            return await ask(services, command, on_event)
        case Refresh():
            services.shelf.changed.emit()
            services.chats.listing_changed.emit()
    return Done()
