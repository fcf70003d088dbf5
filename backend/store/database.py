"""One SQLite connection on a thread of its own, so that work is serial and never blocks a loop."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import apsw
from filelock import FileLock
from psygnal import Signal

from backend.errors import ParlourError
from backend.store.migrations import MIGRATIONS, Migration, check_version, migrate
from backend.store.transactions import transaction

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[Concatenate[apsw.Connection, P], T]
BUSY_MILLISECONDS = 15_000


class Damaged(ParlourError):
    pass


@contextmanager
def plain_errors(path: Path | None) -> Iterator[None]:
    try:
        yield
    except apsw.FullError:
        raise ParlourError("The disk is full, so this was not saved. Free some space.") from None
    except (apsw.CorruptError, apsw.NotADBError):
        raise Damaged(
            f"Your chats' file, {path}, is damaged. See `parlour backups`, or the window's offer."
        ) from None
    except apsw.BusyError:
        raise ParlourError("Another program is holding your chats' file. Try again.") from None
    except (apsw.ReadOnlyError, apsw.CantOpenError, apsw.IOError, apsw.PermissionsError):
        raise ParlourError(f"{path} cannot be written. Check its disk and permissions.") from None


def connect(path: Path | None, migrations: Sequence[Migration]) -> apsw.Connection:
    db = apsw.Connection(str(path or ":memory:"))
    try:
        db.set_busy_timeout(BUSY_MILLISECONDS)
        db.pragma("secure_delete", True)
        if check_version(db, migrations) < len(migrations):
            if path is None:
                migrate(db, migrations)
            else:
                with FileLock(path.with_suffix(".lock")):
                    db.pragma("journal_mode", "wal")
                    migrate(db, migrations)
        db.execute(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
            "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY"
        ).fetchall()
    except BaseException:
        db.close()
        raise
    return db


class Database:
    """Runs queries one at a time. With no path, it lives in memory."""

    damaged = Signal()

    def __init__(self, path: Path | None, migrations: Sequence[Migration] = MIGRATIONS) -> None:
        self.path = path
        self._migrations = migrations
        self._thread = ThreadPoolExecutor(1, "database")
        self._db: apsw.Connection | None = None

    async def read(self, work: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run("DEFERRED", lambda db: work(db, *args, **kwargs))

    async def write(self, work: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a change, and returns once it is on the disk."""
        return await self._run("IMMEDIATE", lambda db: work(db, *args, **kwargs))

    async def while_closed(self, work: Callable[[], T]) -> T:
        def run() -> T:
            self._disconnect()
            return work()

        return await asyncio.wrap_future(self._thread.submit(run))

    async def close(self) -> None:
        await self.while_closed(lambda: None)
        self._thread.shutdown()

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    async def _run(self, mode: str, work: Callable[[apsw.Connection], T]) -> T:
        def transact() -> T:
            with plain_errors(self.path):
                db = self._db = self._db or connect(self.path, self._migrations)
                with transaction(db, mode):
                    return work(db)

        # Shielded: a write that was asked for happens, even if its caller is cancelled.
        try:
            return await asyncio.shield(asyncio.wrap_future(self._thread.submit(transact)))
        except Damaged:
            self.damaged.emit()
            raise
