"""Brings back the chats in a backup or a damaged file, and leaves newer ones as they are."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import apsw
from msgspec import Struct

from backend.errors import ParlourError
from backend.store import archive, bin, chats, projects
from backend.store.backup_files import locked
from backend.store.database import connect, plain_errors
from backend.store.migrations import MIGRATIONS, migrate
from backend.store.transactions import transaction
from backend.units import counted
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Progress, Request
from backend.workers.worker import Program

RESTORER = Program("backend.store.restoring:Restorer")


class Restored(Struct, frozen=True):
    restored: int = 0
    known: int = 0
    unreadable: int = 0
    set_aside: str = ""  # where a damaged database went

    @property
    def summary(self) -> str:
        text = f"Restored {counted(self.restored, 'chat')}; {self.known:,} needed nothing."
        if self.unreadable:
            text += f" {self.unreadable:,} could not be read."
        if self.set_aside:
            text += f" The damaged file is now in {self.set_aside}."
        return text


class Restore(Request[Restored], frozen=True):
    database: str
    source: str


def merge(db: apsw.Connection, copy: apsw.Connection, emit: Callable[[Progress], None]) -> Restored:
    restored = known = unreadable = 0
    binned: list[str] = []
    with suppress(apsw.CorruptError):
        for project in projects.where(copy, "1"):
            is_deleted = projects.named(copy, project.name) is None
            with transaction(db):
                if not (is_deleted and projects.where(db, "name = ?", project.name)):
                    projects.unpack(db, projects.pack(copy, project))
                    binned += [project.name] if is_deleted else []
    listed = copy.execute("SELECT id, deleted FROM chats").fetchall()
    for done, (chat, deleted) in enumerate(listed):
        emit(Progress("Restoring", done, len(listed)))
        try:
            archived = archive.pack(copy, str(chat))
        except (apsw.CorruptError, UnicodeDecodeError, ParlourError):
            unreadable += 1
            continue
        with transaction(db):
            if deleted and chats.exists(db, archived.chat.id):
                added = 0
            else:
                added = archive.unpack(db, archived)
            if deleted and added:
                bin.put(db, archived.chat.id)
        restored += added > 0
        known += added == 0
    with transaction(db):
        for name in binned:
            for project in projects.where(db, "name = ?", name):
                bin.put(db, project.id)
    return Restored(restored, known, unreadable)


class Restorer(Handler):
    def handle(self, job: Job) -> Struct:
        if not isinstance(request := job.request, Restore):
            return super().handle(job)
        database, source = Path(request.database), Path(request.source)
        # An old backup is migrated in a nameless copy, which leaves no file behind.
        with closing(apsw.Connection("")) as copy:
            try:
                with (
                    locked(database),
                    closing(apsw.Connection(str(source))) as original,
                    copy.backup("main", original, "main") as copying,
                ):
                    copying.step()
                migrate(copy, MIGRATIONS)
                copy.execute("SELECT id, deleted FROM chats").fetchall()
            except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError):
                raise ParlourError(f"{source.name} is damaged. Try another backup.") from None
            with plain_errors(database), closing(connect(database, MIGRATIONS)) as db:
                return merge(db, copy, job.emit)
