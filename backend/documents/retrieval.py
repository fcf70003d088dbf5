"""Finds passages in indexed documents, by full text and by embeddings together."""

import asyncio
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from psygnal import Signal

from backend.conversation.messages import Conversation, Draft, Excerpts, Passage
from backend.documents.chunking import joined
from backend.documents.ranking import (
    CANDIDATES,
    FOLLOW_UP_WORDS,
    QUOTED,
    Scores,
    best_excerpts,
    by_words,
    merged,
    telling_words,
)
from backend.engine.contract import Embed, Load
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
REMEMBERED_QUERIES = 32
LONGEST_QUERY = 20_000
RECALLED_CHARACTERS = 400  # of each earlier message
MOST_UNEMBEDDED = 0.1  # so that one changed file does not leave a project with words alone
# The prefixes that a family was trained with, for a query and for a passage.
PREFIXES = {"nomic": ("search_query: ", "search_document: "), "e5": ("query: ", "passage: ")}


def prefixes(model: LocalModel) -> tuple[str, str]:
    words = re.split(r"[\W_]", model.name.lower())
    return next((PREFIXES[word] for word in words if word in PREFIXES), ("", ""))


def recent_exchange(history: Conversation) -> str:
    """Gives the last question and its reply, after the question before if it too was brief."""
    questions = [each for each in history.messages if each.role == "user"][-2:]
    if questions and len(telling_words(questions[-1].text)) > FOLLOW_UP_WORDS:
        questions = questions[-1:]
    replies = [each for each in history.messages[-1:] if each.role == "assistant"]
    return "\n".join(each.text[:RECALLED_CHARACTERS] for each in questions + replies).strip()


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
        self._indexes: WeakKeyDictionary[Database, VectorIndex] = WeakKeyDictionary()
        self._queries: deque[tuple[Load, Embed, list[float]]] = deque(maxlen=REMEMBERED_QUERIES)

    async def model(self) -> LocalModel | None:
        with suppress(ParlourError):
            return await self._manager.resolve(None, "embedding")
        return None

    async def excerpts_for(self, history: Conversation, draft: Draft) -> list[Excerpts]:
        if not (documents := history.documents(draft.as_message())):
            return []
        store = self._store_of(history)
        # A document that comes with the question is a new subject.
        context = "" if draft.documents else recent_exchange(history)
        if found := await self._answering(store, documents, draft.text, context):
            return [Excerpts(tuple(found))]
        # A question such as "What is this?" is best served by how the document begins.
        opening = await store.read(passages.of, documents[-1], 3 * QUOTED)
        return [Excerpts(tuple(joined(opening)))]

    async def search(
        self, conversation: Conversation, documents: list[str], query: str
    ) -> list[Passage]:
        return await self._answering(self._store_of(conversation), documents, query, "")

    def embed_later(self, store: Database, document: str) -> asyncio.Task[None]:
        """Picks up wherever it was left. Full text serves in the meantime."""
        if document not in self._embedding:
            task = self._embedding[document] = self._tasks.start(self._embed(store, document))
            task.add_done_callback(lambda _: self._embedding.pop(document))
        return self._embedding[document]

    async def _answering(
        self, store: Database, documents: list[str], question: str, context: str
    ) -> list[Passage]:
        """Searches for a question by itself, and again after what was said before it."""
        words, meaning = await self._scores(store, documents, question)
        in_context: list[int] = []
        if context:
            both = f"{context}\n{question}"
            in_context = merged(*await self._scores(store, documents, both, question))
        is_follow_up = len(telling_words(question)) <= FOLLOW_UP_WORDS
        return await store.read(best_excerpts, words, meaning, in_context, is_follow_up)

    async def _scores(
        self, store: Database, documents: list[str], query: str, *stressed: str
    ) -> tuple[Scores, Scores]:
        """Scores passages by words and by meaning. A `stressed` part of the query means more."""
        return await asyncio.gather(
            store.read(by_words, documents, query),
            self._by_meaning(store, documents, (query, *stressed)),
        )

    async def _by_meaning(
        self, store: Database, documents: list[str], queries: tuple[str, ...]
    ) -> Scores:
        if not queries[0].strip() or (model := await self.model()) is None:
            return {}
        from backend.documents.vectors import VectorIndex, nearest  # brings numpy

        index = self._indexes.setdefault(store, VectorIndex())
        held = await store.read(index.catch_up, model.path, documents)
        for document, vectors in held.items():
            if vectors.missing:
                self.embed_later(store, document)
        # Ranking only the part that has vectors would favour the start of a document.
        if any(each.missing > MOST_UNEMBEDDED * each.passages for each in held.values()):
            return {}
        with suppress(ParlourError):  # indexing reports a model that fails
            rows = [await self._embed_query(model, query) for query in queries]
            vector = [sum(column) for column in zip(*rows, strict=True)]
            return await store.read(lambda _: nearest(held.values(), vector, CANDIDATES))
        return {}

    async def _embed_query(self, model: LocalModel, query: str) -> list[float]:
        """Embeds a query, unless that was just done: Send repeats the search made while typing."""
        load = self._manager.load_request(model)
        request = Embed((prefixes(model)[0] + query[:LONGEST_QUERY],), cut=True)
        for known_load, known_request, vector in self._queries:
            if (known_load, known_request) == (load, request):
                return vector
        vector = (await self._host.call(load, request)).rows[0]
        self._queries.append((load, request, vector))
        return vector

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
