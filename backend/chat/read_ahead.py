"""Keeps the model's cache level with the chat that is open, draft included."""

import asyncio
from collections.abc import Callable

import psutil
from psygnal import Signal

from backend.engine.contract import Fit, Load, Prepare, Prompt
from backend.engine.host import ModelHost
from backend.engine.registry import engine_named
from backend.errors import ParlourError, TooLong
from backend.tasks import Tasks
from backend.workers.messages import Event
from backend.workers.priorities import Priority

# Keystrokes are gathered for this long: a batch of a few tokens costs about as much as one.
GATHER_SECONDS = 0.3
BATTERY_TOKENS = 128


def on_battery() -> bool:
    battery = psutil.sensors_battery()
    return battery is not None and battery.power_plugged is False


class ReadAhead:
    measured = Signal(Prompt, object)  # with its Fit, or TooLong

    def __init__(self, host: ModelHost, tasks: Tasks, is_busy: Callable[[], bool]) -> None:
        self._is_busy = is_busy
        self._host = host
        self._tasks = tasks
        self._next: tuple[Load, Prompt, bool] | None = None
        self._pacing: asyncio.Task[None] | None = None

    def want(self, load: Load, prompt: Prompt, *, browsing: bool = False) -> None:
        if not engine_named(load.engine).reads_ahead:
            return
        self._next = (load, prompt, browsing)
        if self._pacing is None or self._pacing.done():
            self._pacing = self._tasks.start(self._pace())

    def drop(self) -> None:
        self._next = None

    async def _pace(self) -> None:
        while wanted := self._next:
            if self._is_busy():
                return
            load, prompt, browsing = wanted
            loading = self._tasks.start(self._host.preload(load))
            most = BATTERY_TOKENS if browsing and await asyncio.to_thread(on_battery) else None
            await loading
            if self._next and self._host.failed_with(self._next[0]):
                self._next = None
            elif self._next is wanted:
                self._next = None
                self._tasks.start(self._prepare(load, Prepare(prompt, most)))
                await asyncio.sleep(GATHER_SECONDS)

    async def _prepare(self, load: Load, request: Prepare) -> None:
        """Reads a prompt. A newer draft never cancels it: the worker knows what is still of use."""

        def pass_on(event: Event) -> None:
            if isinstance(event, Fit):
                self.measured.emit(request.prompt, event)

        try:
            if self._host.is_ready(load):
                await self._host.call(load, request, pass_on, Priority.READING_AHEAD)
        except TooLong as refusal:
            self.measured.emit(request.prompt, refusal)
        except ParlourError:
            pass  # Send will meet the same failure, and has a place to show it
