"""Nearest passages by brute force, which is exact and takes milliseconds at this scale."""

from collections.abc import Iterable, Sequence

import apsw
import numpy as np
from numpy.typing import NDArray

from backend.store import passages

MOST_BLOCKS = 64


def pack(vector: Sequence[float]) -> bytes:
    return np.array(vector, np.float16).tobytes()


class DocumentVectors:
    """One document's vectors, held in memory and kept level with the store."""

    def __init__(self, model: str, document: str) -> None:
        self._model = model
        self._document = document
        self._db: apsw.Connection | None = None
        self._empty()

    def _empty(self) -> None:
        self._extent = (0, 0)
        self._blocks: list[NDArray[np.float32]] = []
        self._ids: NDArray[np.int64] = np.empty(0, np.int64)  # of the blocks' rows
        self._live: NDArray[np.bool_] = np.empty(0, bool)  # which of those are still stored
        self._waiting: NDArray[np.int64] = np.empty(0, np.int64)

    @property
    def missing(self) -> int:
        """Counts the passages that have no vector yet."""
        return len(self._waiting)

    @property
    def passages(self) -> int:
        return self._extent[0]

    def catch_up(self, db: apsw.Connection) -> None:
        """Drops the passages that were deleted, and loads only the vectors that are new."""
        # A restored backup comes with a new connection, and may give old ids to other passages.
        is_fragmented = len(self._blocks) > MOST_BLOCKS or self._live.sum() < len(self._live) / 2
        if db is not self._db or is_fragmented:
            self._db = db
            self._empty()
        if (extent := passages.extent(db, self._document)) != self._extent:
            present = np.array(passages.ids(db, self._document), np.int64)
            self._live = np.isin(self._ids, present)
            self._waiting = present[~np.isin(present, self._ids)]
            self._extent = extent
        if self.missing and (rows := passages.vectors_of(db, self._waiting.tolist(), self._model)):
            ids = np.array([row[0] for row in rows], np.int64)
            values = np.frombuffer(b"".join(row[1] for row in rows), np.float16)
            self._blocks.append(values.reshape(len(rows), -1).astype(np.float32))
            self._ids = np.concatenate((self._ids, ids))
            self._live = np.concatenate((self._live, np.ones(len(ids), bool)))
            self._waiting = self._waiting[~np.isin(self._waiting, ids)]

    def nearest(self, vector: Sequence[float], most: int) -> dict[int, float]:
        """Scores the passages that are nearest to a vector, in no order."""
        if not self._blocks:
            return {}
        query = np.array(vector, np.float32)
        scores = np.concatenate([block @ query for block in self._blocks])[self._live]
        ids = self._ids[self._live]
        best = np.argsort(-scores) if len(ids) <= most else np.argpartition(-scores, most)[:most]
        return dict(zip(ids[best].tolist(), scores[best].tolist(), strict=True))


class VectorIndex:
    """The vectors of the documents that were last searched. It runs on the store's thread."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], DocumentVectors] = {}

    def catch_up(
        self, db: apsw.Connection, model: str, documents: Sequence[str]
    ) -> dict[str, DocumentVectors]:
        """Gives each document's vectors as the store has them now, and lets go of all others."""
        keys = [(model, document) for document in documents]
        self._held = {key: self._held.get(key) or DocumentVectors(*key) for key in keys}
        for vectors in self._held.values():
            vectors.catch_up(db)
        return {document: vectors for (_, document), vectors in self._held.items()}


def nearest(
    documents: Iterable[DocumentVectors], vector: Sequence[float], most: int
) -> dict[int, float]:
    """Scores the passages that are nearest to a vector, best first."""
    found = [pair for each in documents for pair in each.nearest(vector, most).items()]
    return dict(sorted(found, key=lambda pair: (-pair[1], pair[0]))[:most])
