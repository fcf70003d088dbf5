"""The worker that holds the connection to one MCP server."""

import json
from contextlib import ExitStack
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from msgspec import Struct

from backend.chat.tools.requests import CallTool, ConnectTools, ToolList, ToolOutput
from backend.engine.contract import Tool
from backend.errors import ParlourError
from backend.workers.jobs import Handler, Job


def innermost(error: BaseException) -> BaseException:
    return innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


class McpClient(Handler):
    def __init__(self) -> None:
        self._open = ExitStack()  # until the worker ends, which ends the server too
        self._portal = self._open.enter_context(start_blocking_portal())

    def handle(self, job: Job) -> Struct:
        try:
            match request := job.request:
                case ConnectTools():
                    return self._connect(request)
                case CallTool():
                    return self._call(request)
        except Exception as error:  # whatever a stranger's server does, it costs this call
            raise ParlourError(f"The server failed: {innermost(error)}") from None
        return super().handle(job)

    def _connect(self, request: ConnectTools) -> ToolList:
        server = StdioServerParameters(
            command=request.command, args=request.args, env=request.env, cwd=request.cwd
        )
        self._client = self._open.enter_context(
            self._portal.wrap_async_context_manager(Client(server))
        )
        tools: list[Tool] = []
        cursor: str | None = None
        while True:
            page = self._portal.call(partial(self._client.list_tools, cursor=cursor))
            tools += (
                Tool(t.name, t.description or "", json.dumps(t.input_schema)) for t in page.tools
            )
            if not (cursor := page.next_cursor):
                return ToolList(tools)

    def _call(self, request: CallTool) -> ToolOutput:
        result = self._portal.call(
            self._client.call_tool, request.name, json.loads(request.arguments)
        )
        texts = [getattr(part, "text", f"[{part.type}]") for part in result.content]
        return ToolOutput(
            "\n".join(texts) or json.dumps(result.structured_content), result.is_error
        )
