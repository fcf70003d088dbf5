"""Finds the chats in a file, a zip or a folder, and stores them as it goes."""

import io
import json
import re
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

import apsw
import ijson

from backend.errors import ParlourError
from backend.store import archive
from backend.store.archive import Archived
from backend.store.transactions import transaction
from backend.store.transfer.apps import from_jan, recognise
from backend.store.transfer.requests import Imported
from backend.store.transfer.tree import clean
from backend.workers.messages import Progress

MOST_UNPACKED = 5_000_000_000
TRANSACTION_SECONDS = 0.05  # the window writes in the gaps
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError)
MANIFEST = "This is a list of links. Download the conversations zip that it names, and import that."


class Member(NamedTuple):
    size: int
    open: Callable[[], IO[bytes]]


def members(path: Path, closing: ExitStack) -> dict[PurePosixPath, Member]:
    def on_disk(file: Path) -> Member:
        return Member(file.stat().st_size, lambda: file.open("rb"))

    if path.is_dir():
        files = (each for each in sorted(path.rglob("*.json*")) if each.is_file())
        return {
            PurePosixPath(path.name, each.relative_to(path).as_posix()): on_disk(each)
            for each in files
        }
    if not path.is_file():
        raise ParlourError(f"There is no file or folder at {path}.")
    if zipfile.is_zipfile(path):
        packed = closing.enter_context(zipfile.ZipFile(path))
        return {
            PurePosixPath(each.filename): Member(each.file_size, partial(packed.open, each))
            for each in packed.infolist()
            if each.filename.endswith((".json", ".jsonl")) and "__MACOSX" not in each.filename
        }
    if path.name in ("thread.json", "messages.jsonl"):
        return members(path.parent, closing)
    return {PurePosixPath(path.with_suffix(".json").name): on_disk(path)}


def values_in(file: IO[bytes]) -> Iterator[Any]:
    """The items of a list of chats, one at a time, or else the file's one value."""
    head = file.read(65_536)
    encoding = json.detect_encoding(head)
    start = head.decode(encoding, errors="ignore").lstrip()
    file.seek(0)
    prefix = (
        "item"
        if start.startswith("[")
        else "conversations.item"
        if re.search(r'(?<!\\)"conversations"\s*:\s*\[', start)
        else ""
    )
    text = io.TextIOWrapper(file, encoding)
    as_utf8 = SimpleNamespace(read=lambda size: text.read(size).encode())
    yield from ijson.items(as_utf8, prefix, use_float=True)


class Importer:
    def __init__(self, db: apsw.Connection, on_progress: Callable[[Progress], None]) -> None:
        self._db = db
        self._on_progress = on_progress
        self._added = self._known = 0
        self._skipped: list[str] = []
        self._done = self._total = 0
        self._position: Callable[[], int] = int

    def run(self, path: Path) -> Imported:
        with ExitStack() as closing:
            found = members(path, closing)
            self._total = sum(member.size for member in found.values())
            if self._total > MOST_UNPACKED:
                raise ParlourError(f"{path.name} unpacks to more than the limit of 5 GB.")
            batch, began = [], time.monotonic()
            for archived in self._chats(found):
                batch.append(archived)
                if (
                    sum(len(each.messages) for each in batch) > 300
                    or time.monotonic() > began + TRANSACTION_SECONDS
                ):
                    self._store(batch)
                    batch, began = [], time.monotonic()
            self._store(batch)
        if not (self._added or self._known):
            why = (
                self._skipped[0]
                if self._skipped
                else "It takes exports of ChatGPT, Claude, Open WebUI, LM Studio, Jan and Parlour."
            )
            raise ParlourError(f"Parlour found no chats in {path.name}. {why}")
        return Imported(self._added, self._known, self._skipped)

    def _store(self, batch: list[Archived]) -> None:
        with transaction(self._db):
            added = sum(archive.unpack(self._db, each) > 0 for each in batch)
        self._added, self._known = self._added + added, self._known + len(batch) - added
        self._on_progress(Progress("Importing", self._done + self._position(), self._total))

    def _chats(self, found: dict[PurePosixPath, Member]) -> Iterator[Archived]:
        for name, member in found.items():
            try:
                if name.name == "thread.json" and (
                    lines := found.get(name.with_name("messages.jsonl"))
                ):
                    yield self._jan_thread(name, member, lines)
                elif name.suffix == ".json":
                    with member.open() as file:
                        self._position = lambda: 0 if file.closed else file.tell()
                        yield from self._listed(name, file, alone=len(found) == 1)
            except (
                ijson.JSONError,
                zipfile.BadZipFile,
                zlib.error,
                EOFError,
                RuntimeError,
                *MALFORMED,
            ) as error:
                self._skipped.append(
                    f"{name} is damaged or cut short ({str(error).splitlines()[0][:80]})."
                )
            self._done, self._position = self._done + member.size, int

    def _listed(self, name: PurePosixPath, file: IO[bytes], *, alone: bool) -> Iterator[Archived]:
        folder = (
            "" if name.parent.name == "conversations" or len(name.parts) < 3 else name.parent.name
        )
        for index, data in enumerate(values_in(file), 1):
            try:
                if archived := recognise(data, folder):
                    yield archived
                elif alone and name.name.startswith("manifest"):
                    self._skipped.append(MANIFEST)
                elif alone or "conversation" in name.name.replace("conversation_asset", ""):
                    self._skipped.append(
                        f"Item {index} of {name} is not a chat of a kind that Parlour knows."
                    )
            except MALFORMED as error:
                title = clean(data.get("title") or data.get("name")) or f"Item {index} of {name}"
                why = error if isinstance(error, ValueError) else "it is malformed"
                self._skipped.append(f"“{title}” was skipped: {why}.")

    def _jan_thread(self, name: PurePosixPath, thread: Member, lines: Member) -> Archived:
        cut: list[int] = []
        with thread.open() as about, io.TextIOWrapper(lines.open(), "utf-8-sig", "replace") as text:
            archived = from_jan(json.load(about), text, cut)
        self._skipped += (
            f"Line {number} of {name.parent}/messages.jsonl is cut short." for number in cut
        )
        return archived
