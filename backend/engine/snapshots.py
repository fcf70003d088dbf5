"""The folder of cache snapshots. They hold a chat's content, so they go when it goes."""

import shutil
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 4_000_000_000
SHARE_OF_FREE_DISK = 0.2


def snapshot_path(folder: Path, chat: str, fingerprint: str) -> Path:
    return folder / f"{chat}.{fingerprint}.snapshot"


def delete_snapshots(folder: Path, chat: str) -> None:
    for path in folder.glob(f"{chat}.*"):
        path.unlink(missing_ok=True)


def make_room(folder: Path, size: int) -> bool:
    """Drops the snapshots that were used longest ago until `size` more bytes fit."""
    folder.mkdir(exist_ok=True)
    files = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            files.append((path.stat().st_mtime, path.stat().st_size, path))
    used = sum(length for _, length, _ in files)
    cap = min(MOST_BYTES, SHARE_OF_FREE_DISK * (shutil.disk_usage(folder).free + used))
    if size > cap:
        return False
    for _, length, path in sorted(files):
        if used + size <= cap:
            break
        path.unlink(missing_ok=True)
        used -= length
    return True
