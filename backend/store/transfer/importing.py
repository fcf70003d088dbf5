"""Reads the chats in a file, a zip or a folder, and stores them as it goes."""

import io
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Literal, NamedTuple

import apsw

from backend.errors import ParlourError
from backend.store import archive, chats, projects
from backend.store.archive import Archived
from backend.store.transactions import transaction
from backend.store.transfer.apps import recognise
from backend.store.transfer.apps.jan import from_jan
from backend.store.transfer.apps.parlour import project_from
from backend.store.transfer.json_stream import DECODER, JsonStream
from backend.store.transfer.repairing import Repair, repair
from backend.store.transfer.requests import Imported
from backend.store.transfer.sources import UNREADABLE, Source, Sources, damage
from backend.store.transfer.values import Json, as_object, clean
from backend.workers.messages import Progress

TRANSACTION_SECONDS = 0.05  # the window writes in the gaps
TRANSACTION_MESSAGES = 300
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError)
UNSTORABLE = (OverflowError, UnicodeError, apsw.ConstraintError, apsw.TooBigError)
MANIFEST = "This is a list of links. Download the conversations zip that it names, and import that."
APPS = "It takes exports of ChatGPT, Claude, Open WebUI, LM Studio, Jan and Parlour."

Outcome = Literal["added", "updated", "known"]


class Found(NamedTuple):
    archived: Archived
    from_other_app: bool = True


class Importer:
    def __init__(self, db: apsw.Connection, on_progress: Callable[[Progress], None]) -> None:
        self._db = db
        self._on_progress = on_progress
        self._counts: Counter[Outcome] = Counter()
        self._skipped: list[str] = []  # a line for each chat
        self._damaged: list[str] = []  # a line for each file
        self._done = self._total = self._projects = 0
        self._position: Callable[[], int] = int

    def run(self, path: Path) -> Imported:
        with ExitStack() as closing:
            sources = Sources(path, closing)
            self._damaged += sources.problems
            self._total = sum(source.size for source in sources.files.values())
            batch, size, began = [], 0, time.monotonic()
            for found in self._chats(sources.files):
                batch.append(found)
                size += len(found.archived.messages)
                is_due = time.monotonic() > began + TRANSACTION_SECONDS
                # Rewriting is slow, since the old words are wiped from the search index.
                may_rewrite = chats.exists(self._db, found.archived.chat.id)
                if size > TRANSACTION_MESSAGES or is_due or may_rewrite:
                    self._store(batch)
                    batch, size, began = [], 0, time.monotonic()
            self._store(batch)
        problems = [clean(line) for line in self._skipped + self._damaged]
        if not (self._counts or self._projects):
            why = problems[0] if problems else APPS
            raise ParlourError(f"Parlour found no chats in {path.name}. {why}")
        added, known, updated = (self._counts[each] for each in ("added", "known", "updated"))
        return Imported(added, known, problems, updated, len(self._damaged), self._projects)

    def _store(self, batch: list[Found]) -> None:
        """Stores chats in one transaction, or one by one if the database refuses a value."""
        began = time.monotonic()
        try:
            with transaction(self._db):
                outcomes = [self._store_chat(*found) for found in batch]
        except UNSTORABLE:
            if len(batch) == 1:
                title = batch[0].archived.chat.title
                self._skipped.append(f"“{title}” was skipped: it has a value that cannot be saved.")
            else:
                for found in batch:
                    self._store([found])
            return
        if "updated" in outcomes:  # reading one chat leaves too short a gap
            time.sleep((time.monotonic() - began) / 4)
        self._counts.update(outcomes)
        self._on_progress(Progress("Importing", self._done + self._position(), self._total))

    def _store_chat(self, archived: Archived, from_other_app: bool) -> Outcome:
        chat = archived.chat.id
        if not chats.exists(self._db, chat):
            archive.unpack(self._db, archived)
            return "added"
        repaired = repair(self._db, archived) if from_other_app else Repair(archived)
        added = archive.unpack(self._db, repaired.archived)
        if repaired.leaf:
            chats.show_branch(self._db, chat, repaired.leaf)
        return "updated" if added or repaired.changed else "known"

    def _chats(self, files: dict[PurePosixPath, Source]) -> Iterator[Found]:
        for name, source in files.items():
            lines = files.get(name.with_name("messages.jsonl"))
            try:
                if name.name == "thread.json" and lines:
                    yield from self._jan_thread(name, source, lines)
                elif name.suffix.lower() == ".json":
                    with source.open() as file:
                        self._position = lambda: 0 if file.closed else file.tell()
                        yield from self._listed(name, file, alone=len(files) == 1)
            except (*UNREADABLE, *MALFORMED) as error:
                self._damaged.append(damage(name, error))
            self._done, self._position = self._done + source.size, int

    def _listed(self, name: PurePosixPath, file: IO[bytes], *, alone: bool) -> Iterator[Found]:
        in_folder = len(name.parts) > 2 and name.parent.name != "conversations"
        folder = name.parent.name if in_folder else ""
        # ChatGPT's list of shared links and its names for uploads hold no chats.
        holds_chats = "conversation" in name.name and not name.name.startswith(
            ("conversation_asset", "shared_conversations")
        )
        stream = JsonStream(file)
        for index, data in enumerate(stream, 1):
            try:
                if project := project_from(data):
                    with transaction(self._db):
                        projects.unpack(self._db, project)
                    self._projects += 1
                    continue
                archived = recognise(data, folder)
            except (*MALFORMED, *UNSTORABLE) as error:
                self._skip(data, f"Item {index} of {name}", error)
                continue
            if archived:
                yield Found(archived, "parlour" not in data)
            elif alone and name.name.startswith("manifest"):
                self._skipped.append(MANIFEST)
            elif alone or holds_chats:
                self._skipped.append(
                    f"Item {index} of {name} is not a chat of a kind that Parlour knows."
                )
        if stream.has_bad_bytes:
            self._damaged.append(f"{name} is not all UTF-8. What could not be read is shown as �.")

    def _jan_thread(self, name: PurePosixPath, about: Source, lines: Source) -> Iterator[Found]:
        with about.open() as file:
            thread = as_object(next(iter(JsonStream(file)), None))
        messages, cut = [], []
        with io.TextIOWrapper(lines.open(), "utf-8-sig", "replace") as text:
            for number, line in enumerate(text, 1):
                message = None
                with suppress(*MALFORMED):
                    message = DECODER.decode(line)
                if isinstance(message, dict):
                    messages.append(message)
                elif line.strip():
                    cut.append(str(number))
        if cut:
            where = f"line {cut[0]}" if len(cut) == 1 else f"lines {', '.join(cut)}"
            self._damaged.append(f"{name.parent}/messages.jsonl is cut short at {where}.")
        try:
            yield Found(from_jan(thread, messages))
        except MALFORMED as error:
            self._skip(thread, str(name.parent), error)

    def _skip(self, data: Json, place: str, error: Exception) -> None:
        title = clean(data.get("title") or data.get("name")) or place
        why = error if isinstance(error, ValueError) else "it is malformed"
        self._skipped.append(f"“{title}” was skipped: {why}.")
