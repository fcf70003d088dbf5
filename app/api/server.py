"""The local API's server, and the checks that every request passes first."""

import asyncio
import hmac
import socket
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from app.api.errors import ApiError, described, json_response
from app.api.routes import Routes
from backend.errors import ParlourError
from backend.services import Services

LOOPBACK = ("127.0.0.1", "localhost")
MOST_BODY_BYTES = 32_000_000
MOST_AUDIO_BYTES = 500_000_000
MOST_WAITING = 64
AUDIO = "/v1/audio/transcriptions"
POSTED = {
    "/v1/chat/completions": Routes.chat_completions,
    "/v1/completions": Routes.completions,
    "/v1/embeddings": Routes.embeddings,
    AUDIO: Routes.transcriptions,
}


def is_loopback(url: str) -> bool:
    try:
        return urlsplit(url).hostname in LOOPBACK
    except ValueError:
        return False


def endpoint(request: Request) -> Callable[[Routes, Request], Awaitable[Response]]:
    path = request.scope["path"]
    if listing := path == "/v1/models" or path.startswith("/v1/models/"):
        request.scope["path_params"] = {"name": path[len("/v1/models/") :]}
    elif path not in POSTED:
        raise ApiError(404, f"There is no endpoint {path}.", "unknown_url")
    if request.method != ("GET" if listing else "POST"):
        raise ApiError(405, f"{path} does not take {request.method}.")
    return Routes.models if listing else POSTED[path]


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
    def __init__(self, services: Services, port: int) -> None:
        self._services = services
        self._key = f"Bearer {services.profile.key_for_api()}".encode()
        self._active = 0
        try:
            self._socket = socket.create_server((LOOPBACK[0], port))
        except OSError:
            raise ParlourError(f"Port {port} is in use or not allowed. Pick another.") from None
        # Accepted sockets inherit it. Without it a token can wait 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"http://{LOOPBACK[0]}:{self._socket.getsockname()[1]}/v1"

    async def run(self) -> None:
        """Until it is cancelled."""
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
        request = Request(scope, exchange.receive)
        work: list[asyncio.Task[None]] = []

        def start(job: Coroutine[Any, Any, None]) -> None:
            work.append(asyncio.create_task(job))

        async def respond() -> None:
            try:
                self._admit(request, exchange)
                response = await endpoint(request)(Routes(self._services, start), request)
            except ClientDisconnect:
                return
            except Exception as error:
                response = json_response(*described(error))
            if isinstance(response, StreamingResponse):
                await response.stream_response(send)
            else:
                await response(scope, receive, send)

        self._active += 1
        start(respond())
        start(exchange.client_left())
        try:
            await asyncio.wait(work, return_when="FIRST_COMPLETED")
        finally:
            self._active -= 1
            for task in work:
                task.cancel()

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
        if self._active > 1 + MOST_WAITING:
            raise ApiError(
                429, f"{MOST_WAITING} requests are waiting already.", "rate_limit_exceeded"
            )
