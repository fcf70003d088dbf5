"""The worker that downloads and converts models."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout
from msgspec import Struct

from backend.errors import ParlourError
from backend.models.convert.conversion import Conversion
from backend.models.convert.source import DESCRIPTION_FILES, Source
from backend.models.disk import require_space
from backend.models.formats.naming import safe_name
from backend.models.formats.projectors import best_projector
from backend.models.hub.client import Hub, Listing
from backend.models.hub.download import bytes_present, download
from backend.models.hub.requests import Convert, Obtained, Pull
from backend.models.hub.variants import choose, variants
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Progress

REPORT_SECONDS = 0.1


@contextmanager
def claimed(folder: Path, job: Job) -> Iterator[None]:
    """Keeps two processes from writing one model's folder."""
    locks = folder.parent / ".locks"
    locks.mkdir(parents=True, exist_ok=True)
    lock = FileLock(locks / folder.name)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        job.emit(Progress("Waiting for another download", 0, 1))
        lock.acquire()
    try:
        folder.mkdir(exist_ok=True)
        yield
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
        lock.release()


def description_files(listing: Listing, folder: Path) -> dict[str, Path]:
    has_weights = any(name.endswith(".safetensors") for name in listing.sizes)
    if "config.json" not in listing.sizes or not has_weights:
        raise ParlourError(
            f"{listing.repo} has no GGUF or safetensors weights. Look for a GGUF version of it."
        )
    return {name: folder / name for name in DESCRIPTION_FILES if name in listing.sizes}


class Fetcher(Handler):
    def __init__(self) -> None:
        self._hub = Hub()

    def handle(self, job: Job) -> Struct:
        match request := job.request:
            case Pull():
                listing = self._hub.listing(request.repo)
                with claimed(Path(request.folder), job):
                    return Obtained(str(self._pull(listing, request, job)))
            case Convert():
                conversion = Conversion(Source(Path(request.source)), request.quant)
                with claimed(Path(request.folder), job):
                    return Obtained(str(conversion.run(Path(request.folder), job.emit)))
        return super().handle(job)

    def _pull(self, listing: Listing, request: Pull, job: Job) -> Path:
        folder = Path(request.folder)
        if found := variants(listing.sizes):
            names = choose(request.repo, found, request.quant, or_nearest=request.or_nearest)
            if projector := best_projector(listing.sizes):
                names = [*names, projector]
            targets = {name: folder / safe_name(PurePosixPath(name).name) for name in names}
            self._fetch(listing, targets, job)
            return targets[names[0]]
        originals = folder / "original"
        small = description_files(listing, originals)
        originals.mkdir(exist_ok=True)
        self._fetch(listing, small, None)
        try:
            source = Source(originals, request.repo)
            conversion = Conversion(source, request.quant)
            weights = {name: originals / name for name in source.weight_files()}
        except ParlourError:
            shutil.rmtree(originals)
            raise
        self._fetch(listing, weights, job, copies=3)
        path = conversion.run(folder, job.emit)
        shutil.rmtree(originals)
        return path

    def _fetch(
        self, listing: Listing, targets: dict[str, Path], job: Job | None, copies: int = 1
    ) -> None:
        files = {self._hub.file(listing, name): target for name, target in targets.items()}
        total = sum(file.size for file in files)
        done = 0
        reported = 0.0

        def report(present: int) -> None:
            nonlocal reported
            if job and time.monotonic() > reported + REPORT_SECONDS:
                reported = time.monotonic()
                job.emit(Progress("Downloading", done + present, total, in_bytes=True))

        present = sum(bytes_present(file, target) for file, target in files.items())
        require_space(next(iter(targets.values())).parent, total * copies - present)
        for file, target in files.items():
            download(self._hub, file, target, report)
            done += file.size
