"""Decides which worker computes. Two thread pools on the same cores slow each other many times."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Protocol

SLICE_SECONDS = 0.5


class Priority(IntEnum):
    SPEECH = 0
    REPLY = 1  # the user's own
    BACKGROUND = 2  # a recording, or another program's request
    READING_AHEAD = 3
    INDEXING = 4


class Holdable(Protocol):
    def hold(self, on: bool) -> None: ...


class Priorities:
    """Holds every worker that has only less urgent work than some other worker.

    Background work may never end, so it takes turns with other such work and with indexing.
    """

    def __init__(self) -> None:
        self._claims: dict[Holdable, list[Priority]] = {}  # in the order of their turns
        self._slice: asyncio.TimerHandle | None = None

    @contextmanager
    def claim(self, worker: Holdable, priority: Priority) -> Iterator[None]:
        self._claims.setdefault(worker, []).append(priority)
        self._settle()
        try:
            yield
        finally:
            self._claims[worker].remove(priority)
            self._settle()

    def _with(self, *priorities: Priority) -> list[Holdable]:
        return [worker for worker, claims in self._claims.items() if set(claims) & set(priorities)]

    def _settle(self) -> None:
        claimed = (priority for claims in self._claims.values() for priority in claims)
        most_urgent = min(claimed, default=Priority.INDEXING)
        running = self._with(most_urgent)
        if most_urgent == Priority.BACKGROUND:
            first, *others = self._with(Priority.BACKGROUND, Priority.INDEXING)
            running = [first]
            if others and not self._slice:
                loop = asyncio.get_running_loop()
                self._slice = loop.call_later(SLICE_SECONDS, self._end_slice, first)
        for worker, claims in self._claims.items():
            worker.hold(bool(claims) and worker not in running)

    def _end_slice(self, worker: Holdable) -> None:
        self._slice = None
        self._claims[worker] = self._claims.pop(worker)
        self._settle()
