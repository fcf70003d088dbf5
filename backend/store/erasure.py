"""Takes what was deleted for good out of every other file: backups, damaged copies and the log."""

import mmap
import os
import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import apsw

from backend.store.backup_files import folder_of, locked, newest_first
from backend.store.database import connect, plain_errors
from backend.store.migrations import MIGRATIONS
from backend.store.search import MOST_WIPED_SINGLY, deleting
from backend.store.transactions import transaction

# Removes whatever of a chat the database no longer has. It suits a backup of any version. When
# the backup was made, the words may still have been a draft, perhaps of a chat with no id yet.
ERASE = """
    DELETE FROM main.chats WHERE id = :chat AND id NOT IN (SELECT id FROM live.chats);
    DELETE FROM main.messages WHERE chat = :chat AND (role, created, parts) NOT IN
        (SELECT role, created, parts FROM live.messages WHERE chat = :chat);
    DELETE FROM main.drafts WHERE chat IN ('', :chat, :chat || ' queued');
    DELETE FROM main.documents WHERE id NOT IN (SELECT id FROM live.documents)
        AND (chat = :chat OR (chat != id AND chat NOT IN (SELECT id FROM main.chats)));
    UPDATE main.chats SET title = (SELECT title FROM live.chats WHERE id = :chat) WHERE id = :chat;
"""
ERASE_SINCE_VERSION_2 = """
    DELETE FROM main.search WHERE rowid = (SELECT number << 32 FROM main.chats WHERE id = :chat);
    DELETE FROM main.projects WHERE id = :chat;
"""


def is_pending(db: apsw.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM erasures LIMIT 1").get)


def clean_backup(backup: Path, database: Path, chats: Sequence[str]) -> None:
    made = backup.stat().st_mtime
    try:
        with closing(apsw.Connection(str(backup))) as db:
            db.set_busy_timeout(5000)
            db.execute("PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON").fetchall()
            db.execute("ATTACH ? AS live", (str(database),))
            many = MOST_WIPED_SINGLY + 1  # the whole file is written anew anyway
            with (
                transaction(db, "DEFERRED"),
                deleting(db, "search", many),
                deleting(db, "passage_search", many),
            ):
                for chat in chats:
                    db.execute(ERASE, {"chat": chat})
                    if db.pragma("user_version") > 1:
                        db.execute(ERASE_SINCE_VERSION_2, {"chat": chat})
            # A copy made without secure_delete has stale bytes in its pages.
            db.execute("VACUUM main")
        os.utime(backup, (made, made))
    except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError):
        backup.unlink()  # it can be neither cleaned nor restored


def mentions(path: Path, chats: Sequence[str]) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(chat.encode()) >= 0 for chat in chats)


def finish(database: Path) -> bool:
    """Cleans the other files. Returns False, without waiting, if a reader still needs the log."""
    with plain_errors(database), closing(connect(database, MIGRATIONS)) as db, locked(database):
        pending = dict[int, str](db.execute("SELECT id, chat FROM erasures"))
        if chats := list(set(pending.values())):
            (folder_of(database) / "backup.part").unlink(missing_ok=True)
            for backup in newest_first(database):
                clean_backup(backup, database, chats)
            # A damaged file cannot be edited. What could be read of it has been recovered.
            for aside in database.parent.glob("damaged-*"):
                if any(mentions(file, chats) for file in aside.iterdir()):
                    shutil.rmtree(aside)
        # While it waited for a reader, emptying the log would keep every writer out.
        db.set_busy_timeout(0)
        try:
            db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            db.execute("DELETE FROM erasures WHERE id <= ?", (max(pending, default=0),))
        except apsw.BusyError:
            return False
    return True
