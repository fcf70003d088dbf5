"""A few daily copies of the database, and the way back from one. Every function blocks."""

import shutil
import time
from contextlib import closing, suppress
from pathlib import Path

import apsw

from backend.conversation.listings import BACKUPS_KEPT, Backup
from backend.errors import ParlourError
from backend.profile import replacing
from backend.store.backup_files import locked, newest_first, write_backup
from backend.store.database import Damaged, connect, plain_errors
from backend.store.migrations import MIGRATIONS

EVERY_SECONDS = 20 * 3600
FIRST_VERSION_WITH_BIN = 2


def chat_ids(db: apsw.Connection) -> set[object]:
    return {row[0] for row in db.execute("SELECT CAST(id AS BLOB) FROM chats")}


def describe(path: Path, present: set[object]) -> Backup:
    file = path.stat()
    with suppress(apsw.Error), closing(apsw.Connection(str(path))) as db:
        held = chat_ids(db)
        return Backup(path.stem, file.st_mtime, file.st_size, len(held), len(held - present))
    return Backup(path.stem, file.st_mtime, file.st_size, None)


def listed(database: Path) -> list[Backup]:
    """Describes the backups, newest first. The database itself may be damaged."""
    if not newest_first(database):
        return []
    present: set[object] = set()
    with suppress(apsw.Error), closing(apsw.Connection(str(database))) as db:
        db.set_busy_timeout(1000)
        present = chat_ids(db)
    with locked(database):
        return [describe(path, present) for path in newest_first(database)]


def check(database: Path) -> str:
    """Gives "ok", or what is wrong with the database.

    On a connection of its own: on an older one, FTS5 takes others' writes for damage.
    """
    try:
        with plain_errors(database), closing(connect(database, MIGRATIONS)) as db:
            return str(db.pragma("quick_check"))
    except Damaged as damage:
        return str(damage)


def find(database: Path, name: str) -> Path:
    for path in newest_first(database):
        if name in (path.stem, path.name):
            return path
    raise ParlourError(f"There is no backup called {name}. See `parlour backups`.")


def holds_lost_chats(path: Path, present: set[object]) -> bool:
    """Says whether the database lost chats that this backup has.

    Deleting takes a chat out of the backups too, so any that only a backup has was lost.
    """
    with suppress(apsw.Error), closing(apsw.Connection(str(path))) as db:
        return db.pragma("user_version") >= FIRST_VERSION_WITH_BIN and bool(chat_ids(db) - present)
    return False


def back_up_if_due(database: Path) -> None:
    with plain_errors(database), closing(connect(database, MIGRATIONS)) as db, locked(database):
        existing = newest_first(database)
        if existing and abs(time.time() - existing[0].stat().st_mtime) < EVERY_SECONDS:
            return
        if not (present := chat_ids(db)):
            return
        db.pragma("temp_store", "file")
        write_backup(db, time.strftime("%Y-%m-%d"))
        for old in newest_first(database)[BACKUPS_KEPT:]:
            if not holds_lost_chats(old, present):
                old.unlink()


def delete_backups(database: Path) -> None:
    with locked(database):
        for backup in newest_first(database):
            backup.unlink()


def set_aside(database: Path, restore: Path | None) -> Path:
    """Moves a damaged database out of the way, with its log. No connection may be open."""
    aside = database.parent / f"damaged-{time.strftime('%Y-%m-%d-%H%M%S')}"
    aside.mkdir()
    for file in database.parent.glob(f"{database.name}*"):
        file.rename(aside / file.name)
    if restore:
        with restore.open("rb") as backup, replacing(database) as restored:
            shutil.copyfileobj(backup, restored)
    return aside
