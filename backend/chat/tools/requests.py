"""What the worker that holds an MCP connection is asked."""

from msgspec import Struct

from backend.engine.contract import Tool
from backend.workers.messages import Request
from backend.workers.worker import Program

CLIENT = Program("backend.chat.tools.mcp_client:McpClient")


class ToolList(Struct, frozen=True):
    tools: list[Tool]


class ConnectTools(Request[ToolList], frozen=True):
    command: str
    args: list[str]
    env: dict[str, str] | None
    cwd: str | None


class ToolOutput(Struct, frozen=True):
    text: str
    failed: bool


class CallTool(Request[ToolOutput], frozen=True):
    name: str
    arguments: str
