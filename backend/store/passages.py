"""Queries on the passages of indexed documents."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import apsw
import psutil

from backend.conversation.messages import Passage
from backend.store import search
from backend.store.words import indexed_words

AMONG = "document IN (SELECT value FROM json_each(?))"
UNUSED = (
    "NOT EXISTS (SELECT 1 FROM attached WHERE document = documents.id)"
    " AND id NOT IN (SELECT id FROM projects)"
    " AND NOT EXISTS (SELECT 1 FROM drafts WHERE instr(draft, documents.id))"
)


def this_process(pid: int | None = None) -> str:
    """Names a process in a way that a later one with the same id does not share."""
    process = psutil.Process(pid)
    return f"{process.pid} {process.create_time():.0f}"


def is_running(process: object) -> bool:
    with suppress(psutil.Error, ValueError):
        return process == this_process(int(str(process).split()[0]))
    return False


def add(db: apsw.Connection, document: str, chat: str, content: Iterable[Passage]) -> None:
    db.execute("INSERT OR IGNORE INTO documents VALUES (?, ?, ?)", (document, chat, this_process()))
    for passage in content:
        words = indexed_words(f"{passage.heading}\n{passage.text}")
        db.execute(
            "INSERT INTO passages (document, file, page, text, heading) VALUES (?, ?, ?, ?, ?);"
            "INSERT INTO passage_search (rowid, words) VALUES (last_insert_rowid(), ?)",
            (document, passage.file, passage.page, passage.text, passage.heading, words),
        )


def of(db: apsw.Connection, document: str, most: int = -1) -> list[Passage]:
    query = "SELECT file, page, text, heading FROM passages WHERE document = ? ORDER BY id LIMIT ?"
    return [Passage(*row) for row in db.execute(query, (document, most))]


def around(db: apsw.Connection, passage: int) -> dict[int, Passage]:
    """Gives a passage and its neighbours on the same page."""
    rows = db.execute(
        "SELECT near.id, near.file, near.page, near.text, near.heading FROM passages AS own"
        " CROSS JOIN passages AS near ON near.id BETWEEN own.id - 1 AND own.id + 1"
        " WHERE own.id = ? AND (+near.document, near.file, near.page)"
        " IS (own.document, own.file, own.page) ORDER BY near.id",
        (passage,),
    )
    return {row[0]: Passage(*row[1:]) for row in rows}


def discard(db: apsw.Connection, document: str) -> None:
    """Deletes a document, unless a message or a draft has it attached."""
    unused = f"FROM documents WHERE id = ? AND {UNUSED}"
    count = f"SELECT count(*) FROM passages WHERE document = (SELECT id {unused})"
    with search.deleting(db, "passage_search", db.execute(count, (document,)).get):
        db.execute(f"DELETE {unused}", (document,))


def abandoned(db: apsw.Connection) -> list[str]:
    """Lists the documents that nothing has attached, and that nobody is still attaching."""
    found = db.execute(f"SELECT id, added_by FROM documents WHERE {UNUSED}")
    return [document for document, process in found if not is_running(process)]


def extent(db: apsw.Connection, document: str) -> tuple[int, int]:
    """Gives how many passages a document has, and the last one's id.

    Ids only grow and passages are never edited, so any change alters one of the two.
    """
    query = "SELECT count(*), coalesce(max(id), 0) FROM passages WHERE document = ?"
    count, last = db.execute(query, (document,)).get
    return count, last


def ids(db: apsw.Connection, document: str) -> list[int]:
    query = "SELECT json_group_array(id) FROM passages WHERE document = ?"
    return list(json.loads(db.execute(query, (document,)).get))  # far quicker than row by row


def without_vectors(
    db: apsw.Connection, document: str, model: str, after: int, most: int
) -> list[Any]:
    """Lists the ids and texts, headings included, of passages that this model has not embedded."""
    return db.execute(
        "SELECT id, iif(heading = '', text, heading || char(10) || text) FROM passages"
        " WHERE document = ? AND id > ? AND NOT EXISTS"
        " (SELECT 1 FROM vectors WHERE passage = id AND model = ?) ORDER BY id LIMIT ?",
        (document, after, model, most),
    ).fetchall()


def embedded(db: apsw.Connection, document: str, model: str) -> tuple[int, int]:
    """Counts the passages that have a vector from this model, and all the passages."""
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
    """Lists a document's passages as ids and vectors."""
    return db.execute(
        "SELECT id, vector FROM passages JOIN vectors ON passage = id"
        " WHERE document = ? AND model = ? ORDER BY id",
        (document, model),
    ).fetchall()


def vectors_of(db: apsw.Connection, wanted: Sequence[int], model: str) -> list[Any]:
    """Lists those of the passages that this model has embedded, as ids and vectors."""
    return db.execute(
        "SELECT passage, vector FROM json_each(?) CROSS JOIN vectors ON passage = value"
        " WHERE model = ?",
        (json.dumps(wanted), model),
    ).fetchall()


def matching(
    db: apsw.Connection, documents: Sequence[str], phrases: Sequence[str], most: int
) -> dict[int, float]:
    """Scores the passages that have any of the phrases, best first."""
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
