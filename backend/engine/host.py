"""The queue for one kind of model. A change of model waits in it like any request."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from backend.engine.budget import MemoryBudget
from backend.engine.contract import Finished, Forget, Generate, Load, Token
from backend.engine.registry import engine_named
from backend.engine.slot import ModelSlot, Status
from backend.errors import ParlourError
from backend.workers.messages import Event, OnEvent, R, Request, ignore
from backend.workers.priorities import Priorities, Priority
from backend.workers.worker import Worker

log = logging.getLogger(__name__)


class GaveWay(ParlourError):
    """Work that nobody had asked for yet met a request that somebody is waiting for."""


@dataclass(eq=False)
class Caller:
    load: Load | None
    priority: Priority
    run: Callable[[], Awaitable[Any]]
    gives_way: bool = False  # the next request for the same model need not wait for it
    restartable: bool = False
    work: asyncio.Future[Any] | None = None  # None while it waits
    outcome: asyncio.Future[Any] = field(default_factory=asyncio.Future)

    @property
    def optional(self) -> bool:
        return self.priority == Priority.READING_AHEAD

    def lets_in(self, other: "Caller") -> bool:
        if self.load is None or self.load != other.load:
            return False
        return self.gives_way or engine_named(self.load.engine).concurrent


class ModelHost:
    def __init__(
        self,
        load_marks: Path,
        priorities: Priorities,
        budget: MemoryBudget,
        idle_seconds: Callable[[], float],
    ) -> None:
        self.slot = ModelSlot(load_marks, budget, self)
        self.changed = self.slot.changed
        self._priorities = priorities
        self._budget = budget
        self._idle_seconds = idle_seconds
        self._callers: list[Caller] = []  # in the order in which they came
        self._series: list[asyncio.Event] = []
        self._idle_timer: asyncio.TimerHandle | None = None
        self._idle_unloading: asyncio.Task[None] | None = None

    @property
    def status(self) -> Status:
        return self.slot.status

    @property
    def worker(self) -> Worker | None:
        return self.slot.worker

    @property
    def busy(self) -> bool:
        return any(not caller.optional for caller in self._callers)

    def is_ready(self, load: Load) -> bool:
        return load == self.slot.wanted and self.status.phase == "ready"

    def failed_with(self, load: Load) -> bool:
        return load == self.slot.wanted and self.status.phase == "failed"

    def holds(self, path: str) -> bool:
        return self.slot.wanted is not None and self.slot.wanted.path == path

    async def call(
        self,
        load: Load,
        request: Request[R],
        on_event: OnEvent = ignore,
        priority: Priority = Priority.REPLY,
    ) -> R:
        """Runs a request when its turn comes.

        Speech and the user's reply pause lesser work, which later goes on where it was. Reading
        ahead never waits, and never makes anyone wait: it raises GaveWay instead.
        """
        engine, asked_at = engine_named(load.engine), time.perf_counter()
        written: list[int] = []

        def pass_on(event: Event) -> None:
            if isinstance(event, Token) and event.id is None:
                caller.restartable = False  # its last text is out, and would come twice
            elif isinstance(event, Token) and event.id is not None:
                written.append(event.id)
            if not caller.outcome.done():
                on_event(event)

        async def run() -> R:
            worker = await self.slot.worker_with(load)
            loaded = self.status.loaded
            uses_cores = engine.local and not (loaded and loaded.share_on_gpu == 1)
            rest = structs.replace(request, written=tuple(written)) if written else request
            began = time.perf_counter()
            with self._priorities.claim(self.slot, priority) if uses_cores else nullcontext():
                result = await worker.call(rest, pass_on)
            if priority < Priority.READING_AHEAD:
                log_request(request, result, priority, began - asked_at, began)
            return result

        restartable = engine.resumes or not isinstance(request, Generate)
        caller = Caller(load, priority, run, request.gives_way, restartable)
        result: R = await self._queue(caller)
        return result

    async def load(self, load: Load, priority: Priority = Priority.REPLY) -> Worker:
        run = partial(self.slot.worker_with, load)
        worker: Worker = await self._queue(Caller(load, priority, run, True, True))
        return worker

    async def preload(self, load: Load) -> None:
        """Loads a model ahead of need, unless the host is busy. A failure shows in the status."""
        with suppress(ParlourError):
            await self.load(load, Priority.READING_AHEAD)

    @contextmanager
    def series(self) -> Iterator[None]:
        """Marks several calls as one piece of work, so that no unloading comes between them."""
        self._series.append(ended := asyncio.Event())
        try:
            yield
        finally:
            self._series.remove(ended)
            ended.set()

    async def unload(self) -> None:
        """Frees the model's memory, once the work that came earlier is done."""
        for ended in list(self._series):
            await ended.wait()
        await self._queue(Caller(None, Priority.BACKGROUND, self.slot.empty))

    def forget(self, chat: str) -> None:
        """Has the engine drop a chat's cache. Not awaited, since it waits behind any reply."""
        load, worker = self.slot.wanted, self.worker
        if load and worker and self.is_ready(load) and engine_named(load.engine).reads_ahead:
            worker.post(Forget(chat))

    async def close(self) -> None:
        """Ends everything at once, for quitting."""
        callers, self._callers = self._callers, []
        for caller in callers:
            caller.outcome.cancel()
            if caller.work:
                caller.work.cancel()
        await self.slot.empty()
        if self._idle_timer:
            self._idle_timer.cancel()

    async def _queue(self, caller: Caller) -> Any:
        self._callers.append(caller)
        try:
            self._advance()
            return await caller.outcome
        finally:
            if caller.work:
                caller.work.cancel()
            if caller in self._callers:
                self._callers.remove(caller)
            self._budget.note_use(self)
            self._advance()
            self._restart_idle_timer()

    def _advance(self) -> None:
        """Starts whoever is next, or asks those in the way to pause."""
        present = [caller for caller in self._callers if not caller.outcome.done()]
        # Among the lesser kinds of work the oldest goes first, so that none starves.
        present.sort(key=lambda caller: min(caller.priority, Priority.BACKGROUND))
        blocked = False
        for caller in (each for each in present if each.work is None):
            in_the_way = [each for each in present if each.work and not each.lets_in(caller)]
            if not (blocked or in_the_way):
                caller.work = asyncio.ensure_future(caller.run())
                caller.work.add_done_callback(partial(self._after_work, caller))
            elif caller.optional:
                caller.outcome.set_exception(GaveWay("The model is busy."))
            else:
                blocked = True
                for other in in_the_way:
                    outranked = caller.priority <= Priority.REPLY < other.priority
                    if other.work and (other.optional or (outranked and other.restartable)):
                        other.work.cancel()

    def _after_work(self, caller: Caller, work: asyncio.Future[Any]) -> None:
        error = None if work.cancelled() else work.exception()
        if caller.outcome.done():
            return
        if work.cancelled() and caller.optional:
            caller.outcome.set_exception(GaveWay("The model is needed for something else."))
        elif work.cancelled():
            caller.work = None
        elif error:
            caller.outcome.set_exception(error)
        else:
            caller.outcome.set_result(work.result())
        self._advance()

    def _restart_idle_timer(self) -> None:
        def unload() -> None:
            if not self._callers:
                self._idle_unloading = asyncio.create_task(self.unload())

        if self._idle_timer:
            self._idle_timer.cancel()
        if self.slot.wanted and (seconds := self._idle_seconds()):
            self._idle_timer = asyncio.get_running_loop().call_later(seconds, unload)


def log_request(
    request: Request[Any], result: object, priority: Priority, waited: float, began: float
) -> None:
    figures = (result.reason, result.usage, result.timings) if isinstance(result, Finished) else ""
    name, took = type(request).__name__, time.perf_counter() - began
    log.info("%s (%s) waited %.2f s and took %.2f s %s", name, priority.name, waited, took, figures)
