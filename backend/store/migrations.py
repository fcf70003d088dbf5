"""The schema, as an append-only list. The database's `user_version` counts those applied."""

from collections.abc import Sequence
from pathlib import Path

import apsw

from backend.errors import ParlourError
from backend.store.transactions import transaction

MIGRATIONS = (
    """
    CREATE TABLE chats (
        id TEXT PRIMARY KEY,
        title TEXT NOT NULL,
        created REAL NOT NULL,
        updated REAL NOT NULL,
        setup TEXT NOT NULL,
        pinned INTEGER NOT NULL,
        folder TEXT NOT NULL,
        leaf INTEGER
    );
    CREATE INDEX chats_by_update ON chats (updated);
    CREATE TABLE messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE,
        parent INTEGER,
        role TEXT NOT NULL,
        created REAL NOT NULL,
        parts TEXT NOT NULL,
        details TEXT NOT NULL
    );
    CREATE INDEX messages_by_chat ON messages (chat);
    CREATE TABLE drafts (chat TEXT PRIMARY KEY, draft TEXT NOT NULL);
    CREATE VIRTUAL TABLE search USING fts5 (words, prefix = '1 2');
    INSERT INTO search (search, rank) VALUES ('secure-delete', 1);
    CREATE TRIGGER forget_words AFTER DELETE ON messages BEGIN
        DELETE FROM search WHERE rowid = old.id;
    END;

    CREATE TABLE documents (id TEXT PRIMARY KEY, chat TEXT NOT NULL);
    CREATE TABLE passages (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        document TEXT NOT NULL REFERENCES documents ON DELETE CASCADE,
        file TEXT NOT NULL,
        page INTEGER,
        text TEXT NOT NULL
    );
    CREATE INDEX passages_by_document ON passages (document);
    CREATE TABLE vectors (
        passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
        model TEXT NOT NULL,
        vector BLOB NOT NULL
    );
    CREATE VIRTUAL TABLE passage_search USING fts5 (words, tokenize = porter);
    INSERT INTO passage_search (passage_search, rank) VALUES ('secure-delete', 1);
    CREATE TRIGGER forget_passage AFTER DELETE ON passages BEGIN
        DELETE FROM passage_search WHERE rowid = old.id;
    END;
    """,
)


def check_version(db: apsw.Connection, migrations: Sequence[str]) -> int:
    version = int(db.pragma("user_version"))
    if version > len(migrations):
        raise ParlourError(
            "Your chats were saved by a newer Parlour, and are untouched. Update to open them."
        )
    return version


def migrate(db: apsw.Connection, migrations: Sequence[str]) -> None:
    """The caller holds the lock that keeps other processes from migrating too."""
    for version in range(check_version(db, migrations), len(migrations)):
        if version:
            backup = Path(db.filename).parent / "backups" / f"before-version-{version + 1}.db"
            backup.parent.mkdir(exist_ok=True)
            backup.unlink(missing_ok=True)
            db.execute("VACUUM INTO ?", (str(backup),))
        with transaction(db):
            db.execute(migrations[version])
            db.pragma("user_version", version + 1)
