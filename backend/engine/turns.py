"""Who computes. Two ggml thread pools on the same cores slow each other many times over."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Protocol


class Priority(IntEnum):
    SPEECH = 0
    REPLY = 1
    RECORDING = 2  # a whole audio file
    READING_AHEAD = 3
    INDEXING = 4


class Holdable(Protocol):
    def hold(self, on: bool) -> None: ...


class Turns:
    """Holds every worker that has only less urgent work than some other worker."""

    def __init__(self) -> None:
        self._claims: dict[Holdable, list[Priority]] = {}

    @contextmanager
    def claim(self, worker: Holdable, priority: Priority) -> Iterator[None]:
        self._claims.setdefault(worker, []).append(priority)
        self._settle()
        try:
            yield
        finally:
            self._claims[worker].remove(priority)
            self._settle()

    def _settle(self) -> None:
        urgency = {worker: min(claims) for worker, claims in self._claims.items() if claims}
        for worker in self._claims:
            worker.hold(worker in urgency and urgency[worker] > min(urgency.values()))
