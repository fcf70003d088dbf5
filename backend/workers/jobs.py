"""Inside a worker: the queue of requests, and what its handler sees of the one that it runs."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from backend.errors import ParlourError
from backend.workers.messages import Event, Request
from backend.workers.wire import Cancel, Close, Ended, Happened, Hold, Order, Packed, Report, Start


class Cancelled(Exception):
    pass


class Job:
    def __init__(self, start: Start, queue: "JobQueue") -> None:
        self.id = start.id
        self.request: Request[Any] = start.request.unpack()
        self.cancelled = False
        self._queue = queue

    def emit(self, event: Event) -> None:
        self._queue.report(Happened(self.id, Packed.of(event)))

    def should_stop(self) -> bool:
        """Says whether the job is cancelled. Blocks for as long as the worker is on hold."""
        if self._queue.held:
            with self._queue.changed:
                self._queue.changed.wait_for(lambda: self.cancelled or not self._queue.held)
        return self.cancelled

    def check(self) -> None:
        if self.should_stop():
            raise Cancelled

    def gives_way_to(self) -> Request[Any] | None:
        """Gives the newest request that waits behind this one, if this one gives way."""
        if self.request.gives_way:
            with suppress(IndexError):  # the other thread may be removing it
                return self._queue.waiting[-1].request
        return None


class JobQueue:
    """Filled by the pipe's thread, emptied by the handler's."""

    def __init__(self, report: Callable[[Report], None]) -> None:
        self.report = report
        self.changed = threading.Condition()
        self.waiting: deque[Job] = deque()
        self.held = False
        self.closing = False
        self._running: Job | None = None

    def obey(self, order: Order) -> None:
        with self.changed:
            match order:
                case Start():
                    self.waiting.append(Job(order, self))
                case Hold():
                    self.held = order.on
                case Cancel():
                    self._cancel(lambda job: job.id == order.id)
                case Close():
                    self.closing = True
                    self._cancel(lambda job: not job.request.runs_at_close)
            self.changed.notify_all()

    def _cancel(self, is_meant: Callable[[Job], bool]) -> None:
        if self._running and is_meant(self._running):
            self._running.cancelled = True
        for job in list(filter(is_meant, self.waiting)):
            self.waiting.remove(job)
            self.report(Ended(job.id, None))

    def take(self, patience: float | None) -> Job | None:
        with self.changed:
            self.changed.wait_for(lambda: self.waiting or self.closing, patience)
            self._running = self.waiting.popleft() if self.waiting else None
            return self._running


class Handler:
    """What a worker runs. Every method is called on the worker's main thread."""

    def handle(self, job: Job) -> Struct:
        raise ParlourError(f"This engine cannot {type(job.request).__name__.lower()}.")

    def rest(self) -> None:
        """Tidies up when requests have dried up, and before the worker exits."""
