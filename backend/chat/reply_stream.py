"""From a model's bytes to what the user may see."""

import codecs
from collections.abc import Sequence

from backend.chat.reasoning import ReasoningSplitter, Said, unfinished_length


class ReplyStream:
    """Whole characters only, reasoning apart, and no part of a stop string.

    `prompt_ending` is how the template opened the reply; None marks raw text, which is not split.
    """

    def __init__(self, stops: Sequence[str], prompt_ending: str | None = "") -> None:
        self.stopped = False
        self._stops = [stop for stop in stops if stop]
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._splitter = None if prompt_ending is None else ReasoningSplitter(prompt_ending)
        self._held = ""

    def feed(self, piece: bytes) -> Said:
        return self._advance(self._decoder.decode(piece), last=False)

    def finish(self) -> Said:
        """Gives up what was held back. Half a character is dropped."""
        return self._advance("", last=True)

    def _advance(self, text: str, *, last: bool) -> Said:
        if self.stopped:
            return Said()
        said = self._splitter.feed(text, last=last) if self._splitter else Said(text)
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
