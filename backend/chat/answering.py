"""Gets a reply out of a model: takes its turn, runs its tool calls, and hurries its thinking."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from msgspec import structs

from backend.chat.messages import Conversation, Draft, ToolCall, first_title
from backend.chat.reply import Reply
from backend.chat.tools.toolbox import Toolbox
from backend.chat.turns import prompt_for
from backend.engine.contract import Event, Finished, Generate, Load, Timings, Token, Turn, Usage
from backend.engine.host import ModelHost
from backend.engine.sampling import Sampling
from backend.engine.turns import Priority
from backend.engine.worker import OnEvent
from backend.errors import TooLong

MOST_ROUNDS = 8
TITLE_REQUEST = "Give this conversation a title of at most six words. Reply with the title alone."
TITLE_SAMPLING = Sampling(temperature=0, max_tokens=20, stop=("\n", '"'))


class Answerer:
    def __init__(self, host: ModelHost, toolbox: Toolbox) -> None:
        self.host = host
        self.toolbox = toolbox
        self.busy = 0
        self._turn = asyncio.Lock()  # loading another model would end the reply that is running
        self._guests = asyncio.Lock()  # they queue apart, so the user never waits behind them
        self._replies = 0
        self._lesser: asyncio.Task[Finished] | None = None
        self._titling: asyncio.Task[Finished] | None = None

    async def answer(self, reply: Reply, load: Load, sampling: Sampling) -> Finished:
        history = reply.conversation.before(reply.message)
        tools = await self.toolbox.tools(history)
        rounds = 0
        while True:
            request = Generate(prompt_for(history, reply.message, tools), sampling)
            try:
                finished = await self._write(reply, load, request)
            except TooLong:
                if not reply.message.parts:
                    raise
                return Finished("context", Usage(), Timings())
            if finished is None:
                continue
            rounds += 1
            if finished.reason != "tool_calls" or rounds == MOST_ROUNDS:
                return finished
            for call in finished.calls:
                reply.add(ToolCall(call))
            for call in finished.calls:
                reply.add(await self.toolbox.run(call, history, reply.ask_approval))

    async def serve(self, load: Load, request: Generate, on_event: OnEvent) -> Finished:
        """For anyone but the user, whose own reply pauses it. It then goes on where it was."""
        written: list[int] = []

        def note(event: Event) -> None:
            if isinstance(event, Token) and event.id is not None:
                written.append(event.id)
            on_event(event)

        self.busy += 1
        try:
            async with self._guests:
                while True:
                    async with self._turn:
                        resumed = structs.replace(request, written=tuple(written))
                        writing = self._lesser = asyncio.create_task(
                            self.host.call(load, resumed, note)
                        )
                        if self._replies:
                            writing.cancel()
                        try:
                            await asyncio.wait([writing])
                        finally:
                            writing.cancel()
                    if not writing.cancelled():
                        return writing.result()
        finally:
            self.busy -= 1

    async def title(self, conversation: Conversation, load: Load) -> str:
        """Asked as one more turn, so it reads a few tokens and the chat keeps its cache."""
        if self.busy or not self.host.is_ready(load):
            return ""
        question = Draft(TITLE_REQUEST).as_message()
        prompt = prompt_for(conversation, question, self.toolbox.known_tools(conversation))
        request = Generate(
            structs.replace(prompt, begun=Turn("assistant", 'Title: "')), TITLE_SAMPLING
        )
        events: list[Event] = []
        self._titling = asyncio.create_task(
            self.host.call(load, request, events.append, Priority.READING_AHEAD)
        )
        finished = await self._titling
        text = "".join(event.text for event in events if isinstance(event, Token))
        return first_title(text).strip(" *#.") if finished.reason == "stop" else ""

    @asynccontextmanager
    async def _users_turn(self) -> AsyncIterator[None]:
        self.busy += 1
        self._replies += 1
        for task in filter(None, (self._lesser, self._titling)):
            task.cancel()
        try:
            async with self._turn:
                yield
        finally:
            self.busy -= 1
            self._replies -= 1

    async def _write(self, reply: Reply, load: Load, request: Generate) -> Finished | None:
        """None if the user cut the thinking short."""
        reply.hurried.clear()
        async with self._users_turn():
            writing = asyncio.create_task(self.host.call(load, request, reply.take))
            hurrying = asyncio.create_task(reply.hurried.wait())
            try:
                await asyncio.wait([writing, hurrying], return_when="FIRST_COMPLETED")
                return writing.result() if writing.done() else None
            finally:
                writing.cancel()
                hurrying.cancel()
