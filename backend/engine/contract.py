"""Everything that crosses between Parlour and its workers."""

from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from backend.engine.sampling import Sampling, Stop
from backend.models.facts import Facts, Kind

Role = Literal["system", "user", "assistant", "tool"]
Thinking = Literal["off", "low", "medium", "high"]
FinishReason = Literal["stop", "length", "context", "tool_calls"]
SAMPLE_RATE = 16_000  # all audio is mono float32 at this rate

Alternatives = tuple[tuple[int, float], ...]  # likeliest tokens, with log-probabilities
R = TypeVar("R")


class Tool(Struct, frozen=True):
    name: str
    description: str
    parameters: str  # a JSON schema


class Call(Struct, frozen=True):
    """A model's call of a tool."""

    id: str
    name: str
    arguments: str  # a JSON object, or what the model wrote if there is a problem
    problem: str = ""


class Turn(Struct, frozen=True):
    role: Role
    text: str
    pictures: tuple[bytes, ...] = ()  # PNG or JPEG, shown before the text
    calls: tuple[Call, ...] = ()
    answers: str = ""  # in a tool's turn, the id of the call
    reasoning: str = ""


class Prompt(Struct, frozen=True):
    """Turns that end with the user's or a tool's, or raw text to complete."""

    content: tuple[Turn, ...] | str
    chat: str | None = None  # names the snapshot; without it nothing reaches the disk
    started: float | None = None  # the date that templates print, fixed so that caches last
    thinking: Thinking | None = None  # None leaves it to the template
    tools: tuple[Tool, ...] = ()
    begun: Turn | None = None  # a reply to go on with, its reasoning taken as finished
    whole: bool = False  # if it does not fit it is refused, rather than losing its oldest turns


class Tagged(Struct, frozen=True, tag=True):
    pass


# Events


class Progress(Tagged, frozen=True):
    stage: str
    done: float
    total: float


class Fit(Tagged, frozen=True):
    """How a prompt sits in the context. Sent before any of it is read."""

    tokens: int
    context: int
    forgotten: int = 0  # the oldest exchanges that are left out, each begun by a user's turn
    notices: tuple[str, ...] = ()


class Token(Tagged, frozen=True):
    """Text may trail its token: half a character or a possible stop string is held back."""

    id: int | None  # None carries the text still held at the end
    text: str = ""
    reasoning: str = ""
    logprob: float | None = None
    alternatives: Alternatives = ()
    spellings: tuple[bytes, ...] = ()  # with a log-probability: this token's, then theirs


# Results


class Done(Tagged, frozen=True):
    pass


class Loaded(Tagged, frozen=True):
    name: str
    kind: Kind
    context: int
    template: str
    device: str  # "CPU", or a GPU's name
    share_on_gpu: float = 0.0  # of the weights
    notice: str = ""  # why it runs with less than was first tried


class Usage(Struct, frozen=True):
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0


class Timings(Struct, frozen=True):
    first_token_s: float = 0.0
    tokens_per_s: float = 0.0


class Finished(Tagged, frozen=True):
    reason: FinishReason
    usage: Usage
    timings: Timings
    calls: tuple[Call, ...] = ()


class Vectors(Tagged, frozen=True):
    rows: list[list[float]]
    tokens: int = 0


class Device(Struct, frozen=True):
    name: str
    free: int
    total: int
    shared: bool  # it has no memory of its own


class Speed(Struct, frozen=True):
    """Seconds to write one token: fetching bytes, computing with weights, and starting layers."""

    per_byte: float
    per_layer: float
    per_weight: float = 0.0

    def seconds(self, read: float, layers: float, weights_per_byte: float) -> float:
        return read * (self.per_byte + weights_per_byte * self.per_weight) + layers * self.per_layer


class Machine(Tagged, frozen=True):
    gpus: tuple[Device, ...] = ()
    speeds: dict[str, Speed] = {}
    features: str = ""


class Segment(Struct, frozen=True):
    start: float
    end: float
    text: str


class Transcript(Tagged, frozen=True):
    segments: tuple[Segment, ...]
    language: str
    duration: float

    @property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments).strip()


class Obtained(Tagged, frozen=True):
    path: str


class FoundModel(Struct, frozen=True):
    app: str
    name: str
    path: str
    facts: Facts
    problem: str = ""


class Discovered(Tagged, frozen=True):
    models: list[FoundModel]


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
    variants: list[Variant] = []
    problem: str = ""


class Repositories(Tagged, frozen=True):
    found: list[Repository]


class Samples(Tagged, frozen=True):
    samples: bytes  # empty at the end
    duration: float


class Packed(Tagged, frozen=True):
    """MessagePack, for values that belong to the layers above this one."""

    data: bytes


class ToolList(Tagged, frozen=True):
    tools: list[Tool]


class ToolOutput(Tagged, frozen=True):
    text: str
    failed: bool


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


class Finding(Tagged, frozen=True):
    text: str


class SpeechChances(Tagged, frozen=True):
    frames: list[float]


# Requests


class Request(Tagged, Generic[R], frozen=True):
    """R is the result. A request ends exactly once: with that, cancelled, or failed."""


class Tuning(Struct, frozen=True, omit_defaults=True):
    """One model's overrides. None is automatic."""

    device: (
        Annotated[
            str,
            Meta(title="Device", description="CPU, or a GPU's name.", extra={"choices": "devices"}),
        ]
        | None
    ) = None
    gpu_layers: (
        Annotated[
            int,
            Meta(title="GPU layers", description="How many layers the GPU holds.", ge=0, le=1024),
        ]
        | None
    ) = None
    context: (
        Annotated[
            int,
            Meta(
                title="Context length",
                description="Tokens that the model can keep in mind.",
                ge=256,
                le=2**24,
            ),
        ]
        | None
    ) = None
    threads: (
        Annotated[
            int,
            Meta(
                title="Threads",
                description="Automatic is one for each physical core.",
                ge=1,
                le=256,
            ),
        ]
        | None
    ) = None
    cache_type: (
        Annotated[
            Literal["f16", "q8_0", "q4_0"],
            Meta(
                title="Cache type",
                description="Smaller saves memory, and is less exact.",
            ),
        ]
        | None
    ) = None
    template: (
        Annotated[
            str,
            Meta(
                title="Chat template",
                description="Jinja, in place of the model's own.",
                extra={"choices": "lines"},
            ),
        ]
        | None
    ) = None
    stop: Stop | None = None


class Load(Request[Loaded], frozen=True):
    path: str
    facts: Facts = Facts("chat", "", 0)
    tuning: Tuning = Tuning()
    snapshots: str | None = None
    projector: str | None = None


class Generate(Request[Finished], frozen=True):
    prompt: Prompt
    sampling: Sampling = Sampling()
    logprobs: int | None = None  # alternatives for each token; None skips the sum over all tokens
    schema: str | None = None  # a JSON schema that the answer must follow
    must_call: bool = False  # the answer is a call of one of the prompt's tools
    written: tuple[int, ...] = ()  # tokens already delivered, when a request goes on after a pause


class Prepare(Request[Done], frozen=True):
    """Reads a prompt ahead of need, and ends early when any other request arrives."""

    prompt: Prompt
    most: int | None = None  # with more tokens than this still to read, nothing is read


class Forget(Request[Done], frozen=True):
    chat: str


class Embed(Request[Vectors], frozen=True):
    texts: tuple[str, ...]
    cut: bool = False  # a text that is too long is cut short, not refused


class Survey(Request[Machine], frozen=True):
    measure: bool


class Transcribe(Request[Transcript], frozen=True):
    samples: bytes
    language: str | None = None  # None detects it
    translate: bool = False
    context: str = ""  # what came before, and words to expect
    mode: Literal["recording", "phrase", "provisional"] = "recording"


class DetectSpeech(Request[SpeechChances], frozen=True):
    samples: bytes
    restart: bool = False


class DecodeAudio(Request[Samples], frozen=True):
    path: str


class Extract(Request[Packed], frozen=True):
    """Of one of a path, a picture and a text."""

    name: str
    document: str  # its id, should it prove too large to go in whole
    room: int  # tokens
    path: str = ""
    picture: bytes = b""
    text: str = ""


class ConnectTools(Request[ToolList], frozen=True):
    command: str
    args: list[str]
    env: dict[str, str] | None
    cwd: str | None


class CallTool(Request[ToolOutput], frozen=True):
    name: str
    arguments: str


class Probe(Request[Finding], frozen=True):
    """What a worker has to say for the doctor's report."""


class Import(Request[Imported], frozen=True):
    database: str
    path: str


class Export(Request[Done], frozen=True):
    database: str
    path: str
    chat: str | None
    style: Literal["md", "html", "json"]


class Pull(Request[Obtained], frozen=True):
    repo: str
    quant: str | None
    folder: str


class Convert(Request[Obtained], frozen=True):
    source: str
    quant: str | None
    folder: str


class Discover(Request[Discovered], frozen=True):
    folder: str | None


class SearchHub(Request[Repositories], frozen=True):
    text: str


class Describe(Request[Repository], frozen=True):
    repo: str


class KeepToken(Request[Done], frozen=True):
    token: str  # empty removes it


AnyRequest = (
    Load
    | Generate
    | Prepare
    | Forget
    | Embed
    | Survey
    | Transcribe
    | DetectSpeech
    | DecodeAudio
    | Pull
    | Probe
    | Convert
    | Extract
    | ConnectTools
    | CallTool
    | Import
    | Export
    | Discover
    | SearchHub
    | Describe
    | KeepToken
)
Event = Progress | Fit | Token
Result = (
    Done
    | Finding
    | Samples
    | Packed
    | ToolList
    | ToolOutput
    | Imported
    | Discovered
    | Repository
    | Repositories
    | Machine
    | Loaded
    | Finished
    | Vectors
    | Transcript
    | Obtained
    | SpeechChances
)
