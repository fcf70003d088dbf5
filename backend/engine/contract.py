"""Everything that crosses between Parlour and its workers."""

from typing import Generic, Literal, TypeVar

from msgspec import Struct

from backend.engine.sampling import Sampling

Kind = Literal["chat", "embedding", "speech"]
Role = Literal["system", "user", "assistant"]
FinishReason = Literal["stop", "length", "context"]
SAMPLE_RATE = 16_000  # all audio is mono float32 at this rate

R = TypeVar("R")


class Turn(Struct, frozen=True):
    role: Role
    text: str


class Prompt(Struct, frozen=True):
    """Turns that end with the user's, or raw text to complete."""

    content: tuple[Turn, ...] | str
    chat: str | None = None  # names the snapshot; without it nothing reaches the disk
    started: float | None = None  # the date that templates print, fixed so that caches last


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
    forgotten: int = 0  # oldest turns left out, the system prompt not counted
    notices: tuple[str, ...] = ()


class Token(Tagged, frozen=True):
    """Text may trail its token: half a character or a possible stop string is held back."""

    id: int | None  # None carries the text still held at the end
    text: str = ""
    reasoning: str = ""
    logprob: float | None = None
    alternatives: tuple[tuple[int, float], ...] = ()


# Results


class Done(Tagged, frozen=True):
    pass


class Loaded(Tagged, frozen=True):
    name: str
    kind: Kind
    context: int
    template: str
    device: str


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


class Vectors(Tagged, frozen=True):
    rows: list[list[float]]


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


class SpeechChances(Tagged, frozen=True):
    frames: list[float]


# Requests


class Request(Tagged, Generic[R], frozen=True):
    """R is the result. A request ends exactly once: with that, cancelled, or failed."""


class Load(Request[Loaded], frozen=True):
    path: str
    kind: Kind = "chat"
    context: int | None = None
    threads: int | None = None
    cache_per_token: int = 0  # bytes, estimated from the header
    snapshots: str | None = None


class Generate(Request[Finished], frozen=True):
    prompt: Prompt
    sampling: Sampling = Sampling()
    logprobs: int | None = None  # alternatives for each token; None skips the sum over all tokens


class Prepare(Request[Done], frozen=True):
    """Reads a prompt ahead of need, and ends early when any other request arrives."""

    prompt: Prompt
    most: int | None = None  # with more tokens than this still to read, nothing is read


class Forget(Request[Done], frozen=True):
    chat: str


class Embed(Request[Vectors], frozen=True):
    texts: tuple[str, ...]


class Transcribe(Request[Transcript], frozen=True):
    samples: bytes
    language: str | None = None  # None detects it
    translate: bool = False
    context: str = ""  # what came before, and words to expect
    mode: Literal["recording", "phrase", "provisional"] = "recording"


class DetectSpeech(Request[SpeechChances], frozen=True):
    samples: bytes
    restart: bool = False


class DecodeAudio(Request[Done], frozen=True):
    path: str
    into: str


class Pull(Request[Obtained], frozen=True):
    repo: str
    quant: str | None
    folder: str


class Convert(Request[Obtained], frozen=True):
    source: str
    quant: str | None
    folder: str


AnyRequest = (
    Load
    | Generate
    | Prepare
    | Forget
    | Embed
    | Transcribe
    | DetectSpeech
    | DecodeAudio
    | Pull
    | Convert
)
Event = Progress | Fit | Token
Result = Done | Loaded | Finished | Vectors | Transcript | Obtained | SpeechChances
