"""What workers do besides running a model: requests, each after its result."""

from typing import Literal

from msgspec import Struct, field

from backend.engine.contract import Done, Request, Tagged, Tool
from backend.models.facts import Facts

# Models


class Obtained(Tagged, frozen=True):
    path: str


class Pull(Request[Obtained], frozen=True):
    repo: str
    quant: str | None
    folder: str


class Convert(Request[Obtained], frozen=True):
    source: str
    quant: str | None
    folder: str


class FoundModel(Struct, frozen=True):
    app: str
    name: str
    path: str
    facts: Facts
    problem: str = ""


class Discovered(Tagged, frozen=True):
    models: list[FoundModel]


class Discover(Request[Discovered], frozen=True):
    folder: str | None


class Variant(Struct, frozen=True):
    label: str  # empty for weights that will be converted
    download_size: int
    facts: Facts | None
    recommended: bool


class Repository(Tagged, frozen=True):
    repo: str
    downloads: int = 0
    gated: bool = False
    card: str = ""
    variants: list[Variant] = field(default_factory=list)
    problem: str = ""


class Repositories(Tagged, frozen=True):
    found: list[Repository]


class SearchHub(Request[Repositories], frozen=True):
    text: str


class Describe(Request[Repository], frozen=True):
    repo: str


class KeepToken(Request[Done], frozen=True):
    token: str  # empty removes it


# Audio


class Samples(Tagged, frozen=True):
    samples: bytes  # empty at the end
    duration: float


class DecodeAudio(Request[Samples], frozen=True):
    path: str


class SpeechChances(Tagged, frozen=True):
    frames: list[float]


class DetectSpeech(Request[SpeechChances], frozen=True):
    samples: bytes
    restart: bool = False


# Documents and history


class Packed(Tagged, frozen=True):
    """MessagePack, for values that belong to the layers above this one."""

    data: bytes


class Extract(Request[Packed], frozen=True):
    """Of one of a path, a picture and a text."""

    name: str
    document: str  # its id, should it prove too large to go in whole
    room: int  # tokens
    path: str = ""
    picture: bytes = b""
    text: str = ""


class Imported(Tagged, frozen=True):
    added: int
    known: int
    skipped: list[str]

    @property
    def summary(self) -> str:
        return (
            f"Imported {self.added:,} chats; {self.known:,} were here already; skipped "
            f"{len(self.skipped):,}."
        )


class Import(Request[Imported], frozen=True):
    database: str
    path: str


class Export(Request[Done], frozen=True):
    database: str
    path: str
    chat: str | None
    style: Literal["md", "html", "json"]


# Tools


class ToolList(Tagged, frozen=True):
    tools: list[Tool]


class ConnectTools(Request[ToolList], frozen=True):
    command: str
    args: list[str]
    env: dict[str, str] | None
    cwd: str | None


class ToolOutput(Tagged, frozen=True):
    text: str
    failed: bool


class CallTool(Request[ToolOutput], frozen=True):
    name: str
    arguments: str


# The doctor


class Finding(Tagged, frozen=True):
    text: str


class Probe(Request[Finding], frozen=True):
    """What a worker has to say for the doctor's report."""
