"""A few daily copies of the database, each checked before an older one goes."""

import shutil
import time
from contextlib import closing
from pathlib import Path

import apsw

from backend.profile import replacing
from backend.store.database import Damaged, plain_errors

KEPT = 3
EVERY_SECONDS = 20 * 3600
RETENTION = f"Backups keep it until you have used Parlour on {KEPT} more days."


def folder_of(database: Path) -> Path:
    return database.parent / "backups"


def backups(database: Path) -> list[Path]:
    """Newest first."""
    return sorted(folder_of(database).glob("*.db"), key=lambda path: -path.stat().st_mtime)


def back_up_if_due(database: Path) -> None:
    """Blocks for as long as the copy takes, on a connection of its own."""
    existing = backups(database)
    if existing and 0 <= time.time() - existing[0].stat().st_mtime < EVERY_SECONDS:
        return
    partial = folder_of(database) / "backup.part"
    partial.parent.mkdir(exist_ok=True)
    partial.unlink(missing_ok=True)
    try:
        with plain_errors(database):
            with closing(apsw.Connection(str(database), apsw.SQLITE_OPEN_READWRITE)) as db:
                if not db.execute("SELECT count(*) FROM chats").get:
                    return  # after a loss, an empty store must not push the good copies out
                db.execute("PRAGMA synchronous = FULL; VACUUM INTO ?", (str(partial),))
            with closing(apsw.Connection(str(partial))) as copy:
                if copy.pragma("quick_check") != "ok":
                    raise Damaged(f"Your chats' file, {database}, is damaged.")
        partial.replace(partial.with_name(f"chats-{time.strftime('%Y-%m-%d-%H%M%S')}.db"))
    finally:
        partial.unlink(missing_ok=True)
    for old in backups(database)[KEPT:]:
        old.unlink()


def delete_backups(database: Path) -> None:
    for backup in backups(database):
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
