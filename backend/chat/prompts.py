"""Turns a chat into the tokens that the model reads."""

import secrets
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from backend.chat.context_window import first_remembered, least_reply_room, reply_room
from backend.chat.template import ChatTemplate, Rendered
from backend.engine.contract import Fit, Prompt, Turn
from backend.errors import TooLong

# Typing changes how the last word is cut into tokens.
UNSETTLED_TOKENS = 3
COUNTING_SLICE = 32_000


class Tokenizer(Protocol):
    def tokenize(self, text: str) -> list[int]: ...
    def tokenize_continuation(self, text: str) -> list[int]: ...
    def with_bos(self, tokens: list[int]) -> list[int]: ...
    def markers_in(self, tokens: Sequence[int]) -> set[str]: ...


class Built(NamedTuple):
    tokens: list[int]
    settled: int  # so many tokens survive more typing, and a template's rewriting of the reply
    fit: Fit
    ending: str | None  # how the template opened the reply; None for raw text
    stops: tuple[str, ...] = ()


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


class PromptBuilder:
    def __init__(self, tokenizer: Tokenizer, template: ChatTemplate, context: int) -> None:
        self._tokenizer = tokenizer
        self._template = template
        self._context = context
        # Put inside each marker that a message spells out. The tokenizer never sees across it.
        self._seam = f"\ufdd0{secrets.token_hex(8)}\ufdd1"
        self._inspect = lru_cache(maxsize=8192)(self._inspect_afresh)
        self.build = lru_cache(maxsize=2)(self._build_afresh)

        one, _ = self._encode([Turn("user", "A")])
        other, _ = self._encode([Turn("user", "1")])
        three, _ = self._encode([Turn("user", "A"), Turn("assistant", "A"), Turn("user", "A")])
        self._framing = len(one)
        self._framing_per_turn = max(0, (len(three) - len(one) - 1) // 2)
        self._closing_length = common_length(one[::-1], other[::-1])

    def _build_afresh(self, prompt: Prompt) -> Built:
        if isinstance(prompt.content, str):
            self._refuse_above(self._inspect(prompt.content)[0], self._context - 1)
            tokens = self._tokenizer.with_bos(self._tokenizer.tokenize(prompt.content))
            self._refuse_above(len(tokens), self._context - 1)
            return Built(tokens, len(tokens) - 1, Fit(len(tokens), self._context), None)

        system = [turn for turn in prompt.content[:1] if turn.role == "system"]
        turns = prompt.content[len(system) :]
        fixed = self._framing + sum(map(self._size, system))
        most = self._context - least_reply_room(self._context)
        self._refuse_above(fixed + self._inspect(turns[-1].text)[0], most)

        roles = [turn.role for turn in turns]
        first = first_remembered(roles, [*map(self._size, turns)], fixed, self._context)
        # The sizes were estimates: the template has the last word.
        for start in (first, *(at for at in range(first + 1, len(turns)) if roles[at] == "user")):
            tokens, rendered = self._encode([*system, *turns[start:]], prompt.started)
            if len(tokens) <= self._context - reply_room(self._context) // 2:
                break
        self._refuse_above(len(tokens), most)
        return Built(
            tokens,
            max(0, len(tokens) - self._closing_length - UNSETTLED_TOKENS),
            Fit(len(tokens), self._context, start, rendered.notices),
            rendered.text[-64:],
            rendered.stops,
        )

    def _refuse_above(self, tokens: int, most: int) -> None:
        if tokens > most:
            raise TooLong(
                f"This message comes to {tokens:,} tokens, and the model has room for {most:,}. "
                "Shorten it, send it in parts, or use a longer context or another model."
            )

    def _size(self, turn: Turn) -> int:
        return self._inspect(turn.text)[0] + self._framing_per_turn

    def _inspect_afresh(self, text: str) -> tuple[int, str]:
        """About how many tokens a message takes, and the message with its markers broken up."""
        # In slices, because llama.cpp takes quadratic time over a long text full of markers.
        slices = [text[at : at + COUNTING_SLICE] for at in range(0, len(text), COUNTING_SLICE)]
        tokens = [token for piece in slices for token in self._tokenizer.tokenize(piece)]
        if len(tokens) > self._context:
            return len(tokens), text  # it will never be rendered
        if len(slices) > 1:
            tokens = self._tokenizer.tokenize(text)
        while markers := self._tokenizer.markers_in(tokens):
            before = text
            for marker in markers:
                text = text.replace(marker, marker[0] + self._seam + marker[1:])
            if text == before:
                break
            tokens = self._tokenize(text)
        return len(tokens), text

    def _tokenize(self, text: str) -> list[int]:
        head, *rest = text.split(self._seam)
        tokens = self._tokenizer.tokenize(head)
        for piece in rest:
            tokens += self._tokenizer.tokenize_continuation(piece)
        return tokens

    def _encode(
        self, turns: Sequence[Turn], started: float | None = None
    ) -> tuple[list[int], Rendered]:
        guarded = [Turn(turn.role, self._inspect(turn.text)[1]) for turn in turns]
        rendered = self._template.render(guarded, started)
        return self._tokenizer.with_bos(self._tokenize(rendered.text)), rendered
