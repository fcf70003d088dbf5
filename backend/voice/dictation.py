"""One dictation: samples go in as they are heard, and the text is ready when the speaker stops."""

import asyncio
import time
from typing import Literal

from psygnal import Signal

from backend.engine.contract import Load, Transcribe
from backend.voice.phrases import (
    BREATH,
    FRAME_BYTES,
    OVERLAP_WORDS,
    Phrases,
    Span,
    frames,
    join,
    words_of,
)
from backend.voice.speech import Speech

FIRST_GLIMPSE = frames(0.9)
ENOUGH_TO_DETECT = frames(2.5)
SAID_EVERYTHING = frames(1.3)
# Rest after a provisional pass, in its own lengths. A pass cannot be interrupted, so the rarer
# they are, the less often the final one must wait; and the chat model reads ahead meanwhile.
REST = 2.0


class Dictation:
    changed = Signal(str, str)  # the settled text, then the provisional text that follows it
    fell_silent = Signal()  # for long enough that the speaker has probably finished

    def __init__(self, speech: Speech) -> None:
        self._speech = speech
        self._language: str | None = None
        self._phrases = Phrases()
        self._audio = bytearray()  # kept until its text is settled, and no longer
        self._audio_start = 0
        self._text = ""
        self._settled = 0  # how many closed phrases `_text` covers
        self._early: tuple[Span, str] | None = None  # a final pass made at the first silence
        self._next_glimpse = 0.0
        self._stopped = self._heard_all = False
        self._news = asyncio.Event()  # for the listening task
        self._work = asyncio.Event()  # for the writing task
        self._pass: tuple[Span, bool, asyncio.Task[str]] | None = None

    def feed(self, samples: bytes) -> None:
        self._audio += samples
        self._news.set()

    def stop(self) -> None:
        self._audio += bytes(-len(self._audio) % FRAME_BYTES)
        self._stopped = True
        self._news.set()

    async def run(self) -> str:
        """Transcribes until `stop`. After a failure it may be run again, with no audio lost."""
        self._language = self._speech.settings.current.language  # it may be what failed
        load = await self._speech.load_request()
        parts = (self._speech.host.preload(load), self._listen(), self._write(load))
        tasks = [asyncio.create_task(part) for part in parts]
        try:
            await asyncio.gather(*tasks[1:])
        finally:
            for task in tasks:
                task.cancel()
        return self._text.strip()

    def _samples(self, start: int, end: int | None = None) -> bytes:
        first = (start - self._audio_start) * FRAME_BYTES
        size = (len(self._audio) - first) // FRAME_BYTES if end is None else end - start
        return bytes(self._audio[first : first + size * FRAME_BYTES])

    async def _listen(self) -> None:
        phrases = self._phrases
        while not self._heard_all:
            self._news.clear()
            if samples := self._samples(phrases.now):
                silence_before = phrases.silence
                phrases.hear(await self._speech.detect(samples, restart=not phrases.now))
                if phrases.closed and silence_before < SAID_EVERYTHING <= phrases.silence:
                    self.fell_silent.emit()
            elif self._stopped:
                phrases.close()
                self._heard_all = True
            else:
                await self._news.wait()
                continue
            self._drop_stale_pass()
            self._work.set()

    def _final_span(self) -> Span | None:
        """Gives the span that is due a final pass: a closed phrase, or one that may have ended."""
        phrases = self._phrases
        if self._settled < len(phrases.closed):
            return phrases.closed[self._settled]
        return phrases.open if phrases.silence >= BREATH else None

    def _drop_stale_pass(self) -> None:
        if self._pass:
            span, final, task = self._pass
            due = self._final_span()
            if (due != span) if final else (due is not None or self._heard_all):
                task.cancel()

    async def _write(self, load: Load) -> None:
        phrases = self._phrases
        while not (self._heard_all and self._settled == len(phrases.closed)):
            self._work.clear()
            due, speaking = self._final_span(), phrases.open
            if due and not (self._early and self._early[0] == due):
                if (text := await self._transcribe(load, due, "phrase")) is not None:
                    self._early = (due, text)
                    self._show(due, text)
            elif due and self._early and self._settled < len(phrases.closed):
                self._text = join(self._text, self._early[1], overlaps=due.overlaps)
                self._settled += 1
                self.changed.emit(self._text.strip(), "")
            elif speaking and self._wants_glimpse(speaking):
                began = time.monotonic()
                if text := await self._transcribe(load, speaking, "provisional"):
                    self._show(speaking, text)
                self._next_glimpse = time.monotonic() + min(
                    3, max(0.3, REST * (time.monotonic() - began))
                )
            else:
                if self._settled == len(phrases.closed):
                    del self._audio[: (phrases.needed_from - self._audio_start) * FRAME_BYTES]
                    self._audio_start = phrases.needed_from
                await self._work.wait()

    def _wants_glimpse(self, span: Span) -> bool:
        ready = self._speech.host.status.phase == "ready" and time.monotonic() >= self._next_glimpse
        return ready and not self._phrases.silence and span.end - span.start >= FIRST_GLIMPSE

    def _show(self, span: Span, text: str) -> None:
        whole, settled = join(self._text, text, overlaps=span.overlaps).strip(), self._text.strip()
        while not whole.startswith(settled):
            settled = "".join(words_of(settled)[:-1])
        self.changed.emit(settled, whole[len(settled) :])

    async def _transcribe(
        self, load: Load, span: Span, mode: Literal["phrase", "provisional"]
    ) -> str | None:
        """Transcribes a span. Returns None if more speech overtook it."""
        speech = self._speech
        # Whisper skips speech that its context already has the words for.
        earlier = (
            "".join(words_of(self._text[-400:])[:-OVERLAP_WORDS]) if span.overlaps else self._text
        )
        decisive = mode == "phrase" or span.end - span.start >= ENOUGH_TO_DETECT
        language = self._language or (None if decisive else speech.last_language)
        request = Transcribe(
            self._samples(span.start, span.end),
            language,
            speech.settings.current.translate,
            speech.context(earlier),
            mode,
        )

        async def run() -> str:
            transcript = await speech.transcribe(load, request)
            speech.last_language = transcript.language
            if decisive:
                self._language = transcript.language
            return "".join(segment.text for segment in transcript.segments)

        self._pass = (span, mode == "phrase", task := asyncio.create_task(run()))
        try:
            await asyncio.wait([task])
        finally:
            self._pass = None
            task.cancel()
        return None if task.cancelled() else task.result()
