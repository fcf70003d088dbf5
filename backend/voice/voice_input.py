"""Dictation and hands-free mode as a state machine, for any microphone and any place for text."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Literal, Protocol

from psygnal import Signal

from backend.errors import explain
from backend.tasks import Tasks, log_bug
from backend.voice.dictation import Dictation
from backend.voice.phrases import BYTES_PER_SECOND
from backend.voice.speech import Speech

HELD_SECONDS = 0.5  # a press that lasts longer is hold-to-talk
ECHO_SECONDS = 0.5  # for the room and the sound card to fall silent

Phase = Literal["idle", "opening", "listening", "finishing", "answering"]
OnSamples = Callable[[bytes, float], None]  # with their level
# Given where samples and a loss are reported, it returns what closes the microphone. None means
# that dictation cannot begin, and that the user has been told why.
OpenMicrophone = Callable[[OnSamples, Callable[[str], None]], Awaitable[Callable[[], None] | None]]


class TextSink(Protocol):
    """The place where one dictation's words go."""

    def show(self, settled: str, provisional: str = "") -> None:
        """Replaces the words shown so far."""

    def withdraw(self, words: str) -> None:
        """Takes the words out, in such a way that undoing brings `words` back."""

    def is_intact(self) -> bool:
        """Says whether the words last written are in their place."""


class Take:
    """One dictation, whose audio is kept until all of it is text."""

    def __init__(self, speech: Speech, sink: TextSink) -> None:
        self.dictation = Dictation(speech)
        self.sink = sink
        self.text = ""
        self.problem = ""
        self.discarded = False
        self.ended = asyncio.Event()
        self.dictation.changed.connect(self._show)

    async def transcribe(self) -> None:
        try:
            self.text = await self.dictation.run()
        except Exception as error:
            log_bug(error)
            self.problem = explain(error)
        finally:
            self.ended.set()
        if self.discarded and not self.sink.is_intact():
            self.sink.withdraw(self.text)
        else:
            self.sink.show(self.text)

    def _show(self, settled: str, provisional: str) -> None:
        self.text = settled + provisional
        if not self.discarded:
            self.sink.show(settled, provisional)


class VoiceInput:
    changed = Signal()
    heard = Signal(float)  # the level of each block
    discarded = Signal(Take)
    microphone_lost = Signal(str)

    def __init__(
        self,
        speech: Speech,
        tasks: Tasks,
        open_microphone: OpenMicrophone,
        new_sink: Callable[[], TextSink],
        answer: Callable[[], Awaitable[None]],
    ) -> None:
        """Begins idle. `answer` sends what was said, and returns once the reply has been read."""
        self.phase: Phase = "idle"
        self.hands_free = False
        self.seconds = 0.0
        self._speech = speech
        self._tasks = tasks
        self._open_microphone = open_microphone
        self._new_sink = new_sink
        self._answer = answer
        self._task: asyncio.Task[None] | None = None
        self._takes: list[Take] = []  # those whose text has not all landed
        self._current: Take | None = None
        self._stop = asyncio.Event()
        self._pressed_at = 0.0

    @property
    def failed(self) -> list[Take]:
        return [take for take in self._takes if take.problem]

    def toggle(self, *, hands_free: bool = False) -> None:
        if self.phase == "idle":
            self.hands_free = hands_free
            self._stop.clear()
            self._enter("opening")
            self._task = self._tasks.start(self._converse())
            self._task.add_done_callback(self._after_conversing)
        else:
            self.hands_free = False
            self._stop.set()
            self.changed.emit()

    def press(self) -> None:
        self._pressed_at = time.monotonic() if self.phase == "idle" else 0.0
        self.toggle()

    def release(self) -> None:
        if self._pressed_at and time.monotonic() > self._pressed_at + HELD_SECONDS:
            self._stop.set()
        self._pressed_at = 0.0

    def cancel(self) -> None:
        if self._current:
            self.discard(self._current)
        if self._task:
            self._task.cancel()

    def discard(self, take: Take) -> None:
        """Takes a dictation's words out. It is still transcribed, so that Undo has all of it."""
        if take in self._takes:
            self._takes.remove(take)
            take.discarded = True
            if take.sink.is_intact():
                take.sink.withdraw(take.text)
            self.discarded.emit(take)
            self.changed.emit()

    def restore(self, take: Take) -> None:
        """Brings back a discarded dictation, and tries a failed one again."""
        take.discarded = False
        if not take.sink.is_intact():
            take.sink = self._new_sink()
        take.sink.show(take.text)
        if take not in self._takes and (take.problem or not take.ended.is_set()):
            self._takes.append(take)
        if take.problem:
            self._transcribe(take)
        self.changed.emit()

    async def finish(self) -> bool:
        """Stops listening, and waits for the text. Returns False if that failed."""
        pending = [take for take in self._takes if not take.ended.is_set()]
        if self.phase in ("opening", "listening"):
            self._stop.set()
        for take in pending:
            await take.ended.wait()
        return not any(take.problem for take in pending)

    def _transcribe(self, take: Take) -> None:
        def ended(_: object) -> None:
            if take in self._takes and not take.problem:
                self._takes.remove(take)
            if take is self._current:
                self._stop.set()
            self.changed.emit()

        take.problem = ""
        take.ended.clear()
        self._tasks.start(take.transcribe()).add_done_callback(ended)

    async def _converse(self) -> None:
        """Dictates once, or turn by turn. The microphone is closed while a reply is read."""
        while await self._dictate() and self.hands_free:
            self._enter("answering")
            await self._answer()
            await asyncio.sleep(ECHO_SECONDS)
            if not self.hands_free:
                return
            self._stop.clear()
            self._enter("opening")

    async def _dictate(self) -> bool:
        """Listens until it is told to stop. Returns whether all went well."""
        take, self.seconds = Take(self._speech, self._new_sink()), 0.0

        def hear(samples: bytes, level: float) -> None:
            take.dictation.feed(samples)
            self.seconds += len(samples) / BYTES_PER_SECOND
            self.heard.emit(level)

        def lose(problem: str) -> None:
            self.hands_free = False
            self._stop.set()
            self.microphone_lost.emit(problem)

        def fall_silent() -> None:
            if self.hands_free and take is self._current:
                self._stop.set()

        if (close_microphone := await self._open_microphone(hear, lose)) is None:
            return False
        take.dictation.fell_silent.connect(fall_silent)
        self._current = take
        self._takes.append(take)
        self._transcribe(take)
        try:
            self._enter("listening")
            await self._stop.wait()
        finally:
            close_microphone()
            take.dictation.stop()
        self._enter("finishing")
        await take.ended.wait()
        self._current = None
        return not take.problem

    def _after_conversing(self, _: object) -> None:
        self._task = self._current = None
        self.hands_free = False
        self._enter("idle")

    def _enter(self, phase: Phase) -> None:
        self.phase = phase
        self.changed.emit()
