"""The folder of backups. They are numbered, so that their order does not depend on the clock."""

import re
from contextlib import closing
from pathlib import Path

import apsw
from filelock import FileLock


def folder_of(database: Path) -> Path:
    return database.parent / "backups"


def locked(database: Path) -> FileLock:
    """Keeps a backup from being made or read while deleted text is taken out of them."""
    return FileLock(database.parent / "backups.lock")


def number_of(backup: Path) -> int:
    numbered = re.match(r"(\d+)-", backup.name)
    return int(numbered[1]) if numbered else 0


def newest_first(database: Path) -> list[Path]:
    found = folder_of(database).glob("*.db")
    return sorted(found, key=lambda path: (number_of(path), path.stat().st_mtime), reverse=True)


def write_backup(db: apsw.Connection, label: str, *, replaces_namesake: bool = False) -> None:
    """Copies a database, and names the copy only once it has been checked."""
    database = Path(db.filename)
    partial = folder_of(database) / "backup.part"
    partial.parent.mkdir(exist_ok=True)
    partial.unlink(missing_ok=True)
    try:
        db.execute("PRAGMA synchronous = FULL; VACUUM INTO ?", (str(partial),))
        with closing(apsw.Connection(str(partial))) as copy:
            if copy.pragma("quick_check") != "ok":
                raise apsw.CorruptError
        number = 1 + max(map(number_of, newest_first(database)), default=0)
        namesakes = list(partial.parent.glob(f"*-{label}.db")) if replaces_namesake else []
        partial.replace(partial.with_name(f"{number:04}-{label}.db"))
        for namesake in namesakes:
            namesake.unlink()
    finally:
        partial.unlink(missing_ok=True)
