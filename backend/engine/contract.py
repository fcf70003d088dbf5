"""What an engine is asked, and what it answers."""

from typing import Literal

from msgspec import Struct

from backend.engine.facts import Facts, Kind
from backend.engine.sampling import Sampling
from backend.engine.tuning import Tuning
from backend.workers.messages import Done, Event, Request

Role = Literal["system", "user", "assistant", "tool"]
Thinking = Literal["off", "low", "medium", "high"]
FinishReason = Literal["stop", "length", "context", "tool_calls"]
SAMPLE_RATE = 16_000  # all audio is mono float32 at this rate

Alternatives = tuple[tuple[int, float], ...]  # likeliest tokens, with log-probabilities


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


# Events


class Fit(Event, frozen=True):
    """How a prompt sits in the context. Sent before any of it is read."""

    tokens: int
    context: int
    forgotten: int = 0  # the oldest exchanges that are left out, each begun by a user's turn
    notices: tuple[str, ...] = ()


class Token(Event, frozen=True):
    """Text may trail its token: half a character or a possible stop string is held back."""

    id: int | None  # None carries the text still held at the end
    text: str = ""
    reasoning: str = ""
    logprob: float | None = None
    alternatives: Alternatives = ()
    spellings: tuple[bytes, ...] = ()  # with a log-probability: this token's, then theirs


# Results


class Loaded(Struct, frozen=True):
    name: str
    kind: Kind
    context: int
    template: str
    device: str  # "CPU", or a GPU's name
    share_on_gpu: float = 0.0  # of the weights
    notice: str = ""  # why it runs with less than was first tried
    plan: str = ""  # for the log


class Usage(Struct, frozen=True):
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0


class Timings(Struct, frozen=True):
    first_token_s: float = 0.0
    tokens_per_s: float = 0.0


class Finished(Struct, frozen=True):
    reason: FinishReason
    usage: Usage
    timings: Timings
    calls: tuple[Call, ...] = ()


class Vectors(Struct, frozen=True):
    rows: list[list[float]]
    tokens: int = 0


class TokenCount(Struct, frozen=True):
    tokens: int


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


class Machine(Struct, frozen=True):
    gpus: tuple[Device, ...] = ()
    speeds: dict[str, Speed] = {}
    features: str = ""
    was_busy: bool = False  # with other programs, so the speeds are too low


class Segment(Struct, frozen=True):
    start: float
    end: float
    text: str


class Transcript(Struct, frozen=True):
    segments: tuple[Segment, ...]
    language: str
    duration: float

    @property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments).strip()


# Requests


class Load(Request[Loaded], frozen=True):
    engine: str  # its name in the registry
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

    gives_way = True
    prompt: Prompt
    most: int | None = None  # with more tokens than this still to read, nothing is read


class Forget(Request[Done], frozen=True):
    """Drops a chat's cache and its snapshots."""

    runs_at_close = True
    chat: str


class Embed(Request[Vectors], frozen=True):
    texts: tuple[str, ...]
    cut: bool = False  # a text that is too long is cut short, not refused


class CountTokens(Request[TokenCount], frozen=True):
    """Counts texts with a model file's own tokenizer. It needs no Load, and reads no weights."""

    path: str
    texts: tuple[str, ...]


class Survey(Request[Machine], frozen=True):
    measure: bool


class Transcribe(Request[Transcript], frozen=True):
    samples: bytes
    language: str | None = None  # None detects it
    translate: bool = False
    context: str = ""  # what came before, and words to expect
    mode: Literal["recording", "phrase", "provisional"] = "recording"
