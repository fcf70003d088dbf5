"""Saves a chat's cache on leaving it, and brings it back on return.

A snapshot is a header's length (4 bytes), a checksum of the rest (8), the header, the whole
state, then the checkpoints before the last reply and before the next.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from backend.engine.contract import Load
from backend.engine.llama import native
from backend.engine.llama.cache import Bytes, Cache, Checkpoint
from backend.engine.llama.model import Model
from backend.engine.prompting.builder import common_length
from backend.engine.snapshots import delete_snapshots, make_room, snapshot_path
from backend.profile import replacing

FORMAT = 1
PREAMBLE = 12


class Header(msgspec.Struct):
    tokens: list[int]
    pictures: list[tuple[int, int]]
    state_size: int
    checkpoints: list[tuple[int, int, bool]]  # tokens, bytes, whether before a reply


def fingerprint(model: Model, projector: str | None) -> str:
    file = model.path.stat()
    engine = sorted((each.name, each.stat().st_size) for each in native.LIBRARIES.iterdir())
    facts = (FORMAT, engine, model.path, file.st_size, file.st_mtime_ns, model.gpu)
    return xxhash.xxh3_64_hexdigest(
        repr((*facts, model.context_length, model.tuning.cache_type, projector)).encode()
    )


def write(path: Path, header: Header, states: list[Bytes]) -> None:
    parts = [memoryview(msgspec.msgpack.encode(header)), *(state.data for state in states)]
    checksum = xxhash.xxh3_64()
    for part in parts:
        checksum.update(part)
    with suppress(OSError):  # without a snapshot the chat is only slower to reopen
        if make_room(path.parent, sum(map(len, parts))):
            with replacing(path, durable=False) as file:
                file.write(len(parts[0]).to_bytes(4, "little") + checksum.digest())
                file.writelines(parts)


class SnapshotFile:
    def __init__(self, load: Load, model: Model, cache: Cache) -> None:
        self._folder = Path(load.snapshots) if load.snapshots else None
        self._fingerprint = fingerprint(model, load.projector)
        self._cache = cache
        self._chat: str | None = None
        self._saved: list[int] = []
        self._disk = ThreadPoolExecutor(1)
        self._writing: dict[str, Future[None]] = {}

    def switch_to(self, chat: str | None, tokens: list[int]) -> None:
        if chat == self._chat:
            return
        self.save()
        # What is in the cache now is another chat's, and must not be saved under this one.
        self._chat, self._saved = chat, self._cache.tokens.copy()
        if chat and self._folder:
            if writing := self._writing.get(chat):
                writing.result()
            path = snapshot_path(self._folder, chat, self._fingerprint)
            with suppress(OSError):
                if not self._load(path, tokens):
                    path.unlink()

    def save(self) -> None:
        """Copies the state at once, and writes it on another thread."""
        cache = self._cache
        if not (self._folder and self._chat and cache.tokens) or cache.tokens == self._saved:
            return
        self.finish_writing()  # one copy in memory at a time
        self._saved = cache.tokens.copy()
        state = cache.export()
        last = cache.essential_checkpoints()
        header = Header(
            self._saved,
            cache.pictures.copy(),
            len(state),
            [(each.length, len(each.state), each.before_reply) for each in last],
        )
        path = snapshot_path(self._folder, self._chat, self._fingerprint)
        states = [state, *(point.state for point in last)]
        self._writing = {self._chat: self._disk.submit(write, path, header, states)}

    def finish_writing(self) -> None:
        while self._writing:
            self._writing.popitem()[1].result()

    def forget(self, chat: str) -> None:
        self.finish_writing()
        if chat == self._chat:
            self._chat = None
            self._cache.clear()
        if self._folder:
            delete_snapshots(self._folder, chat)

    def _load(self, path: Path, tokens: list[int]) -> bool:
        """Loads a snapshot if that saves reading. Returns False if the file is damaged."""
        try:
            data = np.memmap(path, np.uint8, "r")
            state_start = PREAMBLE + int.from_bytes(data[:4].tobytes(), "little")
            header = msgspec.msgpack.decode(data[PREAMBLE:state_start].data, type=Header)
        except ValueError:
            return False
        if common_length(header.tokens, tokens) <= common_length(self._cache.tokens, tokens):
            return True
        if xxhash.xxh3_64_digest(data[PREAMBLE:].data) != data[4:PREAMBLE].tobytes():
            return False
        end = state_start + header.state_size
        state, points = data[state_start:end], []
        for length, size, before_reply in header.checkpoints:
            points.append(Checkpoint(length, np.array(data[end : end + size]), before_reply))
            end += size
        self._cache.adopt(header.tokens.copy(), state, points, header.pictures)
        self._saved = header.tokens
        path.touch()
        return True
