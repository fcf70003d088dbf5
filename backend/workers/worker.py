"""A supervised worker process, seen from asyncio. Threads do all the waiting on its pipes."""

import asyncio
import itertools
import logging
import os
import queue
import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import psutil

from backend.errors import WorkerDied
from backend.workers.children import end_children
from backend.workers.messages import OnEvent, R, Request, ignore
from backend.workers.wire import (
    Cancel,
    Close,
    Failure,
    Happened,
    Hold,
    Order,
    Packed,
    Report,
    Start,
    frame,
    read_frames,
)

log = logging.getLogger(__name__)

REPORTS: msgspec.msgpack.Decoder[Report] = msgspec.msgpack.Decoder(Report)
PATIENCE_SECONDS = 20  # to acknowledge a cancel or a close; after that the worker counts as hung
STRIKES = 9
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # numpy's pool would spin against ggml's
    # By default an OpenMP thread spins for milliseconds while it waits for the others. Once any
    # other program takes a core, that can slow a model fifty times over.
    "GOMP_SPINCOUNT": "3000",
}
WORKER_FLAG = "--worker"
PRIVACY = {"HF_HUB_DISABLE_TELEMETRY": "1"}


def worker_command() -> list[str]:
    if getattr(sys, "frozen", False):  # a bundle has no interpreter, only its own program
        return [str(Path(sys.executable).with_stem("parlour")), WORKER_FLAG]
    # -E and -P: nothing may be imported from PYTHONPATH, or from where the user stands.
    return [sys.executable, "-E", "-P", "-c", "import parlour_launcher as p; p.main()", WORKER_FLAG]


class Program(NamedTuple):
    """What a worker runs, and how."""

    handler: str  # as "module:Class"
    environment: Mapping[str, str] = {}
    last_words: Mapping[str, str] = {}  # signs in a dying worker's output, with their meanings


def explain_death(program: Program, status: int, last_words: str) -> str:
    for sign, explanation in program.last_words.items():
        if sign in last_words:
            return explanation
    if any(sign in last_words for sign in ("bad_alloc", "failed to allocate", "out of memory")):
        return "The engine ran out of memory. Close other apps or pick a smaller model."
    if missing := re.search(r"ImportError: (\S+): cannot open shared object", last_words):
        return f"This needs the system library {missing[1]}. Install it, then try again."
    if status == -9:
        return "The engine was shut down, perhaps for lack of memory. Try again to restart it."
    if status in (-4, 0xC000001D):  # an illegal instruction, on Unix and on Windows
        return "This processor lacks instructions that this engine needs, such as AVX2."
    return f"The engine stopped unexpectedly (status {status}). Try again to restart it."


class Worker:
    def __init__(self, program: Program, on_death: Callable[[str], None] = ignore) -> None:
        self._program = program
        self.pid: int | None = None
        self._loop = asyncio.get_running_loop()
        self._on_death = on_death
        self._ids = itertools.count()
        self._calls: dict[int, tuple[asyncio.Future[Any], OnEvent]] = {}
        self._unacknowledged: dict[int, asyncio.TimerHandle] = {}
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._process: subprocess.Popen[bytes] | None = None
        self._closing = False
        self._gone: asyncio.Future[str] = self._loop.create_future()
        threading.Thread(target=self._supervise, daemon=True).start()

    @property
    def _name(self) -> str:
        return f"{self._program.handler.partition(':')[2]} ({self.pid})"

    @property
    def alive(self) -> bool:
        return not (self._closing or self._gone.done())

    async def call(self, request: Request[R], on_event: OnEvent = ignore) -> R:
        """Runs a request. Cancelling the caller cancels it, and drops its late events."""
        if self._gone.done():
            raise WorkerDied(self._gone.result())
        call_id = next(self._ids)
        self._send(Start(call_id, Packed.of(request)))
        result: asyncio.Future[R] = self._loop.create_future()
        self._calls[call_id] = (result, on_event)
        try:
            return await result
        finally:
            if self._calls.pop(call_id, None):
                self._send(Cancel(call_id))
                self._watch(call_id, -1.0, STRIKES)

    def post(self, request: Request[Any]) -> None:
        """Sends a request whose outcome is of no interest."""
        self._send(Start(next(self._ids), Packed.of(request)))

    def hold(self, on: bool) -> None:
        self._send(Hold(on))

    def kill(self) -> None:
        if self._process and self._process.poll() is None:
            end_children(self._process.pid)
            self._process.kill()
        self._outbox.put(None)  # closes its input, which also ends one that is still starting

    async def close(self, *, at_once: bool = False) -> None:
        self._closing = True
        self._send(Close())
        deadline = self._loop.call_later(0 if at_once else PATIENCE_SECONDS, self.kill)
        await asyncio.shield(self._gone)
        deadline.cancel()

    async def aclose(self) -> None:
        await self.close(at_once=True)

    def _watch(self, call_id: int, worked: float, strikes: int) -> None:
        """Ends a worker that ignores a cancel, unless it is computing: some steps take minutes."""
        now = worked
        with suppress(psutil.Error):
            now = sum(psutil.Process(self.pid).cpu_times()[:2]) if self.pid else 0.0
        if not strikes or (strikes < STRIKES and now < worked + PATIENCE_SECONDS / 4):
            log.warning("%s ignores a cancel, and is killed", self._name)
            self.kill()
        else:
            timer = self._loop.call_later(PATIENCE_SECONDS, self._watch, call_id, now, strikes - 1)
            self._unacknowledged[call_id] = timer

    def _send(self, order: Order) -> None:
        self._outbox.put(frame(order))

    def _receive(self, report: Report) -> None:
        if isinstance(report, Happened):
            if (call := self._calls.get(report.id)) and not call[0].done():
                call[1](report.event.unpack())
            return
        if timer := self._unacknowledged.pop(report.id, None):
            timer.cancel()
        if report.trace:
            log.error("%s failed:\n%s", self._name, report.trace)
        if not (call := self._calls.pop(report.id, None)) or call[0].done():
            return
        if report.outcome is None:
            call[0].cancel()
        elif isinstance(outcome := report.outcome.unpack(), Failure):
            # Only the kind: the message may name a file, or quote a tool.
            log.info("%s refused a request (%s)", self._name, type(outcome.error()).__name__)
            call[0].set_exception(outcome.error())
        else:
            call[0].set_result(outcome)

    def _after_exit(self, status: int, last_words: str) -> None:
        reason = explain_death(self._program, status, last_words)
        self._gone.set_result(reason)
        for timer in self._unacknowledged.values():
            timer.cancel()
        while self._calls:
            result, _ = self._calls.popitem()[1]
            if self._closing:
                result.cancel()
            elif not result.done():
                result.set_exception(WorkerDied(reason))
        if not self._closing:
            log.error("%s died with status %s:\n%s", self._name, status, last_words)
            self._on_death(reason)
        else:
            log.info("%s ended", self._name)

    # The rest runs on threads.

    def _supervise(self) -> None:
        try:
            status, last_words = self._run()
        except OSError as error:
            status, last_words = 1, str(error)
        self._post(self._after_exit, status, last_words)

    def _run(self) -> tuple[int, str]:
        process = self._process = subprocess.Popen(
            [*worker_command(), self._program.handler],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**ENVIRONMENT, **self._program.environment, **os.environ, **PRIVACY},
            process_group=None if sys.platform == "win32" else 0,  # Ctrl+C is the parent's
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.pid = process.pid
        log.info("%s started", self._name)
        assert process.stdin and process.stdout and process.stderr
        last_lines: deque[bytes] = deque(maxlen=30)
        helpers = [
            threading.Thread(target=self._feed, args=(process.stdin,), daemon=True),
            threading.Thread(target=last_lines.extend, args=(process.stderr,), daemon=True),
        ]
        for helper in helpers:
            helper.start()
        try:
            for body in read_frames(process.stdout):
                self._post(self._receive, REPORTS.decode(body))
        except msgspec.DecodeError as error:
            last_lines.append(f"An unreadable report: {error}".encode())
        finally:
            self._outbox.put(None)  # the worker exits when its input closes
            for helper in helpers:
                helper.join()
            process.stdout.close()
            process.stderr.close()
        return process.wait(), b"".join(last_lines).decode(errors="replace")

    def _feed(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:  # a dead worker is reported by the reading side
            while data := self._outbox.get():
                pipe.write(data)
                pipe.flush()

    def _post(self, callback: Callable[..., None], *args: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *args)


async def call_once(program: Program, request: Request[R], on_event: OnEvent = ignore) -> R:
    """Runs one request in a worker of its own."""
    async with aclosing(Worker(program)) as worker:
        return await worker.call(request, on_event)
