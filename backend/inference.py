"""What every front asks of a model: finding it, limiting the queue, and streaming the result."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from backend.chat.asking import Answer, Ask, Asker
from backend.engine.contract import Embed, Finished, Generate, Token, Transcript, Vectors
from backend.engine.facts import Kind
from backend.engine.host import ModelHost
from backend.engine.registry import built_in_models
from backend.errors import ParlourError
from backend.models.library import LocalModel
from backend.models.manager import ModelManager
from backend.voice.recordings import Recordings
from backend.workers.messages import Event, OnEvent, ignore
from backend.workers.priorities import Priority

MOST_WAITING = 64
EMBEDDED_AT_ONCE = 64  # others get their turns in between


class UnknownModel(ParlourError):
    pass


class QueueFull(ParlourError):
    pass


class Inference:
    def __init__(
        self,
        manager: ModelManager,
        hosts: Mapping[Kind, ModelHost],
        recordings: Recordings,
        asker: Asker,
    ) -> None:
        self._manager = manager
        self._hosts = hosts
        self._recordings = recordings
        self._asker = asker
        self._admitted = 0

    async def model_names(self) -> list[str]:
        return [*(model.name for model in await self._manager.models()), *built_in_models()]

    async def require_listed(self, name: str) -> None:
        """Refuses all but a listed model. Another program may not name a file."""
        if name not in built_in_models() and name not in await self.model_names():
            raise UnknownModel(f"There is no model called {name}. See /v1/models.")

    async def generate(self, model: str, request: Generate) -> AsyncGenerator[Token | Finished]:
        """Streams a reply that is not stored. Closing the stream cancels it."""
        with self._admission():
            load = self._manager.load_request(await self._manager.resolve(model, "chat"))
            arrived: asyncio.Queue[Event | None] = asyncio.Queue()
            writing = asyncio.create_task(
                self._hosts["chat"].call(load, request, arrived.put_nowait, Priority.BACKGROUND)
            )
            writing.add_done_callback(lambda _: arrived.put_nowait(None))
            try:
                while event := await arrived.get():
                    if isinstance(event, Token):
                        yield event
                yield writing.result()
            finally:
                writing.cancel()

    async def ask(self, question: Ask, on_event: OnEvent) -> Answer:
        """Answers a message of the user's, and stores both in a chat."""
        with self._admission():
            return await self._asker.ask(question, on_event)

    async def embed(self, model: str, texts: Sequence[str]) -> Vectors:
        host, rows, tokens = self._hosts["embedding"], [], 0
        with self._admission(), host.series():
            load = self._manager.load_request(await self._manager.resolve(model, "embedding"))
            for at in range(0, len(texts), EMBEDDED_AT_ONCE):
                request = Embed(tuple(texts[at : at + EMBEDDED_AT_ONCE]))
                vectors = await host.call(load, request, priority=Priority.BACKGROUND)
                rows += vectors.rows
                tokens += vectors.tokens
        return Vectors(rows, tokens)

    async def transcribe(
        self,
        path: Path,
        on_event: OnEvent = ignore,
        model: str | None = None,
        language: str | None = None,
        hint: str = "",
    ) -> Transcript:
        with self._admission():
            return await self._recordings.transcribe(path, on_event, model, language, hint)

    async def unload(self, kind: Kind) -> None:
        await self._hosts[kind].unload()

    async def remove(self, model: LocalModel) -> None:
        if self._hosts[model.kind].holds(model.path):
            await self.unload(model.kind)  # Windows cannot delete a file that is in use
        await self._manager.remove(model.name)

    @contextmanager
    def _admission(self) -> Iterator[None]:
        if self._admitted > MOST_WAITING:
            raise QueueFull(f"{MOST_WAITING} requests are waiting already. Try again later.")
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1
