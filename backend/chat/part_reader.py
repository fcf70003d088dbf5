"""Puts one request to the model about one part of a document, outside any chat's cache."""

import asyncio
from collections.abc import Callable

from backend.engine.contract import Finished, Fit, Generate, Load, Prompt, Token, Turn
from backend.engine.host import ModelHost
from backend.engine.sampling import Sampling
from backend.errors import TooLong
from backend.workers.messages import Event

USUAL_TOKENS_PER_S = 10.0
READ_FOR_EACH_WRITTEN = 6  # tokens, in the same time on a processor
NO_ROOM = (
    "The model's context has no room for this message beside a part of the document. "
    "Shorten the message, or use a longer context."
)


class PartReader:
    def __init__(self, host: ModelHost, load: Load, context: int, speed: float | None) -> None:
        self.load = load
        self.context = context
        self._host = host
        self._tokens_per_s = speed or USUAL_TOKENS_PER_S

    def seconds_for(self, read: int, written: int) -> float:
        """Guesses how long so many tokens take, until a part has been timed."""
        return (read / READ_FOR_EACH_WRITTEN + written) / self._tokens_per_s

    async def ask(
        self,
        turns: tuple[Turn, ...],
        sampling: Sampling,
        on_token: Callable[[Token], None],
        room: int,
        begun: str = "",
    ) -> Finished:
        """Streams an answer. Raises TooLong first if fewer than `room` tokens are left for it."""
        crowded = False

        def watch(event: Event) -> None:
            nonlocal crowded
            if isinstance(event, Fit) and event.tokens + room > event.context:
                crowded = True
                writing.cancel()
            elif isinstance(event, Token) and not crowded:
                on_token(event)

        # A reply that has begun has no reasoning, even from a model that cannot turn it off.
        prompt = Prompt(turns, thinking="off", begun=Turn("assistant", begun), whole=True)
        writing = asyncio.create_task(self._host.call(self.load, Generate(prompt, sampling), watch))
        try:
            await asyncio.wait([writing])
        finally:
            writing.cancel()
        if crowded:
            raise TooLong(NO_ROOM)
        return writing.result()
