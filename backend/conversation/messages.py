"""Chats and their messages. A message has a parent, so edits and regenerations are branches."""

import time
import uuid
from typing import Literal, TypeVar

from msgspec import Struct, field, structs

from backend.engine.contract import Call, FinishReason, Thinking, Timings, Usage
from backend.engine.sampling import Sampling
from backend.errors import TooLong

MOST_MESSAGE_BYTES = 2_000_000
TITLE_LENGTH = 60

# A reply is stored as "interrupted" until it ends, so a crash leaves it marked.
Ending = FinishReason | Literal["stopped", "failed", "interrupted"]
ENDINGS_EXPLAINED: dict[Ending | None, str] = {
    "length": "The reply reached its length limit.",
    "context": "The reply filled the model's context, so it ends here.",
    "tool_calls": "The model kept calling tools, so it was stopped.",
    "stopped": "Stopped.",
    "interrupted": "This reply was cut off.",
}


def new_id() -> str:
    return uuid.uuid4().hex[:16]


class Text(Struct, frozen=True, tag="text"):
    text: str


class Reasoning(Struct, frozen=True, tag="reasoning"):
    text: str
    seconds: float = 0.0


class Picture(Struct, frozen=True, tag="picture"):
    name: str
    data: bytes  # PNG or JPEG


class Passage(Struct, frozen=True, omit_defaults=True):
    file: str
    page: int | None
    text: str
    heading: str = ""  # its section's title, and its table's headings

    @property
    def source(self) -> str:
        return f"{self.file}, page {self.page}" if self.page else self.file


class AttachedText(Struct, frozen=True, tag="attachment"):
    """Either whole, in `pages`, or too large for that and indexed under `document`."""

    name: str
    pages: tuple[Passage, ...] = ()
    document: str | None = None
    notice: str = ""
    path: str = ""  # where the file or folder was

    @property
    def fate(self) -> str:
        return "long, so it is searched or read in parts" if self.document else "read whole"


class Excerpts(Struct, frozen=True, tag="excerpts"):
    """What a search of the indexed documents found for this message."""

    passages: tuple[Passage, ...]


class ToolCall(Struct, frozen=True, tag="tool_call"):
    call: Call


class ToolResult(Struct, frozen=True, tag="tool_result"):
    answers: str
    text: str
    failed: bool = False


Part = Text | Reasoning | Picture | AttachedText | Excerpts | ToolCall | ToolResult
Attachment = Picture | AttachedText
P = TypeVar("P", bound=Part)


# How a long document is read: by a search for passages, through notes on all its parts, or by
# answering for each part in turn.
Scope = Literal["search", "notes", "parts"]


class Bookmark(Struct, frozen=True, omit_defaults=True):
    """Where a reply that is written part by part stands."""

    part_tokens: int  # the size that the parts were cut to
    characters: int = 0  # in all the parts
    done: tuple[int, ...] = ()  # the parts that have their answer
    passage: int = 0  # the first that is still to be answered for
    written: int | None = None  # where in the reply an unfinished answer begins


class Coverage(Struct, frozen=True, omit_defaults=True):
    """How much of a chat's documents a reply drew on."""

    scope: Scope | None = None  # None if they were all short enough to be held whole
    line: str = ""
    share: float = 0.0
    bookmark: Bookmark | None = None


class Details(Struct, frozen=True, omit_defaults=True):
    """How a reply came about."""

    model: str = ""
    ending: Ending | None = None
    problem: str = ""
    notices: tuple[str, ...] = ()
    usage: Usage = Usage()
    timings: Timings = Timings()
    coverage: Coverage | None = None

    @property
    def scope(self) -> Scope | None:
        return self.coverage.scope if self.coverage else None

    @property
    def read_through(self) -> bool:
        """Says whether the reply came from a document's parts, and not from a search."""
        return self.scope in ("notes", "parts")


class Message(Struct, frozen=True):
    role: Literal["user", "assistant"]
    parts: tuple[Part, ...] = ()
    details: Details = Details()
    created: float = field(default_factory=time.time)
    id: int = 0  # given by the store
    parent: int | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def searched_text(self) -> str:
        """Its text, then its attachments' names and whatever of them is held whole."""
        names = [part.name for part in self.parts if isinstance(part, Attachment)]
        pages = [page.text for part in self.every(AttachedText) for page in part.pages]
        return "\n".join((self.text, *names, *pages))

    def every(self, kind: type[P]) -> list[P]:
        return [part for part in self.parts if isinstance(part, kind)]


class Draft(Struct, frozen=True):
    text: str = ""
    attachments: tuple[Attachment, ...] = field(default=(), name="enclosures")  # as stored

    def __bool__(self) -> bool:
        return bool(self.text or self.attachments)

    @property
    def sendable(self) -> bool:
        return bool(self.text.strip() or self.attachments)

    @property
    def documents(self) -> list[str]:
        texts = (each for each in self.attachments if isinstance(each, AttachedText))
        return [each.document for each in texts if each.document]

    def followed_by(self, other: "Draft") -> "Draft":
        text = "\n".join(filter(None, (self.text, other.text)))
        return Draft(text, self.attachments + other.attachments)

    def without(self, sent: "Draft") -> "Draft":
        """Gives what was added after `sent` was taken. Text that was edited since stays whole."""
        text = self.text
        if sent.text and text.startswith(sent.text):
            text = text.removeprefix(sent.text).removeprefix("\n")
        return Draft(text, tuple(each for each in self.attachments if each not in sent.attachments))

    def as_message(self, *found: Excerpts) -> Message:
        return Message("user", (*self.attachments, *found, Text(self.text)))

    @classmethod
    def of(cls, message: Message) -> "Draft":
        return cls(message.text, tuple(p for p in message.parts if isinstance(p, Attachment)))


class Unsent(Struct, frozen=True):
    """The words of one chat that are not in a message yet."""

    draft: Draft = Draft()  # in the composer
    queued: Draft = Draft()  # waiting for a reply to end
    edits: dict[int, str] = {}  # in the edit boxes of these messages

    def gathered(self) -> Draft:
        edits = Draft("\n".join(self.edits.values()))
        return self.queued.followed_by(edits).followed_by(self.draft)


class Setup(Struct, frozen=True, omit_defaults=True):
    """What replies are written with. An assistant is a named one; a chat has its own copy."""

    system: str = ""
    model: str | None = None
    sampling: Sampling = Sampling()
    thinking: Thinking | None = None


class Chat(Struct, frozen=True):
    id: str = field(default_factory=new_id)
    title: str = ""
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    setup: Setup = Setup()
    pinned: bool = False
    folder: str = ""  # the name of its project


class Project(Struct, frozen=True):
    """A folder of chats that share instructions, a model and documents.

    All its files are indexed as one document, which has the project's id.
    """

    name: str
    id: str = field(default_factory=new_id)
    system: str = ""
    model: str | None = None
    paths: tuple[str, ...] = ()  # the files and folders that it follows
    files: int = 0  # how many have been read


class Conversation(Struct, frozen=True):
    """A chat, along the branch that is shown."""

    chat: Chat
    messages: tuple[Message, ...] = ()
    versions: dict[int | None, list[int]] = {}  # from a parent to its children, oldest first
    stored: bool = False
    temporary: bool = False  # it lives in memory alone
    project: Project | None = None

    @property
    def system(self) -> str:
        shared = self.project.system if self.project else ""
        return "\n\n".join(filter(None, (shared, self.chat.setup.system)))

    def documents(self, *then: Message) -> list[str]:
        """Lists the indexed documents that a question in this chat draws on."""
        attached = (part for each in (*self.messages, *then) for part in each.every(AttachedText))
        shared = [self.project.id] if self.project and self.project.files else []
        return shared + [part.document for part in attached if part.document]

    @property
    def leaf(self) -> int | None:
        return self.messages[-1].id if self.messages else None

    def set_up(self, **changes: object) -> "Conversation":
        setup = structs.replace(self.chat.setup, **changes)
        return structs.replace(self, chat=structs.replace(self.chat, setup=setup))

    def with_message(self, message: Message) -> "Conversation":
        messages = tuple(message if each.id == message.id else each for each in self.messages)
        return structs.replace(self, messages=messages)

    def before(self, message: Message) -> "Conversation":
        at = next(at for at, each in enumerate(self.messages) if each.id == message.id)
        return structs.replace(self, messages=self.messages[:at])


def first_title(text: str) -> str:
    line = " ".join(text.lstrip()[: 4 * TITLE_LENGTH].partition("\n")[0].split())
    return line if len(line) <= TITLE_LENGTH else f"{line[: TITLE_LENGTH - 1].rstrip()}…"


def check_size(text: str) -> None:
    if len(text) > MOST_MESSAGE_BYTES or len(text.encode()) > MOST_MESSAGE_BYTES:
        raise TooLong("A message can be 2 MB at most. Shorten it, or attach it as a file.")
