"""The llama.cpp engine in the test's own process, where a test can reach into it."""

import random

from backend.engine.contract import Generate, Load, Prepare, Prompt, Token, Turn
from backend.engine.llama.engine import LlamaEngine
from backend.engine.sampling import Sampling
from backend.engine.tuning import Tuning
from backend.models.formats.inspection import inspect_model
from backend.workers.jobs import Cancelled, JobQueue
from backend.workers.wire import Packed, Start

WORDS = [
    "the",
    "quick",
    "brown",
    "fox",
    "jumps",
    "over",
    "a",
    "lazy",
    "dog",
    "near",
    "one",
    "river",
    "where",
    "seven",
    "herons",
    "rest",
]


def prose(length, seed=0):
    words = random.Random(seed).choices(WORDS, k=length)
    return " ".join(words)[:length]


def chat(*texts, name=None):
    return Prompt(tuple(Turn(("user", "assistant")[i % 2], t) for i, t in enumerate(texts)), name)


def loading(path, snapshots=None, projector=None, **tuning):
    return Load("llama.cpp", str(path), inspect_model(path), Tuning(**tuning), snapshots, projector)


class Direct:
    def __init__(self, path, snapshots=None, projector=None, **tuning):
        self.events = []
        self.queue = JobQueue(lambda report: self.events.append(report.event.unpack()))
        self.engine = LlamaEngine()
        self.loaded = self.run(loading(path, snapshots, projector, threads=1, **tuning))

    @property
    def cache(self):
        return self.engine.chat.cache

    @property
    def tokens(self):
        return [each for each in self.events if isinstance(each, Token) and each.id is not None]

    @property
    def text(self):
        return "".join(each.text for each in self.events if isinstance(each, Token))

    def run(self, request, cancel_at=None):
        """`cancel_at` counts the times that the engine asks whether to stop."""
        self.events.clear()
        self.queue.obey(Start(0, Packed.of(request)))
        job = self.queue.take(0)
        if cancel_at is not None:
            asked = iter(range(10**9))
            job.should_stop = lambda: next(asked) >= cancel_at
        try:
            return self.engine.handle(job)
        except Cancelled:
            return None

    def generate(self, prompt, cancel_at=None, **sampling):
        options = {"temperature": 0, "max_tokens": 1, "ignore_eos": True} | sampling
        return self.run(Generate(prompt, Sampling(**options), logprobs=10), cancel_at)

    def prepare(self, prompt, cancel_at=None):
        return self.run(Prepare(prompt), cancel_at)

    def fresh(self, prompt, **sampling):
        self.cache.clear()
        self.generate(prompt, **sampling)
        return self.tokens


def gap(one, other):
    """The largest difference between two tokens' five likeliest log-probabilities."""
    theirs = dict(other.alternatives)
    return max(abs(value - theirs.get(token, -99)) for token, value in one.alternatives[:5])
