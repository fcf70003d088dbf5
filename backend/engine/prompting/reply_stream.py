"""From a model's bytes to what the user may see."""

import codecs
from collections.abc import Sequence

from backend.engine.contract import Call, Tool
from backend.engine.prompting.reasoning import ReasoningSplitter, Said, unfinished_length
from backend.engine.prompting.tool_format import BRACKETS, parse_call


class CallCatcher:
    """Takes tool calls out of an answer, so that their markup is never shown."""

    def __init__(self, *, inside: bool) -> None:
        self.bodies: list[str] = []
        self._closer: str | None = "" if inside else None
        self._held = ""

    def feed(self, piece: str, *, last: bool) -> str:
        self._held += piece
        shown = ""
        while True:
            markers = [self._closer] if self._closer else list(BRACKETS)
            found = [(at, marker) for marker in markers if (at := self._held.find(marker)) >= 0]
            if not found:
                break
            at, marker = min(found)
            if self._closer is None:
                shown += self._held[:at]
            else:
                self.bodies.append(self._held[:at])
            self._held, self._closer = self._held[at + len(marker) :], BRACKETS.get(marker)
        if self._closer is None:
            end = len(self._held) - (0 if last else unfinished_length(self._held, BRACKETS))
            shown, self._held = shown + self._held[:end], self._held[end:]
        elif last:
            self.bodies.append(self._held)
        return shown


class ReplyStream:
    """Whole characters only, reasoning apart, and no part of a stop string.

    `prompt_ending` is how the template opened the reply; None marks raw text, which is not split.
    """

    def __init__(
        self,
        stops: Sequence[str],
        prompt_ending: str | None = "",
        tools: Sequence[Tool] = (),
        *,
        must_call: bool = False,
    ) -> None:
        self.stopped = False
        self._tools = tools
        self._catcher = CallCatcher(inside=must_call) if tools else None
        self._stops = [stop for stop in stops if stop]
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._splitter = None if prompt_ending is None else ReasoningSplitter(prompt_ending)
        self._held = ""

    @property
    def calls(self) -> tuple[Call, ...]:
        bodies = self._catcher.bodies if self._catcher else ()
        return tuple(parse_call(body, self._tools) for body in bodies)

    def feed(self, piece: bytes) -> Said:
        return self._advance(self._decoder.decode(piece), last=False)

    def finish(self) -> Said:
        """Gives up what was held back. Half a character is dropped."""
        return self._advance("", last=True)

    def _advance(self, text: str, *, last: bool) -> Said:
        if self.stopped:
            return Said()
        said = self._splitter.feed(text, last=last) if self._splitter else Said(text)
        if self._catcher:
            said = Said(self._catcher.feed(said.text, last=last), said.reasoning)
        if not self._stops:
            return said
        text = self._held + said.text
        # The stop string that is complete first wins, so the way the stream was cut is irrelevant.
        hits = [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]
        if hits:
            self.stopped = True
            return Said(text[: min(hits)[1]], said.reasoning)
        end = len(text) - (0 if last else unfinished_length(text, self._stops))
        self._held = text[end:]
        return Said(text[:end], said.reasoning)
