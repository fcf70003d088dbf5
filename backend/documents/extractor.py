"""The worker that reads attached files. It hands over a large one a batch at a time."""

import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from backend.conversation.messages import AttachedText, Attachment, Passage
from backend.documents.chunking import cut_into_passages, rough_tokens
from backend.documents.formats import MOST_BYTES, MOST_UNPACKED, read_file
from backend.documents.requests import Extract, Extracted
from backend.errors import ParlourError, explain
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Progress

BATCH = 200
NOT_DOCUMENTS = {"node_modules", "__pycache__"}
NAMED_SKIPS = 5


def files_below(folder: Path) -> Iterator[Path]:
    """Hidden files stay out, since they hold secrets more often than prose. So do links."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(n for n in folders if not n.startswith(".") and n not in NOT_DOCUMENTS)
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


class Extractor(Handler):
    """The first Extract gives an attachment or the first batch; each further one the next batch."""

    def __init__(self) -> None:
        self._passages: Iterator[Passage] | None = None
        self._notices: list[str] = []

    def handle(self, job: Job) -> Struct:
        if not isinstance(request := job.request, Extract):
            return super().handle(job)
        self._job = job
        if self._passages is None and (whole := self._begin(request)):
            return Extracted(attachment=whole)
        batch = list(islice(self._passages or (), BATCH))
        indexed = AttachedText(request.name, (), request.document, " ".join(self._notices))
        return Extracted(batch, None if batch else indexed)

    def _begin(self, request: Extract) -> Attachment | None:
        from backend.documents.pictures import is_picture, read_picture

        if request.picture:
            return read_picture(request.picture, request.name)
        if request.text:
            pages: Iterator[Passage] = iter([Passage(request.name, None, request.text)])
        elif (path := Path(request.path)).is_dir():
            pages = self._read_folder(path)
        elif not path.is_file():
            raise ParlourError(f"There is no file at {path}.")
        else:
            with path.open("rb") as file:
                if is_picture(head := file.read(12)) and path.stat().st_size <= MOST_BYTES:
                    return read_picture(head + file.read(), request.name)
            pages = read_file(path, request.name, self._notices)
        seen, room = [], request.room
        for page in pages:
            seen.append(page)
            if (room := room - rough_tokens(page.text[: 8 * request.room + 8]) - 16) < 0 or len(
                page.text
            ) > 8 * request.room:
                self._passages = cut_into_passages(chain(seen, pages))
                return None
        return AttachedText(request.name, tuple(seen), notice=" ".join(self._notices))

    def _read_folder(self, folder: Path) -> Iterator[Passage]:
        files, skipped, size = list(files_below(folder)), [], 0
        for index, path in enumerate(files):
            self._job.emit(Progress("Reading", index, len(files)))
            try:
                for page in read_file(
                    path, path.relative_to(folder.parent).as_posix(), self._notices
                ):
                    size += len(page.text)
                    yield page
            except (ParlourError, OSError) as error:
                skipped.append(explain(error))
            if size > MOST_UNPACKED:
                raise ParlourError(f"{folder.name} holds more than the limit of 1 GB of text.")
        if not size:
            raise ParlourError(" ".join([f"{folder.name} has no readable files.", *skipped[:1]]))
        if skipped:
            self._notices += [f"{len(skipped)} files were left out.", *skipped[:NAMED_SKIPS]]
