"""The envelopes around requests, and how they are framed on a pipe."""

import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

from msgspec import Raw, Struct, msgpack

from backend.errors import ParlourError, TooLong, explain


@cache
def decoder_for(kind: str) -> msgpack.Decoder[Any]:
    return msgpack.Decoder(pkgutil.resolve_name(kind))


class Packed(Struct, frozen=True, array_like=True):
    """A value with the name of its class, so that the wire needs no list of them."""

    kind: str
    data: Raw

    @classmethod
    def of(cls, value: Struct) -> "Packed":
        return cls(f"{type(value).__module__}:{type(value).__name__}", Raw(msgpack.encode(value)))

    def unpack(self) -> Any:
        return decoder_for(self.kind).decode(self.data)


class Failure(Struct, frozen=True):
    message: str
    too_long: bool = False

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(explain(error), isinstance(error, TooLong))

    def error(self) -> ParlourError:
        return (TooLong if self.too_long else ParlourError)(self.message)


class Start(Struct, frozen=True, tag=True):
    id: int
    request: Packed


class Cancel(Struct, frozen=True, tag=True):
    id: int


class Hold(Struct, frozen=True, tag=True):
    """Pauses the worker where it stands, so that another may have the cores."""

    on: bool


class Close(Struct, frozen=True, tag=True):
    pass


class Happened(Struct, frozen=True, tag=True):
    id: int
    event: Packed


class Ended(Struct, frozen=True, tag=True):
    id: int
    outcome: Packed | None  # the result or a Failure; None if it was cancelled
    trace: str = ""


Order = Start | Cancel | Hold | Close
Report = Happened | Ended


def frame(message: Order | Report) -> bytes:
    body = msgpack.encode(message)
    return len(body).to_bytes(4, "little") + body


def read_frames(pipe: IO[bytes]) -> Iterator[bytes]:
    while len(header := pipe.read(4)) == 4:
        size = int.from_bytes(header, "little")
        if len(body := pipe.read(size)) < size:
            return
        yield body
