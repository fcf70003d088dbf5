"""Fetches one file so that it can be resumed, and names it only once its checksum is right."""

import glob
import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import httpx2

from backend.errors import ParlourError
from backend.models.hub.client import Hub, RemoteFile, plain_errors

TRIES_WITHOUT_PROGRESS = 3


def partial_path(file: RemoteFile, target: Path) -> Path:
    """Names a partial file for its content, so that one which changed upstream is not resumed."""
    return target.with_name(f"{target.name}.{file.digest[:16]}.part")


def bytes_present(file: RemoteFile, target: Path) -> int:
    found = [path.stat().st_size for path in (partial_path(file, target), target) if path.exists()]
    return min(file.size, *found) if found else 0


def digest_so_far(file: RemoteFile, path: Path) -> "hashlib._Hash":
    fresh = hashlib.sha256() if len(file.digest) == 64 else hashlib.sha1(b"blob %d\0" % file.size)
    with path.open("rb") as content:
        return hashlib.file_digest(content, lambda: fresh)


def download(hub: Hub, file: RemoteFile, target: Path, on_bytes: Callable[[int], None]) -> None:
    if target.exists() and digest_so_far(file, target).hexdigest() == file.digest:
        return
    partial = partial_path(file, target)
    target.parent.mkdir(parents=True, exist_ok=True)
    for outdated in set(target.parent.glob(f"{glob.escape(target.name)}.*.part")) - {partial}:
        outdated.unlink()
    partial.touch()
    digest = digest_so_far(file, partial)
    tries, furthest = 0, 0
    with partial.open("ab") as output, plain_errors(file.repo):
        while output.tell() < file.size:
            try:
                with hub.stream(file, output.tell()) as response:
                    if response.status_code != 206:  # it ignored the range and starts over
                        output.seek(output.truncate(0))
                        digest = digest_so_far(file, partial)
                    for chunk in response.iter_bytes():
                        output.write(chunk)
                        digest.update(chunk)
                        on_bytes(output.tell())
                        if output.tell() > file.size:
                            break
                if output.tell() < file.size:
                    raise httpx2.ReadError("The body ended early.")
            except httpx2.HTTPError as error:
                tries = 1 if output.tell() > furthest else tries + 1
                furthest = max(furthest, output.tell())
                refused = (
                    isinstance(error, httpx2.HTTPStatusError) and error.response.is_client_error
                )
                if refused or tries >= TRIES_WITHOUT_PROGRESS:
                    raise
                time.sleep(tries / 2)
        output.flush()
        os.fsync(output.fileno())
    if digest.hexdigest() != file.digest:
        partial.unlink()
        raise ParlourError(f"{file.name} arrived damaged: its checksum is wrong. Try again.")
    partial.replace(target)
