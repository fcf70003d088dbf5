"""The worker that imports and exports, on a connection of its own, so that chat stays usable."""

from contextlib import closing
from pathlib import Path

from msgspec import Struct

from backend.profile import replacing
from backend.store.database import connect, plain_errors
from backend.store.migrations import MIGRATIONS
from backend.store.transfer.exporting import export
from backend.store.transfer.importing import Importer
from backend.store.transfer.requests import Export, Import
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Done


class Transfer(Handler):
    def handle(self, job: Job) -> Struct:
        if not isinstance(request := job.request, Import | Export):
            return super().handle(job)
        database = Path(request.database)
        with plain_errors(database), closing(connect(database, MIGRATIONS)) as db:
            if isinstance(request, Import):
                return Importer(db, job.emit).run(Path(request.path))
            pieces = export(db, request.chat, request.style)
            with replacing(Path(request.path)) as file:
                for piece in pieces:
                    job.check()
                    file.write(piece)
        return Done()
