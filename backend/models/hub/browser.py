"""The worker that looks at the Hub without downloading weights."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

import keyring
from keyring.errors import KeyringError, PasswordDeleteError
from msgspec import Struct

from backend.errors import ParlourError
from backend.models.convert.conversion import Conversion
from backend.models.convert.source import Source
from backend.models.formats.gguf_facts import gguf_facts
from backend.models.formats.header import Header, Malformed, Truncated, parse_header
from backend.models.formats.projectors import best_projector
from backend.models.hub.client import KEYRING_ENTRY, Hub, Listing, RemoteFile, plain_errors
from backend.models.hub.download import download
from backend.models.hub.fetcher import description_files
from backend.models.hub.requests import (
    Describe,
    KeepToken,
    Repositories,
    Repository,
    SearchHub,
    Variant,
)
from backend.models.hub.variants import recommended, variants
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Done

MOST_CARD_BYTES = 100_000
MOST_HEADER_BYTES = 64_000_000
HEADER_STEP = 4_000_000


def keep_token(token: str) -> None:
    try:
        if token:
            keyring.set_password(*KEYRING_ENTRY, token)
        else:
            with suppress(PasswordDeleteError):
                keyring.delete_password(*KEYRING_ENTRY)
    except KeyringError:
        raise ParlourError(
            "This computer has no keyring to keep a token in. Set HF_TOKEN instead."
        ) from None


class Browser(Handler):
    def __init__(self) -> None:
        self._hub = Hub()

    def handle(self, job: Job) -> Struct:
        match request := job.request:
            case SearchHub():
                return Repositories(self._hub.search(request.text))
            case Describe():
                return self._describe(self._hub.listing(request.repo))
            case KeepToken():
                keep_token(request.token)
                return Done()
        return super().handle(job)

    def _describe(self, listing: Listing) -> Repository:
        card = ""
        if "README.md" in listing.sizes:
            with suppress(ParlourError):
                start = self._hub.read(self._hub.file(listing, "README.md"), 0, MOST_CARD_BYTES)
                card = re.sub(r"(?s)\A---\n.*?\n---\n", "", start.decode(errors="replace"))
        if not (found := variants(listing.sizes)):
            return Repository(listing.repo, card=card, variants=[self._converted(listing)])
        best = recommended(found)
        projector = best_projector(listing.sizes)
        extra = self._size(listing, [projector]) if projector else 0
        sizes = {label: self._size(listing, names) for label, names in found.items()}
        facts, problem = None, ""
        try:
            if found[best][0].endswith(".gguf"):
                headers = [self._header(self._hub.file(listing, name)) for name in found[best]]
                facts = gguf_facts(headers, sizes[best])
        except ParlourError as error:
            problem = str(error)
        except (Malformed, ValueError, TypeError):
            problem = f"{found[best][0]} is not a valid GGUF file."
        listed = [
            Variant(label, size + extra, facts and facts.resized(size, extra), label == best)
            for label, size in sorted(sizes.items(), key=lambda pair: pair[1])
        ]
        return Repository(listing.repo, card=card, variants=listed, problem=problem)

    def _converted(self, listing: Listing) -> Variant:
        with tempfile.TemporaryDirectory() as folder:
            for name, target in description_files(listing, Path(folder)).items():
                download(self._hub, self._hub.file(listing, name), target, lambda _: None)
            source = Source(Path(folder), listing.repo)
            Conversion(source, None)
            return Variant("", self._size(listing, source.weight_files()), None, True)

    def _size(self, listing: Listing, names: list[str]) -> int:
        return sum(listing.sizes.get(name) or self._hub.file(listing, name).size for name in names)

    def _header(self, file: RemoteFile) -> Header:
        data = b""
        with plain_errors(file.repo):
            while len(data) < min(file.size, MOST_HEADER_BYTES):
                if not (more := self._hub.read(file, len(data), max(HEADER_STEP, len(data)))):
                    break
                data += more
                with suppress(Truncated):
                    return parse_header(data)
        raise Malformed
