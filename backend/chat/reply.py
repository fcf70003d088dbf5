"""A reply while it is being written."""

import asyncio
import time
from collections.abc import Awaitable
from typing import Literal, NamedTuple

from msgspec import structs
from psygnal import Signal

from backend.conversation.messages import (
    Conversation,
    Coverage,
    Ending,
    Message,
    Part,
    Reasoning,
    Text,
)
from backend.engine.contract import Call, Finished, Fit, Timings, Token, Usage
from backend.errors import TooLong, explain
from backend.store import chats
from backend.store.database import Database
from backend.tasks import log_bug
from backend.workers.messages import Event, Progress

SAVE_SECONDS = 0.7  # with the write itself, a crash loses under a second

Verdict = Literal["once", "always", "no"]


class Approval(NamedTuple):
    call: Call
    verdict: asyncio.Future[Verdict]


class ReadingProgress(Event, frozen=True):
    """How far the reading of a whole document has come."""

    stage: str
    share: float
    seconds_left: float | None = None
    quicker_seconds: float | None = None  # what a quicker reading would take, if one is offered

    @property
    def line(self) -> str:
        if self.seconds_left is None:
            return f"{self.stage}…"
        return f"{self.stage} · {rough_time(self.seconds_left)} left"


def rough_time(seconds: float) -> str:
    if seconds < 50:
        return "under a minute"
    if seconds < 5400:
        return f"about {seconds / 60:.0f} min"
    return f"about {seconds / 3600:,.0f} hours"


class Reply:
    happened = Signal(object)  # each Event once it has been taken in, or None for another change

    def __init__(self, conversation: Conversation, database: Database, asked_at: float) -> None:
        self.conversation = conversation
        self.fit: Fit | None = None
        self.reading: Progress | None = None
        self.progress: ReadingProgress | None = None
        self.quick = False  # the user is content with parts spread over the document
        self.approval: Approval | None = None
        self.ended = asyncio.Event()
        self.hurried = asyncio.Event()  # the user wants the answer without more thinking
        self.refusal: TooLong | None = None
        self.withdrawn_from: Conversation | None = None  # set if the question was taken back
        self._database = database
        self._stub = conversation.messages[-1]
        self._parts = list(self._stub.parts)
        self._details = structs.replace(self._stub.details, ending="interrupted", problem="")
        self._asked_at = self._first_at = self._last_at = asked_at
        self._count = 0
        self._stop = asyncio.Event()

    @property
    def message(self) -> Message:
        return structs.replace(self._stub, parts=tuple(self._parts), details=self._details)

    @property
    def thinking(self) -> bool:
        return bool(self._parts) and isinstance(self._parts[-1], Reasoning)

    @property
    def is_reading_through(self) -> bool:
        """Says whether a document's parts are being read, rather than an answer from notes."""
        return self.progress is not None and (self._details.scope == "parts" or not self._parts)

    def stop(self) -> None:
        self._stop.set()

    def read_quickly(self) -> None:
        self.quick = True
        self.happened.emit(None)

    def cover(self, coverage: Coverage | None) -> None:
        self._details = structs.replace(self._details, coverage=coverage)

    def warn(self, notice: str) -> None:
        notices = tuple(dict.fromkeys((*self._details.notices, notice)))
        self._details = structs.replace(self._details, notices=notices)

    def add(self, part: Part) -> None:
        self._parts.append(part)
        self.happened.emit(None)

    async def ask_approval(self, call: Call) -> Verdict:
        self.approval = Approval(call, asyncio.get_running_loop().create_future())
        self.happened.emit(None)
        try:
            return await self.approval.verdict
        finally:
            self.approval = None
            self.happened.emit(None)

    async def run(self, work: Awaitable[Finished]) -> None:
        """Stores the reply as it grows, and however it ends."""
        writing = asyncio.ensure_future(work)
        stopping = asyncio.ensure_future(self._stop.wait())
        try:
            saved = self.message
            while not (writing.done() or stopping.done()):
                if saved != (saved := self.message):
                    await self._database.write(chats.save_message, saved)
                await asyncio.wait(
                    [writing, stopping], timeout=SAVE_SECONDS, return_when="FIRST_COMPLETED"
                )
            if writing.done() and not writing.cancelled():
                self._finish(writing.result())
            else:
                self._end("stopped")
        except Exception as error:
            log_bug(error)
            self.refusal = error if isinstance(error, TooLong) else None
            self._end("failed", explain(error))
        finally:
            writing.cancel()
            stopping.cancel()
            await asyncio.wait([writing])  # no token may arrive after the last save
            await self._database.write(chats.save_message, self.message)

    def take(self, event: Event) -> None:
        match event:
            case Fit():
                self.fit = event
                self._details = structs.replace(self._details, notices=event.notices)
            case Progress():
                self.reading = event
            case ReadingProgress():
                self.progress, self.reading = event, None
            case Token():
                self._take_token(event)
        self.happened.emit(event)

    def _take_token(self, token: Token) -> None:
        now = time.perf_counter()
        if not self._count:
            self._first_at = self._last_at = now
        parts = self._parts
        if token.reasoning:
            if not self.thinking:
                parts.append(Reasoning(""))
            so_far = parts[-1]
            assert isinstance(so_far, Reasoning)
            parts[-1] = Reasoning(
                so_far.text + token.reasoning, so_far.seconds + now - self._last_at
            )
        if token.text:
            if parts and isinstance(last := parts[-1], Text):
                parts[-1] = Text(last.text + token.text)
            else:
                parts.append(Text(token.text))
        self._count += token.id is not None
        self._last_at = now

    def _finish(self, finished: Finished) -> None:
        # The wait that counts runs from Send, so it includes loading and queueing.
        timings = Timings(self._first_at - self._asked_at, finished.timings.tokens_per_s)
        usage = structs.replace(finished.usage, completion_tokens=self._count)
        self._details = structs.replace(
            self._details, ending=finished.reason, usage=usage, timings=timings
        )

    def _end(self, ending: Ending, problem: str = "") -> None:
        speed = max(0, self._count - 1) / (self._last_at - self._first_at or 1)
        self._details = structs.replace(
            self._details,
            ending=ending,
            problem=problem,
            usage=Usage(self.fit.tokens if self.fit else 0, 0, self._count),
            timings=Timings(self._first_at - self._asked_at, speed),
        )
