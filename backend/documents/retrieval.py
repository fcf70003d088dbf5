"""Finds passages in indexed documents, by full text and by embeddings together."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import apsw
from psygnal import Signal

from backend.chat.messages import Attachment, Conversation, Draft, Excerpts, Message, Passage
from backend.engine.contract import Embed, Progress
from backend.engine.host import ModelHost
from backend.engine.turns import Priority
from backend.errors import ParlourError
from backend.models.library import LocalModel
from backend.models.shelf import Shelf
from backend.store import passages
from backend.store.database import Database
from backend.store.search import indexed_words
from backend.tasks import Tasks

if TYPE_CHECKING:
    from backend.documents.vectors import VectorIndex

QUOTED = 5
CANDIDATES = 30
FUSION_OFFSET = 10  # the usual reciprocal-rank fusion, favouring the very top of each list
EMBEDDED_AT_ONCE = 16
MOST_QUERY_WORDS = 48
MOST_POSTINGS = 12_000  # ranking costs time for each passage that has a word
# Questions are full of these and manuals are not, so ranking would take them for rare and telling.
ASKING_WORDS = re.compile(
    "a|an|the|i|me|my|we|our|you|your|it|its|is|are|was|were|be|do|does|did|can|could|may|might|must"
    "|should|would|will|how|what|which|when|where|who|why|to|of|in|on|for|with|if|and|or|that|this"
    "|so|get|tell|show|please|about"
)
# The prefixes that a family was trained with, for a query and for a passage.
PREFIXES = {"nomic": ("search_query: ", "search_document: "), "e5": ("query: ", "passage: ")}


def indexed_documents(messages: Iterable[Message]) -> list[str]:
    return [part.document for each in messages for part in each.every(Attachment) if part.document]


def prefixes(model: LocalModel) -> tuple[str, str]:
    words = re.split(r"[\W_]", model.name.lower())
    return next((PREFIXES[word] for word in words if word in PREFIXES), ("", ""))


def by_words(db: apsw.Connection, documents: Sequence[str], query: str) -> list[int]:
    words = list(dict.fromkeys(re.findall(r"[^\W_]+", indexed_words(query[:4000]))))[
        :MOST_QUERY_WORDS
    ]
    words = [word for word in words if not ASKING_WORDS.fullmatch(word)] or words
    counts = {f'"{word}"': passages.frequency(db, f'"{word}"', MOST_POSTINGS) for word in words}
    chosen: list[str] = []
    for phrase in sorted(filter(counts.get, counts), key=counts.__getitem__):
        if not chosen or sum(counts[each] for each in (*chosen, phrase)) <= MOST_POSTINGS:
            chosen.append(phrase)
    return passages.matching(db, documents, chosen, CANDIDATES) if chosen else []


class Retrieval:
    progressed = Signal(str, object)  # a document with its Progress, or None when that is over

    def __init__(
        self,
        store_of: Callable[[Conversation], Database],
        host: ModelHost,
        shelf: Shelf,
        tasks: Tasks,
    ) -> None:
        self._store_of = store_of
        self._host = host
        self._shelf = shelf
        self._tasks = tasks
        self._embedding: dict[str, asyncio.Task[None]] = {}
        self._index: VectorIndex | None = None

    async def model(self) -> LocalModel | None:
        with suppress(ParlourError):
            return await self._shelf.resolve(None, "embedding")
        return None

    async def excerpts_for(self, history: Conversation, draft: Draft) -> list[Excerpts]:
        if not (documents := indexed_documents((*history.messages, draft.as_message()))):
            return []
        if found := await self.search(history, documents, draft.text):
            return [Excerpts(tuple(found))]
        # A question such as "What is this?" is best served by how the document begins.
        return [
            Excerpts(tuple(await self._store_of(history).read(passages.of, documents[-1], QUOTED)))
        ]

    async def search(
        self, conversation: Conversation, documents: list[str], query: str
    ) -> list[Passage]:
        store = self._store_of(conversation)
        rankings = await asyncio.gather(
            store.read(by_words, documents, query), self._by_meaning(store, documents, query)
        )
        scores: Counter[int] = Counter()
        for ranking in rankings:
            scores.update({found: 1 / (FUSION_OFFSET + rank) for rank, found in enumerate(ranking)})
        return await store.read(passages.by_id, [found for found, _ in scores.most_common(QUOTED)])

    def embed_later(self, store: Database, document: str) -> asyncio.Task[None]:
        """Picks up wherever it was left. Full text serves in the meantime."""
        if document not in self._embedding:
            task = self._embedding[document] = self._tasks.start(self._embed(store, document))
            task.add_done_callback(lambda _: self._embedding.pop(document))
        return self._embedding[document]

    async def _by_meaning(self, store: Database, documents: list[str], query: str) -> list[int]:
        if not query.strip() or (model := await self.model()) is None:
            return []
        for document in documents:
            self.embed_later(store, document)
        from backend.documents.vectors import VectorIndex  # brings numpy

        if not (self._index and self._index.covers == (model.path, documents)):
            self._index = VectorIndex(model.path, documents)
        index = self._index
        # Ranking only the part that has vectors would favour the start of a document.
        if not await store.read(index.catch_up):
            return []
        request = Embed((prefixes(model)[0] + query,), cut=True)
        with suppress(ParlourError):  # indexing reports a model that fails
            vector = (await self._host.call(self._shelf.load_request(model), request)).rows[0]
            return await asyncio.to_thread(index.nearest, vector, CANDIDATES)
        return []

    async def _embed(self, store: Database, document: str) -> None:
        if (model := await self.model()) is None:
            return
        from backend.documents.vectors import pack

        load, prefix = self._shelf.load_request(model), prefixes(model)[1]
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
