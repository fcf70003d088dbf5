"""Keeps one model loaded in a worker, and starts a new worker when it is needed."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from psygnal import Signal

from backend.engine.contract import Event, Load, Loaded, Progress, R, Request
from backend.engine.turns import Priority, Turns
from backend.engine.worker import OnEvent, Worker, ignore
from backend.errors import WorkerDied, explain

REPEATER = "repeater"
ECHO = "backend.engine.repeater:Repeater"
WHISPER = "backend.engine.whisper:WhisperEngine"
LLAMA = "backend.engine.llama.engine:LlamaEngine"


class Status(NamedTuple):
    phase: Literal["empty", "loading", "ready", "failed"]
    progress: float = 0.0
    loaded: Loaded | None = None
    problem: str = ""


def engine_for(load: Load) -> str:
    if load.path == REPEATER:
        return ECHO
    if load.facts.kind == "speech":
        return WHISPER
    return LLAMA


class ModelHost:
    changed = Signal(Status)

    def __init__(self, load_marks: Path, turns: Turns, idle_seconds: Callable[[], float]) -> None:
        self._turns = turns
        self._idle_seconds = idle_seconds
        self._calls = 0
        self._idle: asyncio.TimerHandle | None = None
        self._unloading: asyncio.Task[None] | None = None
        self.status = Status("empty")
        self.worker: Worker | None = None
        self._load_marks = load_marks
        self._wanted: Load | None = None
        self._loading: asyncio.Task[Worker] | None = None
        self._held = False

    async def call(
        self,
        load: Load,
        request: Request[R],
        on_event: OnEvent = ignore,
        priority: Priority = Priority.REPLY,
    ) -> R:
        self._calls += 1
        try:
            worker = await self.load(load)
            on_gpu = self.status.loaded is not None and self.status.loaded.share_on_gpu == 1
            with nullcontext() if on_gpu else self._turns.claim(self, priority):
                return await worker.call(request, on_event)
        finally:
            self._calls -= 1
            self._restart_idle_clock()

    async def load(self, load: Load) -> Worker:
        return await asyncio.shield(self.start_loading(load))

    def is_ready(self, load: Load) -> bool:
        return load == self._wanted and self.status.phase == "ready"

    def failed_with(self, load: Load) -> bool:
        return load == self._wanted and self.status.phase == "failed"

    def start_loading(self, load: Load) -> asyncio.Task[Worker]:
        """Loading another model cancels the requests of the one before."""
        if not (self._loading and load == self._wanted and self.status.phase != "failed"):
            self._wanted = load
            self._set(Status("loading"))
            self._loading = asyncio.create_task(self._switch(load, self._loading))
            # Whoever waits gets the failure; with nobody waiting, the status shows it.
            self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._loading

    async def crashed_before(self, load: Load) -> bool:
        return await asyncio.to_thread(self._mark(load).exists)

    def holds(self, path: str) -> bool:
        return self._wanted is not None and self._wanted.path == path

    def hold(self, on: bool) -> None:
        if self.worker and on != self._held:
            self.worker.hold(on)
        self._held = on

    async def close(self) -> None:
        loading, self._loading, self._wanted = self._loading, None, None
        self._set(Status("empty"))
        await self._retire(loading)
        if self._idle:
            self._idle.cancel()

    def _restart_idle_clock(self) -> None:
        def unload() -> None:
            if not self._calls:
                self._unloading = asyncio.create_task(self.close())

        if self._idle:
            self._idle.cancel()
        if self._wanted and (seconds := self._idle_seconds()):
            self._idle = asyncio.get_running_loop().call_later(seconds, unload)

    async def _retire(self, loading: asyncio.Task[Worker] | None) -> None:
        unfinished = loading is not None and loading.cancel()
        if loading and unfinished:
            await asyncio.wait([loading])
        if worker := self.worker:
            await worker.close(at_once=unfinished)
            if self.worker is worker:
                self.worker = None

    async def _switch(self, load: Load, before: asyncio.Task[Worker] | None) -> Worker:
        await self._retire(before)
        worker = self.worker = Worker(
            engine_for(load), self._fail, long_spin=load.facts.kind != "speech"
        )
        worker.hold(self._held)
        # The mark outlasts a crash, also one that takes the whole computer down.
        mark = self._mark(load)
        crashed = False
        try:
            await asyncio.to_thread(self._leave, mark)
            loaded = await worker.call(load, self._show_progress)
        except Exception as error:
            crashed = isinstance(error, WorkerDied)
            await worker.close(at_once=True)
            self._fail(explain(error))
            raise
        finally:
            if not crashed:
                await asyncio.to_thread(mark.unlink, missing_ok=True)
        self._set(Status("ready", loaded=loaded))
        self._restart_idle_clock()
        return worker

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
        self._set(Status("failed", problem=problem))

    def _set(self, status: Status) -> None:
        self.status = status
        self.changed.emit(status)
