"""Answers Generate and Prepare for one loaded chat model."""

import time
from contextlib import closing

from msgspec import structs

from backend.engine.contract import (
    Finished,
    FinishReason,
    Generate,
    Load,
    Prepare,
    Prompt,
    Timings,
    Token,
    Turn,
    Usage,
)
from backend.engine.llama.cache import Cache
from backend.engine.llama.model import Model
from backend.engine.llama.reader import Reader
from backend.engine.llama.sampler import Sampler, recommended_sampling
from backend.engine.llama.snapshot_file import SnapshotFile
from backend.engine.llama.writer import Writer
from backend.engine.prompting.builder import Built, PromptBuilder, common_length
from backend.engine.prompting.reply_stream import ReplyStream
from backend.engine.prompting.tool_format import call_schema
from backend.errors import ParlourError
from backend.workers.jobs import Job
from backend.workers.messages import Progress


class ChatModel:
    def __init__(self, model: Model, load: Load) -> None:
        vision = None
        if load.projector:
            from backend.engine.llama.vision import (
                Vision,  # slow to import, and most models are blind
            )

            vision = Vision(model, load.projector)
        self.cache = Cache(model, vision)
        self.snapshot = SnapshotFile(load, model, self.cache)
        self._model = model
        self._prompts = PromptBuilder(
            model.vocabulary,
            model.vocabulary.template(),
            model.context_length,
            vision.tokens if vision else None,
        )
        self._reader = Reader(self.cache, on_gpu=model.gpu is not None)
        self._writer = Writer(self.cache, self._reader)
        self._recommended = recommended_sampling(model)
        self._weighed: tuple[object, list[int], int] = (None, [], 0)

    def prepare(self, request: Prepare, job: Job) -> None:
        if job.gives_way_to() is None:
            self._read(request.prompt, job, request.most)

    def generate(self, request: Generate, job: Job) -> Finished:
        began = time.perf_counter()
        source = request.prompt
        schema = call_schema(source.tools) if request.must_call else request.schema
        if schema and not source.begun:  # reasoning would not fit the schema
            source = structs.replace(source, begun=Turn("assistant", ""))
        prompt, cached = self._read(source, job, written=request.written)
        self.cache.mark_reply()
        options = request.sampling.over(self._recommended)
        stops = [*(options.stop or ()), *(self._model.tuning.stop or ()), *prompt.stops]
        stream = ReplyStream(stops, prompt.ending, source.tools, must_call=request.must_call)
        room = self._model.context_length - len(prompt.tokens)
        resumed, vocabulary = len(request.written), self._model.vocabulary
        allowed = options.max_tokens - resumed if options.max_tokens else None
        reason: FinishReason = "length" if allowed is not None and allowed <= room else "context"
        most = room if allowed is None else min(room, allowed)
        for token in request.written:
            stream.feed(vocabulary.piece(token))
        if stream.stopped or any(map(vocabulary.ends_turn, request.written[-1:])):
            reason, most = "stop", 0
        count, first_at = 0, began
        with closing(Sampler(self._model, options, prompt.tokens, schema)) as sampler:
            sampler.skip(request.written)
            for count, (token, row) in enumerate(self._writer.write(sampler, most), 1):
                self.cache.has_logits &= not schema  # a schema is applied to them in place
                if count == 1:
                    first_at = time.perf_counter()
                ended = vocabulary.ends_turn(token)
                said = stream.feed(b"" if ended else vocabulary.piece(token))
                if request.logprobs is None:
                    job.emit(Token(token, said.text, said.reasoning))
                else:
                    logprob, others = sampler.logprobs(row, token, request.logprobs)
                    spellings = tuple(map(vocabulary.piece, (token, *(each for each, _ in others))))
                    job.emit(Token(token, said.text, said.reasoning, logprob, others, spellings))
                if ended or stream.stopped:
                    reason = "stop"
                    break
                job.check()
        if any(said := stream.finish()):
            job.emit(Token(None, said.text, said.reasoning))
        timings = Timings(first_at - began, max(0, count - 1) / (time.perf_counter() - first_at))
        calls = stream.calls
        reason = "tool_calls" if calls and reason == "stop" else reason
        return Finished(
            reason,
            Usage(prompt.fit.tokens, min(cached, prompt.fit.tokens), resumed + count),
            timings,
            calls,
        )

    def _read(
        self, source: Prompt, job: Job, most: int | None = None, written: tuple[int, ...] = ()
    ) -> tuple[Built, int]:
        """Reads a prompt into the cache, and returns it with how many tokens were there already."""
        prompt = self._prompts.build(source)
        job.emit(prompt.fit)
        if written:
            prompt = prompt._replace(tokens=[*prompt.tokens, *written])
        self.snapshot.switch_to(source.chat, prompt.tokens)
        if most is not None and len(prompt.tokens) - self.cache.usable_for(prompt.tokens) > most:
            return prompt, 0
        self.cache.keep_prefix_of(prompt.tokens)
        cached = len(self.cache.tokens)

        def interrupt(start: int, end: int) -> bool:
            return job.should_stop() or self._is_wasted(prompt, start, end, job)

        for reached in self._reader.read(prompt, interrupt):
            job.check()
            if job.gives_way_to():
                break
            if reached > cached:
                job.emit(Progress("Reading", reached - cached, len(prompt.tokens) - cached))
        job.check()
        return prompt, cached

    def _is_wasted(self, prompt: Built, start: int, end: int, job: Job) -> bool:
        """Says whether the request that is waiting has no use for the batch being read ahead."""
        if (waiting := job.gives_way_to()) is None:
            return False
        if not isinstance(waiting, Generate | Prepare):
            return True
        # Asked after every operation in the batch, so the comparison is remembered.
        if self._weighed[0] is not waiting or self._weighed[1] is not prompt.tokens:
            try:
                shared = common_length(prompt.tokens, self._prompts.build(waiting.prompt).tokens)
            except ParlourError:
                shared = 0
            self._weighed = (waiting, prompt.tokens, shared)
        return self._weighed[2] < (end if self.cache.recurrent else (start + end + 1) // 2)
