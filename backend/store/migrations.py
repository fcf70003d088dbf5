"""The schema, as an append-only list. The database's `user_version` counts those applied."""

from collections.abc import Callable, Sequence
from pathlib import Path

import apsw

from backend.conversation.messages import Draft
from backend.errors import ParlourError
from backend.store import backup_files, chats, drafts, search
from backend.store.rows import text_from
from backend.store.transactions import transaction
from backend.store.words import TOKENIZER, indexed_words

Migration = str | Callable[[apsw.Connection], None]

FIRST_SCHEMA = """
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
    """

BIN_AND_SEARCH = f"""
    ALTER TABLE chats ADD COLUMN number INTEGER;
    UPDATE chats SET number = rowid;
    CREATE UNIQUE INDEX chats_by_number ON chats (number);
    ALTER TABLE chats ADD COLUMN deleted REAL;
    DROP INDEX chats_by_update;
    CREATE INDEX chats_by_update ON chats (deleted, updated, number);
    ALTER TABLE messages ADD COLUMN deleted REAL;
    ALTER TABLE messages ADD COLUMN deleted_with INTEGER;
    CREATE INDEX messages_in_bin ON messages (deleted_with) WHERE deleted_with IS NOT NULL;
    CREATE TABLE erasures (id INTEGER PRIMARY KEY AUTOINCREMENT, chat TEXT NOT NULL);

    ALTER TABLE documents ADD COLUMN added_by TEXT;
    CREATE TABLE attached (
        message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
        document TEXT NOT NULL,
        PRIMARY KEY (message, document)
    ) WITHOUT ROWID;
    CREATE INDEX attached_by_document ON attached (document);

    ALTER TABLE passages ADD COLUMN heading TEXT NOT NULL DEFAULT '';
    CREATE TABLE notes (
        document TEXT NOT NULL REFERENCES documents ON DELETE CASCADE,
        key TEXT NOT NULL,
        text TEXT NOT NULL,
        PRIMARY KEY (document, key)
    );

    CREATE TABLE projects (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        system TEXT NOT NULL DEFAULT '',
        model TEXT,
        paths TEXT NOT NULL DEFAULT '[]',
        deleted REAL
    );
    INSERT INTO projects (id, name)
    SELECT lower(hex(randomblob(8))), folder FROM chats WHERE folder != '' GROUP BY folder;
    CREATE TABLE project_files (
        project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
        path TEXT NOT NULL,
        name TEXT NOT NULL,
        version TEXT NOT NULL,
        notice TEXT NOT NULL,
        PRIMARY KEY (project, name)
    );
    CREATE INDEX passages_by_file ON passages (document, file);

    DROP TRIGGER forget_words;
    DROP TABLE search;
    CREATE VIRTUAL TABLE search USING fts5 (words, prefix = '1 2 3', tokenize = "{TOKENIZER}");
    INSERT INTO search (search, rank) VALUES ('secure-delete', 1);
    CREATE TRIGGER forget_words AFTER DELETE ON messages BEGIN
        DELETE FROM search
        WHERE rowid = (SELECT number << 32 FROM chats WHERE id = old.chat) + old.id;
    END;
    CREATE TRIGGER forget_chat AFTER DELETE ON chats BEGIN
        DELETE FROM search WHERE rowid >= old.number << 32 AND rowid < (old.number + 1) << 32;
    END;
    DROP TABLE passage_search;
    CREATE VIRTUAL TABLE passage_search USING fts5 (words, tokenize = "porter {TOKENIZER}");
    INSERT INTO passage_search (passage_search, rank) VALUES ('secure-delete', 1);
    """


def add_bin_and_search(db: apsw.Connection) -> None:
    db.execute(BIN_AND_SEARCH)
    query = "SELECT id, CAST(title AS BLOB) FROM chats ORDER BY number"
    for chat, title in db.execute(query):
        search.index(db, chat, 0, text_from(title))
        for message in chats.all_messages(db, chat):
            chats.index_message(db, chat, message)
        if queued := drafts.load(db, f"{chat} queued"):
            drafts.save(db, chat, queued.followed_by(drafts.load(db, chat)))
            drafts.save(db, f"{chat} queued", Draft())
    for passage, text in db.execute("SELECT id, CAST(text AS BLOB) FROM passages"):
        words = indexed_words(text_from(text))
        db.execute("INSERT INTO passage_search (rowid, words) VALUES (?, ?)", (passage, words))


MIGRATIONS: tuple[Migration, ...] = (FIRST_SCHEMA, add_bin_and_search)


def check_version(db: apsw.Connection, migrations: Sequence[Migration]) -> int:
    version = int(db.pragma("user_version"))
    if version > len(migrations):
        raise ParlourError(
            "Your chats were saved by a newer Parlour, and are untouched. Update to open them."
        )
    return version


def migrate(db: apsw.Connection, migrations: Sequence[Migration]) -> None:
    """Brings a database up to date. The caller keeps other processes from migrating it too."""
    first = check_version(db, migrations)
    if 0 < first < len(migrations) and db.filename:
        with backup_files.locked(Path(db.filename)):
            backup_files.write_backup(db, f"before-version-{first + 1}", replaces_namesake=True)
    for version in range(first, len(migrations)):
        with transaction(db):
            step = migrations[version]
            if isinstance(step, str):
                db.execute(step)
            else:
                step(db)
            db.pragma("user_version", version + 1)
