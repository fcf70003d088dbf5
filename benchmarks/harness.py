"""Drives Parlour through the services that the window uses, and prints tables."""

import asyncio
import re
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from itertools import cycle
from pathlib import Path
from pydoc_data.topics import topics

from backend.engine.contract import Token
from backend.engine.sampling import Sampling
from backend.profile import Profile
from backend.services import Services
from benchmarks.peers import Timed
from tests.support.waiting import until_idle

# Python's own reference manual: prose that every machine has, and that nothing here was tuned on.
MANUAL = " ".join(re.sub(r"[*=+|-]{3,}", " ", " ".join(dict.fromkeys(topics.values()))).split())


def passage(number, characters):
    start = MANUAL.index(". ", number * 21_013 % (len(MANUAL) - 40_000)) + 2
    return MANUAL[start : MANUAL.rindex(" ", start, start + characters)]


class Session:
    def __init__(self, folder):
        self.services = services = Services(Profile(Path(folder)))
        services.tasks.failed.connect(print)
        self.chat = services.open_chat()

    async def ready(self):
        await self.services.hosts["chat"].load(self.services.manager.load_request(self.chat.model))

    async def new_chat(self):
        await self.chat.open(self.services.chats.new_conversation())

    async def type(self, text, seconds):
        before, began = self.chat.draft.text, time.perf_counter()
        for count in range(1, len(text) + 1):
            await asyncio.sleep(max(0, began + seconds * count / len(text) - time.perf_counter()))
            self.chat.type(before + text[:count])

    async def send(self, began=None, **sampling):
        began, times = began or time.perf_counter(), []
        self.chat.conversation = self.chat.conversation.set_up(sampling=Sampling(**sampling))
        reply = await self.chat.send()
        reply.happened.connect(
            lambda event: isinstance(event, Token) and times.append(time.perf_counter())
        )
        await reply.ended.wait()
        details = reply.message.details
        assert not details.problem, details.problem
        speed = (details.usage.completion_tokens - 1) / (times[-1] - times[0] or 1)
        return Timed(times[0] - began, speed, details.usage.prompt_tokens, reply.message.text)


@asynccontextmanager
async def session(*models, folder=None, chat=None, **settings):
    with tempfile.TemporaryDirectory() as fresh:
        opened = Session(folder or fresh)
        try:
            await opened.services.settings.update(**settings)
            for model in models:
                await opened.services.manager.add(Path(model))
            await (opened.chat.open(chat) if chat else opened.new_chat())
            yield opened
        finally:
            await opened.services.close()


async def settle(ours):
    """Titling and reading ahead, which follow a reply, must not run into the peer's turn."""
    await ours.new_chat()
    await until_idle(ours.services.hosts["chat"])


def spread(values, unit="", middle=statistics.median):
    def figure(value):
        return f"{value:.3g}" if value < 1000 else f"{value:.0f}"

    ends = f" ({figure(min(values))}–{figure(max(values))})" if len(values) > 1 else ""
    return f"{figure(middle(values))}{unit}{ends}"


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def compare(work, ours, theirs, unit, middle=statistics.median):
    """The ratio is above 1 where Parlour is better.

    It is the middle of each run's own ratio, since a machine's speed drifts from minute to minute.
    """
    ratio = middle(mine / other for mine, other in zip(ours, cycle(theirs)))
    row(
        work,
        spread(ours, f" {unit}", middle),
        spread(theirs, f" {unit}", middle),
        f"{ratio if '/s' in unit else 1 / ratio:.2f}x",
    )
