"""One window for each profile, and the local socket through which commands reach it."""

import asyncio
import secrets
import threading
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from typing import Any, Protocol, cast

import msgspec
from filelock import FileLock, Timeout

from backend.errors import ParlourError
from backend.profile import Profile, write_file
from backend.tasks import Tasks, log_bug
from backend.workers.messages import Event, OnEvent, R, Request
from backend.workers.wire import Failure, Packed

Handler = Callable[[Request[Any], OnEvent], Awaitable[msgspec.Struct]]
GONE = (EOFError, OSError, AuthenticationError)
POLL_SECONDS = 0.1


class Channel(Protocol):
    """A socket's connection, or a named pipe's on Windows."""

    def poll(self, timeout: float) -> bool: ...
    def recv_bytes(self) -> bytes: ...
    def send_bytes(self, buf: bytes) -> None: ...
    def close(self) -> None: ...


class Address(msgspec.Struct):
    path: str
    key: bytes


class Instance:
    def __init__(self, profile: Profile) -> None:
        self._lock = FileLock(profile.root / "window.lock")
        self._address_file = profile.root / "window.json"
        self._listener: Listener | None = None

    def claim(self) -> bool:
        """Takes the profile's lock. The system releases it when its holder dies."""
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def serve(self, handle: Handler, tasks: Tasks) -> None:
        loop = asyncio.get_event_loop()
        key = secrets.token_bytes(32)
        # A socket in a private folder, or a named pipe on Windows.
        listener = self._listener = Listener(authkey=key)
        with suppress(OSError):  # on a full disk the window still opens
            write_file(self._address_file, msgspec.json.encode(Address(str(listener.address), key)))

        def begin(connection: Channel) -> None:
            tasks.start(answer(connection, handle))

        def accept() -> None:
            while self._listener:
                with suppress(*GONE):
                    connection = listener.accept()
                    if self._listener:
                        loop.call_soon_threadsafe(begin, connection)

        threading.Thread(target=accept, daemon=True).start()

    def stop_serving(self) -> None:
        if listener := self._listener:
            self._listener = None
            if connection := self.connect():  # wakes the thread that waits in accept
                connection.close()
            listener.close()
            self._address_file.unlink(missing_ok=True)

    def release(self) -> None:
        self.stop_serving()
        self._lock.release()

    def connect(self) -> Channel | None:
        with suppress(*GONE, msgspec.DecodeError):
            address = msgspec.json.decode(self._address_file.read_bytes(), type=Address)
            return Client(address.path, authkey=address.key)
        return None


async def receive(connection: Channel) -> bytes:
    """Polls, so that a cancelled wait leaves no thread behind."""
    while not await asyncio.to_thread(connection.poll, POLL_SECONDS):
        pass
    return await asyncio.to_thread(connection.recv_bytes)


async def answer(connection: Channel, handle: Handler) -> None:
    outbox: asyncio.Queue[msgspec.Struct] = asyncio.Queue()

    async def work(command: Request[Any]) -> None:
        try:
            outbox.put_nowait(await handle(command, outbox.put_nowait))
        except Exception as error:
            log_bug(error)
            outbox.put_nowait(Failure.of(error))

    async def deliver() -> None:
        while True:
            # Whatever has piled up goes in one message: a slow reader never holds up the window.
            batch = [await outbox.get(), *(outbox.get_nowait() for _ in range(outbox.qsize()))]
            packed = [Packed.of(message) for message in batch]
            await asyncio.to_thread(connection.send_bytes, msgspec.msgpack.encode(packed))

    with closing(connection), suppress(*GONE, msgspec.DecodeError):
        command = msgspec.msgpack.decode(await receive(connection), type=Packed).unpack()
        running = [asyncio.create_task(work(command)), asyncio.create_task(deliver())]
        try:
            await receive(connection)  # ends when the caller hangs up, finished or not
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)


def relay(connection: Channel, command: Request[R], on_event: OnEvent) -> R:
    decoder = msgspec.msgpack.Decoder(list[Packed])
    with closing(connection):
        connection.send_bytes(msgspec.msgpack.encode(Packed.of(command)))
        while True:
            try:
                batch = decoder.decode(connection.recv_bytes())
            except GONE:
                raise ParlourError("The window closed before this was finished.") from None
            for message in map(Packed.unpack, batch):
                if isinstance(message, Failure):
                    raise message.error()
                if not isinstance(message, Event):
                    return cast(R, message)
                on_event(message)
