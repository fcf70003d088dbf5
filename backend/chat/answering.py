"""Gets a reply out of a model: runs its tool calls, and hurries its thinking."""

import asyncio

from msgspec import structs

from backend.chat.reply import Reply
from backend.chat.tools.toolbox import Toolbox
from backend.conversation.messages import Conversation, Draft, ToolCall, first_title
from backend.conversation.prompt import prompt_for
from backend.engine.contract import Finished, Generate, Load, Timings, Token, Turn, Usage
from backend.engine.host import ModelHost
from backend.engine.sampling import Sampling
from backend.errors import TooLong
from backend.workers.messages import Event
from backend.workers.priorities import Priority

MOST_ROUNDS = 8
TITLE_REQUEST = "Give this conversation a title of at most six words. Reply with the title alone."
TITLE_SAMPLING = Sampling(temperature=0, max_tokens=20, stop=("\n", '"'))


class Answerer:
    def __init__(self, host: ModelHost, toolbox: Toolbox) -> None:
        self.host = host
        self.toolbox = toolbox

    async def answer(
        self, reply: Reply, load: Load, sampling: Sampling, shown: Conversation | None = None
    ) -> Finished:
        """Writes a reply. `shown` is what the model sees of the chat, if not the chat itself."""
        history = reply.conversation.before(reply.message)
        tools = [] if shown else await self.toolbox.tools(history)
        rounds = 0
        while True:
            request = Generate(prompt_for(shown or history, reply.message, tools), sampling)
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

    async def title(self, conversation: Conversation, load: Load) -> str:
        """Has the model title a chat. Asked as one more turn, so the chat keeps its cache."""
        if not self.host.is_ready(load):
            return ""
        question = Draft(TITLE_REQUEST).as_message()
        prompt = prompt_for(conversation, question, self.toolbox.known_tools(conversation))
        request = Generate(
            structs.replace(prompt, begun=Turn("assistant", 'Title: "')), TITLE_SAMPLING
        )
        events: list[Event] = []
        finished = await self.host.call(load, request, events.append, Priority.READING_AHEAD)
        text = "".join(event.text for event in events if isinstance(event, Token))
        return first_title(text).strip(" *#.") if finished.reason == "stop" else ""

    async def _write(self, reply: Reply, load: Load, request: Generate) -> Finished | None:
        """Writes one round of the reply. Returns None if the user cut the thinking short."""
        reply.hurried.clear()
        writing = asyncio.create_task(self.host.call(load, request, reply.take))
        hurrying = asyncio.create_task(reply.hurried.wait())
        try:
            await asyncio.wait([writing, hurrying], return_when="FIRST_COMPLETED")
            return writing.result() if writing.done() else None
        finally:
            writing.cancel()
            hurrying.cancel()
