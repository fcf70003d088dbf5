"""Queries on the passages of indexed documents."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import apsw

from backend.conversation.messages import Passage
from backend.store.search import indexed_words

AMONG = "document IN (SELECT value FROM json_each(?))"


def add(db: apsw.Connection, document: str, chat: str, content: Iterable[Passage]) -> None:
    db.execute("INSERT OR IGNORE INTO documents VALUES (?, ?)", (document, chat))
    for passage in content:
        db.execute(
            "INSERT INTO passages (document, file, page, text) VALUES (?, ?, ?, ?);"
            "INSERT INTO passage_search (rowid, words) VALUES (last_insert_rowid(), ?)",
            (document, passage.file, passage.page, passage.text, indexed_words(passage.text)),
        )


def of(db: apsw.Connection, document: str, most: int = -1) -> list[Passage]:
    query = "SELECT file, page, text FROM passages WHERE document = ? ORDER BY id LIMIT ?"
    return [Passage(*row) for row in db.execute(query, (document, most))]


def around(db: apsw.Connection, passage: int) -> dict[int, Passage]:
    """A passage and its neighbours on the same page."""
    rows = db.execute(
        "SELECT near.id, near.file, near.page, near.text FROM passages AS own"
        " CROSS JOIN passages AS near ON near.id BETWEEN own.id - 1 AND own.id + 1"
        " WHERE own.id = ? AND (+near.document, near.file, near.page)"
        " IS (own.document, own.file, own.page) ORDER BY near.id",
        (passage,),
    )
    return {row[0]: Passage(*row[1:]) for row in rows}


def delete(db: apsw.Connection, document: str) -> None:
    db.execute("DELETE FROM documents WHERE id = ?", (document,))


def without_vectors(
    db: apsw.Connection, document: str, model: str, after: int, most: int
) -> list[Any]:
    """Ids and texts."""
    return db.execute(
        "SELECT id, text FROM passages WHERE document = ? AND id > ? AND NOT EXISTS"
        " (SELECT 1 FROM vectors WHERE passage = id AND model = ?) ORDER BY id LIMIT ?",
        (document, after, model, most),
    ).fetchall()


def embedded(db: apsw.Connection, document: str, model: str) -> tuple[int, int]:
    """How many passages have a vector from this model, and how many there are."""
    done, total = db.execute(
        "SELECT count(passage), count(*) FROM passages"
        " LEFT JOIN vectors ON passage = id AND model = ? WHERE document = ?",
        (model, document),
    ).get
    return done, total


def add_vectors(db: apsw.Connection, model: str, vectors: Iterable[tuple[int, bytes]]) -> None:
    db.executemany(
        "REPLACE INTO vectors SELECT id, ?, ? FROM passages WHERE id = ?",
        [(model, vector, passage) for passage, vector in vectors],
    )


def vectors(db: apsw.Connection, document: str, model: str) -> list[Any]:
    """Ids and vectors."""
    return db.execute(
        "SELECT id, vector FROM passages JOIN vectors ON passage = id"
        " WHERE document = ? AND model = ? ORDER BY id",
        (document, model),
    ).fetchall()


def matching(
    db: apsw.Connection, documents: Sequence[str], phrases: Sequence[str], most: int
) -> dict[int, float]:
    """The scores of passages with any of the phrases, best first."""
    rows = db.execute(
        "SELECT passages.id, -bm25(passage_search) AS score FROM passage_search"
        " CROSS JOIN passages ON passages.id = passage_search.rowid"
        f" WHERE passage_search MATCH ? AND {AMONG} ORDER BY score DESC LIMIT ?",
        (" OR ".join(phrases), json.dumps(documents), most),
    )
    return dict(rows)


def frequency(db: apsw.Connection, phrase: str, most: int) -> int:
    query = (
        "SELECT count(*) FROM (SELECT 1 FROM passage_search WHERE passage_search MATCH ? LIMIT ?)"
    )
    return int(db.execute(query, (phrase, most)).get)
