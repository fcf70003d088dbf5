"""The user's MCP servers, each behind a worker that can be ended when it hangs."""

import asyncio

import msgspec

from backend.chat.tools.requests import CLIENT, CallTool, ConnectTools, ToolOutput
from backend.engine.contract import Tool
from backend.errors import ParlourError
from backend.workers.worker import Worker

START_SECONDS = 60
CALL_SECONDS = 120


class Entry(msgspec.Struct, frozen=True):
    command: str
    args: list[str] = []
    env: dict[str, str] | None = None
    cwd: str | None = None
    disabled: bool = False


class Configuration(msgspec.Struct, rename="camel"):
    mcp_servers: dict[str, Entry]


def parse_servers(text: str) -> dict[str, Entry]:
    try:
        entries = msgspec.json.decode(text, type=Configuration).mcp_servers if text.strip() else {}
    except msgspec.DecodeError as error:
        raise ParlourError(f"The MCP servers in Settings cannot be read: {error}.") from None
    return {name: entry for name, entry in entries.items() if not entry.disabled}


class Server:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.tools: list[Tool] | None = None
        self._worker: Worker | None = None
        self._one_at_a_time = asyncio.Lock()

    async def start(self) -> None:
        await self._use(None, START_SECONDS)

    async def call(self, name: str, arguments: str) -> ToolOutput:
        return await self._use(CallTool(name, arguments), CALL_SECONDS)

    async def close(self) -> None:
        if worker := self._worker:
            self._worker = None
            await worker.close(at_once=True)

    async def _use(self, request: CallTool | None, seconds: float) -> ToolOutput:
        """Starts the server if need be, and calls it. Any failure ends it until the next call."""
        async with self._one_at_a_time:
            try:
                if self._worker is None:
                    self._worker, entry = Worker(CLIENT), self.entry
                    connect = ConnectTools(entry.command, entry.args, entry.env, entry.cwd)
                    self.tools = (
                        await asyncio.wait_for(self._worker.call(connect), START_SECONDS)
                    ).tools
                if request is None:
                    return ToolOutput("", False)
                return await asyncio.wait_for(self._worker.call(request), seconds)
            except BaseException as error:
                await self.close()
                if isinstance(error, TimeoutError):
                    raise ParlourError("The server did not answer in time.") from None
                raise
