"""Finds passages in indexed documents, by full text and by embeddings together."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from psygnal import Signal

from backend.conversation.messages import Conversation, Draft, Excerpts, Passage
from backend.documents.chunking import joined
from backend.documents.ranking import CANDIDATES, QUOTED, Scores, best_excerpts, by_words
from backend.engine.contract import Embed
from backend.engine.host import ModelHost
from backend.errors import ParlourError
from backend.models.library import LocalModel
from backend.models.manager import ModelManager
from backend.store import passages
from backend.store.database import Database
from backend.tasks import Tasks
from backend.workers.messages import Progress
from backend.workers.priorities import Priority

if TYPE_CHECKING:
    from backend.documents.vectors import VectorIndex

EMBEDDED_AT_ONCE = 32
# The prefixes that a family was trained with, for a query and for a passage.
PREFIXES = {"nomic": ("search_query: ", "search_document: "), "e5": ("query: ", "passage: ")}


def prefixes(model: LocalModel) -> tuple[str, str]:
    words = re.split(r"[\W_]", model.name.lower())
    return next((PREFIXES[word] for word in words if word in PREFIXES), ("", ""))


class Retrieval:
    progressed = Signal(str, object)  # a document with its Progress, or None when that is over

    def __init__(
        self,
        store_of: Callable[[Conversation], Database],
        host: ModelHost,
        manager: ModelManager,
        tasks: Tasks,
    ) -> None:
        self._store_of = store_of
        self._host = host
        self._manager = manager
        self._tasks = tasks
        self._embedding: dict[str, asyncio.Task[None]] = {}
        self._index: VectorIndex | None = None

    async def model(self) -> LocalModel | None:
        with suppress(ParlourError):
            return await self._manager.resolve(None, "embedding")
        return None

    async def excerpts_for(self, history: Conversation, draft: Draft) -> list[Excerpts]:
        if not (documents := history.documents(draft.as_message())):
            return []
        if found := await self.search(history, documents, draft.text):
            return [Excerpts(tuple(found))]
        # A question such as "What is this?" is best served by how the document begins.
        opening = await self._store_of(history).read(passages.of, documents[-1], 3 * QUOTED)
        return [Excerpts(tuple(joined(opening)))]

    async def search(
        self, conversation: Conversation, documents: list[str], query: str
    ) -> list[Passage]:
        store = self._store_of(conversation)
        rankings = await asyncio.gather(
            store.read(by_words, documents, query), self._by_meaning(store, documents, query)
        )
        return await store.read(best_excerpts, *rankings)

    def embed_later(self, store: Database, document: str) -> asyncio.Task[None]:
        """Picks up wherever it was left. Full text serves in the meantime."""
        if document not in self._embedding:
            task = self._embedding[document] = self._tasks.start(self._embed(store, document))
            task.add_done_callback(lambda _: self._embedding.pop(document))
        return self._embedding[document]

    async def _by_meaning(self, store: Database, documents: list[str], query: str) -> Scores:
        if not query.strip() or (model := await self.model()) is None:
            return {}
        for document in documents:
            self.embed_later(store, document)
        from backend.documents.vectors import VectorIndex  # brings numpy

        if not (self._index and self._index.covers == (model.path, documents)):
            self._index = VectorIndex(model.path, documents)
        index = self._index
        # Ranking only the part that has vectors would favour the start of a document.
        if not await store.read(index.catch_up):
            return {}
        request = Embed((prefixes(model)[0] + query,), cut=True)
        with suppress(ParlourError):  # indexing reports a model that fails
            vector = (await self._host.call(self._manager.load_request(model), request)).rows[0]
            return await asyncio.to_thread(index.nearest, vector, CANDIDATES)
        return {}

    async def _embed(self, store: Database, document: str) -> None:
        if (model := await self.model()) is None:
            return
        from backend.documents.vectors import pack

        load, prefix = self._manager.load_request(model), prefixes(model)[1]
        done, total = await store.read(passages.embedded, document, model.path)
        if done == total:
            return
        try:
            after = 0
            while rows := await store.read(
                passages.without_vectors, document, model.path, after, EMBEDDED_AT_ONCE
            ):
                self.progressed.emit(document, Progress("Indexing", done, total))
                request = Embed(tuple(prefix + text for _, text in rows), cut=True)
                vectors = await self._host.call(load, request, priority=Priority.INDEXING)
                packed = [
                    (row[0], pack(each)) for row, each in zip(rows, vectors.rows, strict=True)
                ]
                await store.write(passages.add_vectors, model.path, packed)
                after, done = rows[-1][0], done + len(rows)
        finally:
            self.progressed.emit(document, None)
