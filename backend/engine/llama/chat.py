"""Answers Generate and Prepare for one loaded chat model."""

import time
from contextlib import closing
from pathlib import Path

from backend.chat.prompts import Built, PromptBuilder, common_length
from backend.chat.reply_stream import ReplyStream
from backend.engine.contract import (
    Finished,
    FinishReason,
    Generate,
    Prepare,
    Progress,
    Prompt,
    Timings,
    Token,
    Usage,
)
from backend.engine.jobs import Job
from backend.engine.llama.cache import Cache
from backend.engine.llama.keeper import Keeper
from backend.engine.llama.model import Model
from backend.engine.llama.reader import Reader
from backend.engine.llama.sampler import Sampler, recommended_sampling
from backend.engine.llama.writer import Writer
from backend.errors import ParlourError


class ChatModel:
    def __init__(self, model: Model, snapshots: Path | None) -> None:
        self.cache = Cache(model)
        self.keeper = Keeper(snapshots, model, self.cache)
        self._model = model
        self._prompts = PromptBuilder(
            model.vocabulary, model.vocabulary.template(), model.context_length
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
        prompt, cached = self._read(request.prompt, job)
        options = request.sampling.over(self._recommended)
        vocabulary = self._model.vocabulary
        stream = ReplyStream([*(options.stop or ()), *prompt.stops], prompt.ending)
        room = self._model.context_length - len(prompt.tokens)
        most = min(room, options.max_tokens or room)
        reason: FinishReason = "length" if most == options.max_tokens else "context"
        count, first_at = 0, began
        with closing(Sampler(self._model, options, prompt.tokens)) as sampler:
            for count, (token, row) in enumerate(self._writer.write(sampler, most), 1):
                if count == 1:
                    first_at = time.perf_counter()
                logprob, alternatives = None, []
                if request.logprobs is not None:
                    logprob, alternatives = sampler.logprobs(row, token, request.logprobs)
                ended = vocabulary.ends_turn(token)
                said = stream.feed(b"" if ended else vocabulary.piece(token))
                job.emit(Token(token, said.text, said.reasoning, logprob, tuple(alternatives)))
                if ended or stream.stopped:
                    reason = "stop"
                    break
                job.check()
        if any(said := stream.finish()):
            job.emit(Token(None, said.text, said.reasoning))
        speed = (count - 1) / (time.perf_counter() - first_at)
        usage = Usage(len(prompt.tokens), cached, count)
        return Finished(reason, usage, Timings(first_at - began, speed))

    def _read(self, source: Prompt, job: Job, most: int | None = None) -> tuple[Built, int]:
        """Also returns how many tokens were there already."""
        prompt = self._prompts.build(source)
        job.emit(prompt.fit)
        self.keeper.switch_to(source.chat, prompt.tokens)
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
        """A batch that is being read ahead goes on only if the waiting request needs it too."""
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
