"""Nearest passages by brute force, which is exact and takes milliseconds at this scale."""

from collections.abc import Sequence

import apsw
import numpy as np

from backend.store import passages


def pack(vector: Sequence[float]) -> bytes:
    return np.array(vector, np.float16).tobytes()


class VectorIndex:
    def __init__(self, model: str, documents: list[str]) -> None:
        self.covers = (model, documents)
        self._ids: list[int] = []
        self._firsts: list[int | None] = []
        self._matrix = np.empty((0, 0), np.float32)

    def catch_up(self, db: apsw.Connection) -> bool:
        """Loads the vectors once every passage has one."""
        model, documents = self.covers
        # A document that was erased and then imported again has new passages under its old id.
        if (firsts := [passages.first_id(db, each) for each in documents]) != self._firsts:
            self._firsts, self._ids = firsts, []
        if not self._ids:
            counts = [passages.embedded(db, document, model) for document in documents]
            if all(done == total for done, total in counts):
                rows = [
                    row for document in documents for row in passages.vectors(db, document, model)
                ]
                values = np.frombuffer(b"".join(row[1] for row in rows), np.float16)
                self._matrix = values.reshape(len(rows), -1 if rows else 0).astype(np.float32)
                self._ids = [row[0] for row in rows]
        return bool(self._ids)

    def nearest(self, vector: Sequence[float], most: int) -> dict[int, float]:
        scores = -(self._matrix @ np.array(vector, np.float32))
        best = np.argpartition(scores, min(most, len(scores) - 1))[:most]
        return {self._ids[at]: -float(scores[at]) for at in best[np.argsort(scores[best])]}
