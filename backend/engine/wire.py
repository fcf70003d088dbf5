"""The envelopes around requests, and how they are framed on a pipe."""

from collections.abc import Iterator
from typing import IO

import msgspec

from backend.engine import contract, errands
from backend.engine.contract import Event, Tagged
from backend.errors import ParlourError, TooLong, explain

AnyRequest = (
    contract.Load
    | contract.Generate
    | contract.Prepare
    | contract.Forget
    | contract.Embed
    | contract.Survey
    | contract.Transcribe
    | errands.DetectSpeech
    | errands.DecodeAudio
    | errands.Pull
    | errands.Probe
    | errands.Convert
    | errands.Extract
    | errands.ConnectTools
    | errands.CallTool
    | errands.Import
    | errands.Export
    | errands.Discover
    | errands.SearchHub
    | errands.Describe
    | errands.KeepToken
)
Result = (
    contract.Done
    | contract.Machine
    | contract.Loaded
    | contract.Finished
    | contract.Vectors
    | contract.Transcript
    | errands.Finding
    | errands.Samples
    | errands.Packed
    | errands.ToolList
    | errands.ToolOutput
    | errands.Imported
    | errands.Discovered
    | errands.Repository
    | errands.Repositories
    | errands.Obtained
    | errands.SpeechChances
)


class Start(Tagged, frozen=True):
    id: int
    request: AnyRequest


class Cancel(Tagged, frozen=True):
    id: int


class Hold(Tagged, frozen=True):
    """Pauses the worker where it stands, so that another may have the cores."""

    on: bool


class Close(Tagged, frozen=True):
    pass


class Failure(Tagged, frozen=True):
    message: str
    too_long: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(explain(error), isinstance(error, TooLong))

    def error(self) -> ParlourError:
        return (TooLong if self.too_long else ParlourError)(self.message)


class Happened(Tagged, frozen=True):
    id: int
    event: Event


class Ended(Tagged, frozen=True):
    id: int
    outcome: Result | Failure | None  # None: cancelled
    trace: str = ""


Order = Start | Cancel | Hold | Close
Report = Happened | Ended


def frame(message: Order | Report) -> bytes:
    body = msgspec.msgpack.encode(message)
    return len(body).to_bytes(4, "little") + body


def read_frames(pipe: IO[bytes]) -> Iterator[bytes]:
    while len(header := pipe.read(4)) == 4:
        size = int.from_bytes(header, "little")
        if len(body := pipe.read(size)) < size:
            return
        yield body
