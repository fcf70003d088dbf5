"""The one folder that holds a user's data."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs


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
    """Writes beside `path` and renames, so that a reader or a crash never meets half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
