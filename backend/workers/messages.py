"""The kinds of value that cross between processes. Each worker declares its own requests."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

from msgspec import Struct

R = TypeVar("R")


class Request(Struct, Generic[R], frozen=True):
    """Work whose result is an R. It ends exactly once: with that, cancelled, or failed."""

    gives_way: ClassVar[bool] = False  # it ends early by itself when another request arrives
    runs_at_close: ClassVar[bool] = False  # it is carried out even if the worker is closing


class Event(Struct, frozen=True):
    """News of a request that is still running."""


class Progress(Event, frozen=True):
    stage: str
    done: float
    total: float
    in_bytes: bool = False


class Done(Struct, frozen=True):
    """The result of a request that has nothing to report."""


class Finding(Struct, frozen=True):
    text: str


class Probe(Request[Finding], frozen=True):
    """Asks a worker for its line in the doctor's report."""


OnEvent = Callable[[Event], None]


def ignore(_: object) -> None:
    pass
