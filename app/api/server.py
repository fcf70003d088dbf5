"""The local API's server, and the checks that every request passes first."""

import asyncio
import hmac
import socket
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from urllib.parse import urlsplit

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Router
from starlette.types import Message, Receive, Scope, Send

from app.api.errors import ApiError, described, json_response
from app.api.routes import AUDIO, Endpoints
from backend.errors import ParlourError
from backend.inference import Inference

LOOPBACK = ("127.0.0.1", "localhost")
MOST_BODY_BYTES = 32_000_000
MOST_AUDIO_BYTES = 500_000_000


def is_loopback(url: str) -> bool:
    try:
        return urlsplit(url).hostname in LOOPBACK
    except ValueError:
        return False


class Exchange:
    """One request's connection: it bounds the body, and notices when the client leaves."""

    def __init__(self, receive: Receive, most_bytes: int) -> None:
        self._receive = receive
        self._most = most_bytes
        self._size = 0
        self._body_read = asyncio.Event()

    def check(self, size: int) -> None:
        if size > self._most:
            raise ApiError(413, f"The request is over the limit of {self._most // 10**6} MB.")

    async def receive(self) -> Message:
        message = await self._receive()
        self._size += len(message.get("body", b""))
        self.check(self._size)
        if not message.get("more_body"):
            self._body_read.set()
        return message

    async def client_left(self) -> None:
        await self._body_read.wait()
        await self._receive()


class Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the app's to handle


class ApiServer:
    def __init__(self, inference: Inference, key: str, port: int) -> None:
        self._router = Router(Endpoints(inference).routes(), redirect_slashes=False)
        self._key = f"Bearer {key}".encode()
        try:
            self._socket = socket.create_server((LOOPBACK[0], port))
        except OSError:
            raise ParlourError(f"Port {port} is in use or not allowed. Pick another.") from None
        # Accepted sockets inherit it. Without it a token can wait 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://{LOOPBACK[0]}:{self._socket.getsockname()[1]}/v1"

    async def run(self) -> None:
        """Serves until it is cancelled."""
        server = Uvicorn(
            uvicorn.Config(
                self.handle,
                interface="asgi3",
                http="h11",
                ws="none",
                lifespan="off",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_graceful_shutdown=0,
            )
        )
        serving = asyncio.create_task(server.serve([self._socket]))
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = True
            await serving

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = Exchange(
            receive, MOST_AUDIO_BYTES if scope["path"] == AUDIO else MOST_BODY_BYTES
        )
        work = [
            asyncio.create_task(self._respond(scope, exchange, send)),
            asyncio.create_task(exchange.client_left()),
        ]
        try:
            await asyncio.wait(work, return_when="FIRST_COMPLETED")
        finally:
            for task in work:
                task.cancel()

    async def _respond(self, scope: Scope, exchange: Exchange, send: Send) -> None:
        async with AsyncExitStack() as cleanup:
            # With an app named, the router raises its 404 and 405, which then get our shape.
            scope = {**scope, "app": self, "cleanup": cleanup}
            try:
                self._admit(Request(scope), exchange)
                await self._router(scope, exchange.receive, send)
            except ClientDisconnect:
                pass
            except Exception as error:
                await json_response(*described(error))(scope, exchange.receive, send)

    def _admit(self, request: Request, exchange: Exchange) -> None:
        headers = request.headers
        # A web page can reach loopback, also under a name of its own that it has pointed here.
        if not is_loopback(f"//{headers.get('host', '')}") or not is_loopback(
            headers.get("origin", "//localhost")
        ):
            raise ApiError(403, "Only programs on this computer may use the API.")
        if not hmac.compare_digest(headers.get("authorization", "").encode("latin-1"), self._key):
            raise ApiError(401, "The API key is missing or wrong.", "invalid_api_key")
        exchange.check(int(headers.get("content-length", 0)))
