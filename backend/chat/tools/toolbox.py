"""The tools that a model may call. All are off until the user enables them."""

import json
import re
from collections.abc import Awaitable, Callable
from datetime import datetime

from msgspec import structs
from psygnal import Signal

from backend.chat.reply import Verdict
from backend.chat.tools.calculator import calculate
from backend.chat.tools.servers import Server, parse_servers
from backend.conversation.messages import Conversation, Message, ToolResult
from backend.conversation.prompt import quote_passages
from backend.documents.retrieval import Retrieval
from backend.engine.contract import Call, Tool
from backend.errors import ParlourError
from backend.settings import SettingsFile

MOST_RESULT_CHARACTERS = 12_000


def taking(*names: str) -> str:
    properties = {name: {"type": "string"} for name in names}
    return json.dumps({"type": "object", "properties": properties, "required": names})


CALCULATOR = Tool(
    "calculator", "Works out arithmetic, such as sqrt(2) * 3^4.", taking("expression")
)
CLOCK = Tool("date_and_time", "Gives the local date and time.", taking())
SEARCH = Tool("search_documents", "Finds passages in the attached documents.", taking("query"))


class Toolbox:
    changed = Signal()
    failed = Signal(str)

    def __init__(self, settings: SettingsFile, retrieval: Retrieval) -> None:
        self._settings = settings
        self._retrieval = retrieval
        self._servers: dict[str, Server] = {}

    def known_tools(self, conversation: Conversation, *then: Message) -> list[Tool]:
        """Lists the tools without starting any server."""
        tools = []
        if self._settings.current.built_in_tools:
            tools += [CALCULATOR, CLOCK]
            tools += [SEARCH] if conversation.documents(*then) else []
        return tools + [
            structs.replace(tool, name=name) for name, (_, tool) in self._served().items()
        ]

    async def tools(self, conversation: Conversation) -> list[Tool]:
        await self.connect()
        return self.known_tools(conversation)

    async def connect(self) -> None:
        """Starts the servers. One that fails is reported once, and the chat goes on without it."""
        settings = self._settings.current
        try:
            wanted = parse_servers(settings.mcp_servers) if settings.mcp_tools else {}
        except ParlourError as error:
            wanted = {}
            self.failed.emit(str(error))
        for name, server in list(self._servers.items()):
            if wanted.get(name) != server.entry:
                await self._servers.pop(name).close()
        for name, entry in wanted.items():
            if (server := self._servers.setdefault(name, Server(entry))).tools is None:
                try:
                    await server.start()
                except ParlourError as error:
                    server.tools = []
                    self.failed.emit(f"The MCP server “{name}” did not start. {error}")
                self.changed.emit()

    async def run(
        self, call: Call, conversation: Conversation, approve: Callable[[Call], Awaitable[Verdict]]
    ) -> ToolResult:
        """Runs a call. A failure is a result too: the model sees it, and may put it right."""
        try:
            text, failed = await self._run(call, conversation, approve), False
        except ParlourError as error:
            text, failed = f"Error: {error}", True
        if (over := len(text) - MOST_RESULT_CHARACTERS) > 0:
            text = f"{text[:MOST_RESULT_CHARACTERS]}\n[{over:,} more characters were left out.]"
        return ToolResult(call.id, text, failed)

    async def close(self) -> None:
        while self._servers:
            await self._servers.popitem()[1].close()

    def _served(self) -> dict[str, tuple[Server, Tool]]:
        servers = self._servers if self._settings.current.mcp_tools else {}
        return {
            re.sub(r"[^\w-]", "_", f"{name}__{tool.name}"): (server, tool)
            for name, server in servers.items()
            for tool in server.tools or ()
        }

    async def _run(
        self, call: Call, conversation: Conversation, approve: Callable[[Call], Awaitable[Verdict]]
    ) -> str:
        if call.problem:
            raise ParlourError(call.problem)
        if call.name not in (names := [tool.name for tool in self.known_tools(conversation)]):
            raise ParlourError(
                f"There is no tool called {call.name}. There are: {', '.join(names)}."
            )

        def argument(name: str) -> str:
            if (value := json.loads(call.arguments).get(name)) is None:
                raise ParlourError(f"The argument “{name}” is missing.")
            return str(value)

        if call.name == CALCULATOR.name:
            return calculate(argument("expression"))
        if call.name == CLOCK.name:
            return f"{datetime.now().astimezone():%A %Y-%m-%d %H:%M:%S %Z (UTC%z)}"
        if call.name == SEARCH.name:
            documents = conversation.documents()
            found = await self._retrieval.search(conversation, documents, argument("query"))
            return quote_passages(found) or "Nothing was found."

        server, tool = self._served()[call.name]
        allowed = self._settings.current.allowed_tools
        verdict = "once" if call.name in allowed else await approve(call)
        if verdict == "no":
            raise ParlourError("The user did not allow this call.")
        if verdict == "always":
            await self._settings.update(allowed_tools=(*allowed, call.name))
        output = await server.call(tool.name, call.arguments)
        if output.failed:
            raise ParlourError(output.text)
        return output.text
