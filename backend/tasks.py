"""Background work: each task is kept, its failure is shown, and all are awaited at exit."""

import asyncio
import logging
import traceback
from collections.abc import Coroutine
from typing import Any, TypeVar

from psygnal import Signal

from backend.errors import ParlourError, explain

log = logging.getLogger(__name__)
T = TypeVar("T")


def log_bug(error: BaseException) -> None:
    """Logs a bug's frames. An exception's own text may quote the chat, so that is left out."""
    if not isinstance(error, ParlourError):
        log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


class Tasks:
    failed = Signal(str)

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.get_event_loop().create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finish)
        return task

    async def close(self) -> None:
        while self._running:
            await asyncio.sleep(0)  # one that never began could not clean up
            for task in self._running:
                task.cancel()
            if self._running:
                await asyncio.wait(self._running)

    def _finish(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_bug(error)
            self.failed.emit(explain(error))
