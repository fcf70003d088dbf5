"""The one folder that holds a user's data."""

import itertools
import json
import os
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import platformdirs

T = TypeVar("T")


class Profile:
    def __init__(self, root: Path | None = None) -> None:
        chosen = root or os.environ.get("PARLOUR_HOME")
        folder = chosen or platformdirs.user_data_dir("parlour", appauthor=False)
        self.root = Path(folder).expanduser().absolute()
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.root.stat().st_mode & 0o077:
            self.root.chmod(0o700)
        self.database = self.root / "chats.db"
        self.settings = self.root / "settings.json"
        self.log = self.root / "parlour.log"
        self.models = self.root / "models"
        self.snapshots = self.root / "snapshots"
        self.load_marks = self.root / "loading"
        self.api_key = self.root / "api-key"

    def key_for_api(self) -> str:
        if given := os.environ.get("PARLOUR_API_KEY"):
            return given
        if not (self.api_key.exists() and self.api_key.read_text().strip()):
            write_file(self.api_key, f"parlour-{secrets.token_urlsafe(24)}".encode())
        return self.api_key.read_text().strip()


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Writes beside `path` and renames, so that a reader or a crash never meets half a file.

    A new file is private, and an old one keeps its permissions. A link is followed. A pipe, a
    device or a file with several names is written in place.
    """
    old = path.stat() if path.exists() else None
    if old and not (stat.S_ISREG(old.st_mode) and old.st_nlink == 1):
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(".part", f"{path.name[:50]}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        if old:
            if sys.platform != "win32":
                with suppress(PermissionError):
                    os.chown(name, old.st_uid, old.st_gid)
            shutil.copymode(path, name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def read_json(path: Path, empty: T) -> tuple[T, str]:
    """Reads a dict or a list. Anything else is set aside, and the second result says where."""
    try:
        stored = json.loads(path.read_bytes())
        if isinstance(stored, type(empty)):
            return stored, ""
        why = "it holds something else"
    except FileNotFoundError:
        return empty, ""
    except ValueError as error:
        why = str(error)
    asides = (path.with_suffix(f".damaged{number or ''}") for number in itertools.count())
    aside = next(each for each in asides if not each.exists())
    with suppress(OSError):
        path.replace(aside)
    return empty, f"{path.name} cannot be read ({why}), so it has been moved to {aside}."


def write_json(path: Path, value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2)
    write_file(path, text.encode(errors="backslashreplace"))


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
