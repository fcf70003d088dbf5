"""Chats and their messages. A message has a parent, so edits and regenerations are branches."""

import time
import uuid
from typing import Literal

from msgspec import Struct, field, structs

from backend.engine.contract import FinishReason, Prompt, Timings, Turn, Usage
from backend.engine.sampling import Sampling
from backend.errors import TooLong

MOST_MESSAGE_BYTES = 2_000_000
TITLE_LENGTH = 60

# A reply is stored as "interrupted" until it ends, so a crash leaves it marked.
Ending = FinishReason | Literal["stopped", "failed", "interrupted"]
ENDINGS_EXPLAINED: dict[Ending | None, str] = {
    "length": "The reply reached its length limit.",
    "context": "The reply filled the model's context, so it ends here.",
    "stopped": "Stopped.",
    "interrupted": "This reply was cut off.",
}


class Text(Struct, frozen=True, tag="text"):
    text: str


class Reasoning(Struct, frozen=True, tag="reasoning"):
    text: str
    seconds: float = 0.0


Part = Text | Reasoning


class Details(Struct, frozen=True, omit_defaults=True):
    """How a reply came about."""

    model: str = ""
    ending: Ending | None = None
    problem: str = ""
    notices: tuple[str, ...] = ()
    usage: Usage = Usage()
    timings: Timings = Timings()


class Message(Struct, frozen=True):
    role: Literal["user", "assistant"]
    parts: tuple[Part, ...] = ()
    details: Details = Details()
    created: float = field(default_factory=time.time)
    id: int = 0  # given by the store
    parent: int | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def reasoning(self) -> Reasoning | None:
        return next((part for part in self.parts if isinstance(part, Reasoning)), None)


class Setup(Struct, frozen=True, omit_defaults=True):
    """What a chat's replies are written with."""

    system: str = ""
    model: str | None = None
    sampling: Sampling = Sampling()


class Chat(Struct, frozen=True):
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])
    title: str = ""
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    setup: Setup = Setup()


class Conversation(Struct, frozen=True):
    """A chat, along the branch that is shown."""

    chat: Chat
    messages: tuple[Message, ...] = ()
    versions: dict[int | None, list[int]] = {}  # from a parent to its children, oldest first
    stored: bool = False

    @property
    def leaf(self) -> int | None:
        return self.messages[-1].id if self.messages else None

    def set_up(self, **changes: object) -> "Conversation":
        setup = structs.replace(self.chat.setup, **changes)
        return structs.replace(self, chat=structs.replace(self.chat, setup=setup))

    def spoken(self) -> list[Message]:
        """The messages that the model is shown. Earlier reasoning is left out."""
        return [message for message in self.messages if message.text]

    def prompt(self, draft: str | None = None) -> Prompt:
        turns = [Turn(message.role, message.text) for message in self.spoken()]
        if system := self.chat.setup.system:
            turns.insert(0, Turn("system", system))
        if draft is not None:
            turns.append(Turn("user", draft))
        if not self.stored:
            return Prompt(tuple(turns))
        return Prompt(tuple(turns), self.chat.id, self.chat.created)


def first_title(text: str) -> str:
    line = " ".join(text.lstrip()[: 4 * TITLE_LENGTH].partition("\n")[0].split())
    return line if len(line) <= TITLE_LENGTH else f"{line[: TITLE_LENGTH - 1].rstrip()}…"


def check_size(text: str) -> None:
    if len(text) > MOST_MESSAGE_BYTES or len(text.encode()) > MOST_MESSAGE_BYTES:
        raise TooLong("A message can be 2 MB at most. Shorten it, or send it in parts.")
