"""Queries on the notes that a model took on indexed documents. They go with their document."""

from collections.abc import Collection, Sequence
from hashlib import sha256

import apsw

CONTENT = "content"  # the key under which a document's own digest is kept


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def key_for(writer: str, text: str) -> str:
    """Names the note on a text. `writer` is all else that the note depends on."""
    return f"{digest(writer)} {digest(text)}"


def of(db: apsw.Connection, document: str) -> dict[str, str]:
    return dict(db.execute("SELECT key, text FROM notes WHERE document = ?", (document,)))


def add(db: apsw.Connection, document: str, key: str, text: str) -> None:
    """Keeps a note, unless its document has been deleted meanwhile."""
    query = "REPLACE INTO notes SELECT id, ?, ? FROM documents WHERE id = ?"
    db.execute(query, (key, text, document))


def drop_outdated(db: apsw.Connection, document: str, content: str, keys: Collection[str]) -> None:
    """Drops all notes but those under `keys`, if the document's digest is no longer `content`."""
    kept = of(db, document)
    if kept.get(CONTENT) != content:
        outdated = [(document, key) for key in kept if key not in keys]
        db.executemany("DELETE FROM notes WHERE document = ? AND key = ?", outdated)
        add(db, document, CONTENT, content)


def characters_in(db: apsw.Connection, documents: Sequence[str]) -> int:
    """Adds up the length of the documents' text."""
    query = "SELECT total(length(text)) FROM passages WHERE document = ?"
    return sum(int(db.execute(query, (document,)).get) for document in documents)
