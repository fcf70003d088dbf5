"""The worker that holds one loaded model, and is replaced to load another."""

import asyncio
import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from psygnal import Signal

from backend.engine.budget import Holder, MemoryBudget
from backend.engine.contract import Load, Loaded
from backend.engine.registry import engine_named
from backend.errors import WorkerDied, explain
from backend.workers.messages import Event, Progress
from backend.workers.worker import Worker

log = logging.getLogger(__name__)


class Status(NamedTuple):
    phase: Literal["empty", "loading", "ready", "failed"]
    progress: float = 0.0
    loaded: Loaded | None = None
    problem: str = ""


class ModelSlot:
    changed = Signal(Status)

    def __init__(self, load_marks: Path, budget: MemoryBudget, holder: Holder) -> None:
        self.status = Status("empty")
        self.worker: Worker | None = None
        self.wanted: Load | None = None
        self._load_marks = load_marks
        self._budget = budget
        self._holder = holder
        self._loading: asyncio.Task[Worker] | None = None
        self._held = False

    async def worker_with(self, load: Load) -> Worker:
        """Loads the model unless it is there. The loading outlasts a cancelled caller."""
        if not (self._loading and load == self.wanted and self.status.phase != "failed"):
            self.wanted = load
            self._set(Status("loading"))
            self._loading = asyncio.create_task(self._replace(load, self._loading))
            # Whoever waits gets the failure; with nobody waiting, the status shows it.
            self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._loading)

    async def crashed_before(self, load: Load) -> bool:
        return await asyncio.to_thread(self._mark(load).exists)

    def hold(self, on: bool) -> None:
        if self.worker and on != self._held:
            self.worker.hold(on)
        self._held = on

    async def empty(self) -> None:
        loading, self._loading, self.wanted = self._loading, None, None
        self._set(Status("empty"))
        await self._end_worker(loading)

    async def _end_worker(self, loading: asyncio.Task[Worker] | None) -> None:
        unfinished = loading is not None and loading.cancel()
        if loading and unfinished:
            await asyncio.wait([loading])
        if worker := self.worker:
            await worker.close(at_once=unfinished)
        if self.worker is worker:
            self.worker = None
            self._budget.release(self._holder)

    async def _replace(self, load: Load, before: asyncio.Task[Worker] | None) -> Worker:
        await self._end_worker(before)
        began, facts = time.perf_counter(), load.facts
        try:
            engine = engine_named(load.engine)
            if engine.local:
                await self._budget.reserve(self._holder, load)
            log.info("Loading %s %s on %s", facts.architecture, facts.quant, load.engine)
            worker = self.worker = Worker(engine.program, self._fail)
            worker.hold(self._held)
            loaded = await self._load(worker, load)
        except Exception as error:
            if self.worker:
                await self.worker.close(at_once=True)
            self._fail(explain(error))
            raise
        took = time.perf_counter() - began
        log.info("Loaded in %.2f s on %s. %s %s", took, loaded.device, loaded.plan, loaded.notice)
        self._budget.note_offloaded(self._holder, loaded.share_on_gpu)
        self._set(Status("ready", loaded=loaded))
        return worker

    async def _load(self, worker: Worker, load: Load) -> Loaded:
        # The mark outlasts a crash, also one that takes the whole computer down.
        mark, crashed = self._mark(load), False
        try:
            await asyncio.to_thread(self._leave, mark)
            return await worker.call(load, self._show_progress)
        except WorkerDied:
            crashed = True
            raise
        finally:
            if not crashed:
                await asyncio.to_thread(mark.unlink, missing_ok=True)

    def _mark(self, load: Load) -> Path:
        return self._load_marks / hashlib.sha256(load.path.encode()).hexdigest()[:16]

    @staticmethod
    def _leave(mark: Path) -> None:
        with suppress(OSError):  # a full disk is no reason not to load
            mark.parent.mkdir(exist_ok=True)
            mark.touch()

    def _show_progress(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._set(Status("loading", event.done / event.total))

    def _fail(self, problem: str) -> None:
        log.warning("The model failed: %s", problem)
        self._budget.release(self._holder)
        self._set(Status("failed", problem=problem))

    def _set(self, status: Status) -> None:
        self.status = status
        self.changed.emit(status)
