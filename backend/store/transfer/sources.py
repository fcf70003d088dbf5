"""Finds the JSON files in a folder or a zip, and in the zips inside them."""

import lzma
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from backend.errors import ParlourError

MOST_UNPACKED = 5_000_000_000
MOST_ZIP_DEPTH = 3
# RuntimeError is a password, or a kind of compression that Python lacks.
UNREADABLE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


class Source(NamedTuple):
    size: int
    open: Callable[[], IO[bytes]]


def damage(name: PurePosixPath, error: Exception) -> str:
    cause = str(error).partition("\n")[0][:80] or "it ends early"
    return f"{name} is damaged or cut short ({cause})."


def on_disk(file: Path) -> Source:
    return Source(file.stat().st_size, lambda: file.open("rb"))


class Sources:
    """The files to read, which can be opened until `closing` ends. Nothing is written to disk."""

    def __init__(self, path: Path, closing: ExitStack) -> None:
        self.files: dict[PurePosixPath, Source] = {}
        self.problems: list[str] = []
        self._path = path
        self._closing = closing
        self._unpacked = 0
        if path.is_dir():
            self._add_folder(path)
        elif not path.is_file():
            raise ParlourError(f"There is no file or folder at {path}.")
        elif zipfile.is_zipfile(path):
            self._add_zip(PurePosixPath(), on_disk(path), depth=1)
        elif path.name in ("thread.json", "messages.jsonl"):
            self._add_folder(path.parent)
        else:
            self._count(path.stat().st_size)
            self.files[PurePosixPath(path.with_suffix(".json").name)] = on_disk(path)

    def _add_folder(self, folder: Path) -> None:
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                name = PurePosixPath(folder.name, file.relative_to(folder).as_posix())
                self._add(name, on_disk(file), depth=0)

    def _add(self, name: PurePosixPath, source: Source, depth: int) -> None:
        suffix = name.suffix.lower()
        if "__MACOSX" in name.parts:
            return
        if suffix in (".json", ".jsonl"):
            self._count(source.size)
            self.files[name] = source
        elif suffix == ".zip" and depth == MOST_ZIP_DEPTH:
            self.problems.append(f"{name} is inside too many zips. Unpack it, and import that.")
        elif suffix == ".zip":
            self._count(source.size if depth else 0)
            self._add_zip(name, source, depth + 1)

    def _add_zip(self, name: PurePosixPath, source: Source, depth: int) -> None:
        try:
            file = self._closing.enter_context(source.open())
            packed = self._closing.enter_context(zipfile.ZipFile(file))
        except (*UNREADABLE, ValueError) as error:
            self.problems.append(damage(PurePosixPath(name.name or self._path.name), error))
            return
        for each in packed.infolist():
            member = Source(each.file_size, partial(packed.open, each))
            self._add(name / each.filename.lstrip("/"), member, depth)

    def _count(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > MOST_UNPACKED:
            raise ParlourError(f"{self._path.name} unpacks to more than the limit of 5 GB.")
