"""An engine with no weights. It echoes its input, for diagnosis and for tests."""

import re
import time
import zlib

from msgspec import Struct

from backend.engine.contract import (
    SAMPLE_RATE,
    Embed,
    Finished,
    FinishReason,
    Fit,
    Forget,
    Generate,
    Load,
    Loaded,
    Prepare,
    Prompt,
    Segment,
    Timings,
    Token,
    Transcribe,
    Transcript,
    Usage,
    Vectors,
)
from backend.engine.prompting.reply_stream import ReplyStream
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Done

CONTEXT = 1_000_000
DIMENSIONS = 64


def words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def texts(prompt: Prompt) -> list[str]:
    content = prompt.content
    return [content] if isinstance(content, str) else [turn.text for turn in content]


def count_words(text: str) -> list[float]:
    row = [0.0] * DIMENSIONS
    for word in text.split():
        row[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return row


class Repeater(Handler):
    _context = CONTEXT

    def handle(self, job: Job) -> Struct:
        match request := job.request:
            case Load():
                self._context = request.tuning.context or CONTEXT
                return Loaded("repeater", request.facts.kind, self._context, "", "CPU")
            case Generate():
                return self._echo(request, job)
            case Prepare():
                job.emit(self._fit(request.prompt))
                return Done()
            case Forget():
                return Done()
            case Embed():
                return Vectors(
                    [count_words(text) for text in request.texts],
                    sum(len(words(text)) for text in request.texts),
                )
            case Transcribe():
                seconds = len(request.samples) / 4 / SAMPLE_RATE
                heard = Segment(0, seconds, f" {seconds:.1f} seconds of sound.")
                return Transcript((heard,), request.language or "en", seconds)
        return super().handle(job)

    def _fit(self, prompt: Prompt) -> Fit:
        return Fit(sum(len(words(text)) for text in texts(prompt)), self._context)

    def _echo(self, request: Generate, job: Job) -> Finished:
        job.emit(size := self._fit(request.prompt))
        started = time.perf_counter()
        stream = ReplyStream(request.sampling.stop or (), "", request.prompt.tools)
        pieces = words(texts(request.prompt)[-1])
        allowed = pieces[: request.sampling.max_tokens]
        count = 0
        for count, piece in enumerate(allowed, 1):
            job.check()
            said = stream.feed(piece.encode())
            if count <= len(request.written):
                continue
            logprob = None if request.logprobs is None else 0.0
            job.emit(Token(count, said.text, said.reasoning, logprob, (), (piece.encode(),)))
            if stream.stopped:
                break
        said = stream.finish()
        job.emit(Token(None, said.text, said.reasoning))
        reason: FinishReason = "stop" if stream.stopped or allowed == pieces else "length"
        calls = stream.calls
        speed = count / (time.perf_counter() - started)
        return Finished(
            "tool_calls" if calls else reason,
            Usage(size.tokens, 0, count),
            Timings(0.0, speed),
            calls,
        )
