"""The worker that reads attached files. It hands over a large one a batch at a time."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from backend.conversation.messages import AttachedText, Attachment, Passage
from backend.documents.chunking import cut_into_passages, rough_tokens
from backend.documents.folders import files_below
from backend.documents.memory_cap import TOO_MUCH_MEMORY, cap_memory
from backend.documents.pictures import has_pages, is_picture, read_picture
from backend.documents.readers.files import file_bytes, read_file, read_passages
from backend.documents.readers.source import MOST_UNPACKED, Source
from backend.documents.requests import Extract, Extracted, readable_name
from backend.errors import ParlourError, explain
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Event, Progress

BATCH = 200
NAMED_NOTICES = 5


class Extractor(Handler):
    """The first Extract gives an attachment or the first batch; each further one the next batch."""

    def __init__(self) -> None:
        cap_memory()
        self._passages: Iterator[Passage] | None = None
        self._notices: list[str] = []

    def handle(self, job: Job) -> Struct:
        if not isinstance(request := job.request, Extract):
            return super().handle(job)
        self._job = job
        try:
            if self._passages is None and (whole := self._begin(request)):
                return Extracted(attachment=whole)
            batch = list(islice(self._passages or (), BATCH))
        except BaseException as error:
            self._passages, self._notices = None, []
            if isinstance(error, MemoryError):
                raise ParlourError(TOO_MUCH_MEMORY) from None
            raise
        if batch:
            return Extracted(batch)
        indexed = AttachedText(request.name, (), request.document, self._notice())
        self._passages, self._notices = None, []  # ready for another file
        return Extracted(attachment=indexed)

    def _notice(self) -> str:
        return " ".join(dict.fromkeys(self._notices))

    def _report(self, event: Event) -> None:
        """Passes on progress to whichever request is running, and stops if that is cancelled."""
        self._job.check()
        self._job.emit(event)

    def _begin(self, request: Extract) -> Attachment | None:
        if request.text:
            pages: Iterator[Passage] = iter([Passage(request.name, None, request.text)])
        elif request.picture or request.file.is_file():
            data = request.picture or file_bytes(request.file, request.name)
            is_shown = request.picture or (is_picture(data) and not has_pages(data, request.name))
            if is_shown and request.sees_pictures:
                return read_picture(data, request.name)
            pages = read_passages(Source(request.name, data, self._notices, self._report))
        elif request.file.is_dir():
            pages = self._read_folder(request.file, request.name)
        else:
            raise ParlourError(f"There is no file at {readable_name(str(request.file))}.")
        seen, room = [], request.room
        for page in pages:
            seen.append(page)
            room -= rough_tokens(page.text[: 8 * request.room + 8]) + 16
            if room < 0 or len(page.text) > 8 * request.room:
                self._passages = cut_into_passages(chain(seen, pages))
                return None
        return AttachedText(request.name, tuple(seen), notice=self._notice())

    def _read_folder(self, folder: Path, name: str) -> Iterator[Passage]:
        files, size = list(files_below(folder)), 0
        skipped: list[str] = []
        notices: list[str] = []
        for index, path in enumerate(files):
            self._report(Progress("Reading", index, len(files)))
            inner = readable_name(path.relative_to(folder.parent).as_posix())
            try:
                for page in read_file(path, inner, notices, self._report):
                    size += len(page.text)
                    yield page
            except (ParlourError, OSError) as error:
                skipped.append(readable_name(explain(error)))
            if size > MOST_UNPACKED:
                raise ParlourError(f"{name} holds more than the limit of 1 GB of text.")
        if not size:
            raise ParlourError(" ".join([f"{name} has no readable files.", *skipped[:1]]))
        if skipped:
            count = "1 file was" if len(skipped) == 1 else f"{len(skipped):,} files were"
            self._notices += [f"{count} left out.", *skipped[:NAMED_NOTICES]]
        self._notices += notices[:NAMED_NOTICES]
        if len(notices) > NAMED_NOTICES:
            self._notices.append(f"There are {len(notices) - NAMED_NOTICES:,} more such notes.")
