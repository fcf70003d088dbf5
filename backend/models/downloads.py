"""The queue of downloads. It is kept on disk, so it goes on after a quit or a crash."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from psygnal import Signal

from backend.errors import ParlourError, explain
from backend.models.library import LocalModel
from backend.models.manager import ModelManager
from backend.profile import write_file
from backend.tasks import Tasks, log_bug
from backend.workers.messages import Event, OnEvent, Progress

SPEED_SAMPLES = 50


class Saved(msgspec.Struct):
    title: str
    sources: tuple[str, ...]
    paused: bool


@dataclass(eq=False)
class Download:
    title: str
    sources: tuple[str, ...]
    paused: bool = False
    problem: str = ""
    progress: Progress | None = None
    task: asyncio.Task[None] | None = None
    samples: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=SPEED_SAMPLES))

    @property
    def bytes_per_s(self) -> float:
        if len(self.samples) < 2:
            return 0.0
        (began, first), (now, last) = self.samples[0], self.samples[-1]
        return max(0.0, last - first) / (now - began or 1)


class Downloads:
    changed = Signal()
    progressed = Signal(Download)
    failed = Signal(Download)
    finished = Signal(Download, LocalModel)

    def __init__(self, path: Path, manager: ModelManager, tasks: Tasks) -> None:
        self.queue: list[Download] = []
        self._path = path
        self._manager = manager
        self._tasks = tasks
        self._turn = asyncio.Lock()
        self._saving = asyncio.Lock()

    def find(self, sources: tuple[str, ...]) -> Download | None:
        return next((each for each in self.queue if each.sources == sources), None)

    async def restore(self) -> None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            data = await asyncio.to_thread(self._path.read_bytes)
            for saved in msgspec.json.decode(data, type=list[Saved]):
                self.queue.append(Download(saved.title, saved.sources, paused=True))
                if not saved.paused:
                    self.start(saved.title, saved.sources)
        self.changed.emit()

    def start(self, title: str, sources: tuple[str, ...]) -> Download:
        """Starts a download, or resumes or retries it."""
        if (download := self.find(sources)) is None:
            self.queue.append(download := Download(title, sources))
        if download.task is None or download.task.done():
            download.paused, download.problem = False, ""
            download.samples.clear()
            download.task = self._tasks.start(self._run(download))
            self.changed.emit()
        return download

    async def pause(self, download: Download) -> None:
        if download.task:
            download.task.cancel()
            await asyncio.wait([download.task])
        download.paused = True
        await self._announce()

    async def cancel(self, download: Download) -> None:
        await self.pause(download)
        if download in self.queue:
            self.queue.remove(download)
        for source in download.sources:
            await self._manager.discard_partial(source)
        await self._announce()

    async def _run(self, download: Download) -> None:
        def note(event: Event) -> None:
            if isinstance(event, Progress):
                download.progress = event
                download.samples.append((time.monotonic(), event.done))
                self.progressed.emit(download)

        try:
            await self._announce()
            async with self._turn:
                note(Progress("Connecting", 0, 1))
                model = await self._pull(download, note)
        except Exception as error:
            log_bug(error)
            download.problem, download.paused = explain(error), True
            self.failed.emit(download)
        else:
            self.queue.remove(download)
            self.finished.emit(download, model)
        await self._announce()

    async def _pull(self, download: Download, note: OnEvent) -> LocalModel:
        for source in download.sources[:-1]:
            try:
                return await self._manager.pull(source, note)
            except ParlourError:
                if download.progress and download.progress.done:
                    raise  # it was served, and can be resumed
        return await self._manager.pull(download.sources[-1], note)

    async def _announce(self) -> None:
        self.changed.emit()
        async with self._saving:
            saved = [Saved(each.title, each.sources, each.paused) for each in self.queue]
            await asyncio.to_thread(write_file, self._path, msgspec.json.encode(saved))
