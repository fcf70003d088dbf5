"""A reply while it is being written."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from msgspec import structs
from psygnal import Signal

from backend.chat.messages import Conversation, Ending, Message, Part, Reasoning, Text
from backend.engine.contract import Event, Finished, Fit, Progress, Timings, Token, Usage
from backend.engine.worker import OnEvent
from backend.errors import TooLong, explain
from backend.store import chats
from backend.store.database import Database
from backend.tasks import log_bug

SAVE_SECONDS = 0.7  # with the write itself, a crash loses under a second


class Reply:
    happened = Signal(object)  # each Event, after it has been taken in

    def __init__(self, conversation: Conversation, database: Database, asked_at: float) -> None:
        self.conversation = conversation
        self.fit: Fit | None = None
        self.reading: Progress | None = None
        self.ended = asyncio.Event()
        self.refusal: TooLong | None = None
        self.withdrawn_from: Conversation | None = None  # set if the question was taken back
        self._database = database
        self._stub = conversation.messages[-1]
        self._details = self._stub.details
        self._text = ""
        self._reasoning = ""
        self._asked_at = asked_at
        self._count = 0
        self._first_at = self._last_at = self._thought_until = asked_at
        self._stop = asyncio.Event()

    @property
    def message(self) -> Message:
        parts: list[Part] = [Text(self._text)] if self._text else []
        if reasoning := self._reasoning.strip():
            parts.insert(0, Reasoning(reasoning, self._thought_until - self._first_at))
        details = self._details
        if details.ending not in ("stop", "length", "context"):
            speed = (self._count - 1) / (self._last_at - self._first_at or 1) if self._count else 0
            details = structs.replace(
                details,
                usage=Usage(self.fit.tokens if self.fit else 0, 0, self._count),
                timings=Timings(self._first_at - self._asked_at, speed),
            )
        return structs.replace(self._stub, parts=tuple(parts), details=details)

    def stop(self) -> None:
        self._stop.set()

    async def write(self, generate: Callable[[OnEvent], Awaitable[Finished]]) -> None:
        """Stores the reply however it ends."""
        writing = asyncio.ensure_future(generate(self._take))
        stopping = asyncio.ensure_future(self._stop.wait())
        try:
            saved = 0
            while not (writing.done() or stopping.done()):
                if saved != (saved := self._count):
                    await self._database.write(chats.save_message, self.message)
                await asyncio.wait(
                    [writing, stopping], timeout=SAVE_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
            if writing.done() and not writing.cancelled():
                self._finish(writing.result())
            else:
                self._end("stopped")
        except TooLong as refusal:
            self.refusal = refusal
            self._end("failed", str(refusal))
        except Exception as error:
            log_bug(error)
            self._end("failed", explain(error))
        finally:
            writing.cancel()
            stopping.cancel()
            await self._database.write(chats.save_message, self.message)

    def _finish(self, finished: Finished) -> None:
        # The wait that counts runs from Send, so it includes loading and queueing.
        timings = Timings(self._first_at - self._asked_at, finished.timings.tokens_per_s)
        self._details = structs.replace(
            self._details, ending=finished.reason, usage=finished.usage, timings=timings
        )

    def _end(self, ending: Ending, problem: str = "") -> None:
        self._details = structs.replace(self._details, ending=ending, problem=problem)

    def _take(self, event: Event) -> None:
        match event:
            case Fit():
                self.fit = event
                self._details = structs.replace(self._details, notices=event.notices)
            case Progress():
                self.reading = event
            case Token():
                self._last_at = time.perf_counter()
                if not self._count:
                    self._first_at = self._last_at
                if not self._text:
                    self._thought_until = self._last_at
                self._count += event.id is not None
                self._text += event.text
                self._reasoning += event.reasoning
        self.happened.emit(event)
