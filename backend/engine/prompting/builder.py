"""Turns a chat into the tokens that the model reads."""

import json
import re
import secrets
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from msgspec import structs

from backend.engine.contract import Call, Fit, Prompt, Tool, Turn
from backend.engine.prompting.context_window import first_remembered, least_reply_room, reply_room
from backend.engine.prompting.template import ChatTemplate, Rendered
from backend.errors import TooLong

# Typing changes how the last word is cut into tokens.
UNSETTLED_TOKENS = 3
COUNTING_SLICE = 32_000
UNSEEN = "[A picture, which this model cannot see.]\n"
UNSEEN_NOTICE = "This model cannot see the pictures in this chat."


class Tokenizer(Protocol):
    def tokenize(self, text: str) -> list[int]: ...
    def tokenize_continuation(self, text: str) -> list[int]: ...
    def with_bos(self, tokens: list[int]) -> list[int]: ...
    def markers_in(self, tokens: Sequence[int]) -> set[str]: ...


class Built(NamedTuple):
    tokens: list[int]  # a picture is a run of one negative number
    settled: int  # so many tokens survive more typing, and a template's rewriting of the reply
    fit: Fit
    ending: str | None  # how the template opened the reply; None if no reasoning can follow
    stops: tuple[str, ...] = ()
    pictures: tuple[bytes, ...] = ()  # those that the negative tokens stand for


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))


class PromptBuilder:
    def __init__(
        self,
        tokenizer: Tokenizer,
        template: ChatTemplate,
        context: int,
        picture_tokens: Callable[[bytes], list[int]] | None = None,
    ) -> None:
        self._tokenizer = tokenizer
        self._template = template
        self._context = context
        self._picture_tokens = picture_tokens
        # Put inside each marker that a message spells out. The tokenizer never sees across it.
        # With a number after it, it stands for a picture.
        self._seam = f"\ufdd0{secrets.token_hex(8)}"
        self._inspect = lru_cache(maxsize=8192)(self._inspect_afresh)
        self.build = lru_cache(maxsize=2)(self._build_afresh)

        def probe(*turns: Turn) -> list[int]:
            return self._encode(turns, Prompt(""))[0]

        one, other = probe(Turn("user", "A")), probe(Turn("user", "1"))
        three = probe(Turn("user", "A"), Turn("assistant", "A"), Turn("user", "A"))
        self._framing_per_turn = max(0, (len(three) - len(one) - 1) // 2)
        self._closing_length = common_length(one[::-1], other[::-1])

    def _build_afresh(self, prompt: Prompt) -> Built:
        if isinstance(prompt.content, str):
            self._refuse_above(self._inspect(prompt.content)[0], self._context - 1)
            tokens = self._tokenizer.with_bos(self._tokenizer.tokenize(prompt.content))
            self._refuse_above(len(tokens), self._context - 1)
            return Built(tokens, len(tokens) - 1, Fit(len(tokens), self._context), None)

        system = [turn for turn in prompt.content[:-1][:1] if turn.role == "system"]
        turns = prompt.content[len(system) :]
        roles, sizes = [turn.role for turn in turns], [*map(self._size, turns)]
        questions = [index for index, role in enumerate(roles) if role == "user"] or [0]
        most = self._context - least_reply_room(self._context)
        if prompt.whole:
            questions, most = [0], self._context - 1
        self._refuse_above(sum(map(self._size, system)) + sum(sizes[questions[-1] :]), most)

        framing = len(self._encode([*system, Turn("user", "")], prompt)[0])
        first = 0 if prompt.whole else first_remembered(roles, sizes, framing, self._context)
        # The sizes were estimates: the template has the last word.
        for start in (first, *(index for index in questions if index > first)):
            tokens, rendered = self._encode([*system, *turns[start:]], prompt)
            if len(tokens) <= self._context - reply_room(self._context) // 2:
                break
        self._refuse_above(len(tokens), most)
        notices = rendered.notices
        if not self._picture_tokens and any(turn.pictures for turn in turns[start:]):
            notices += (UNSEEN_NOTICE,)
        shown, begun = [*system, *turns[start:]], 0
        if prompt.begun:
            shown.append(prompt.begun)
            begun = self._size(prompt.begun)
        return Built(
            tokens,
            max(0, len(tokens) - begun - self._closing_length - UNSETTLED_TOKENS),
            Fit(len(tokens), self._context, roles[:start].count("user"), notices),
            None if prompt.begun else rendered.text[-64:],
            rendered.stops,
            tuple(picture for turn in shown for picture in turn.pictures),
        )

    def _refuse_above(self, tokens: int, most: int) -> None:
        if tokens > most:
            raise TooLong(
                f"This message comes to {tokens:,} tokens, and the model has room for {most:,}. "
                "Shorten it, attach it as a file, or use a longer context or another model."
            )

    def _size(self, turn: Turn) -> int:
        texts = (turn.text, turn.reasoning, *(call.arguments for call in turn.calls))
        size = self._framing_per_turn + sum(self._inspect(text)[0] for text in texts)
        if self._picture_tokens:
            size += sum(len(self._picture_tokens(picture)) for picture in turn.pictures)
        return size

    def _inspect_afresh(self, text: str) -> tuple[int, str]:
        """Counts a message's tokens roughly, and breaks up the markers that it spells out."""
        # In slices, because llama.cpp takes quadratic time over a long text full of markers.
        slices = [text[at : at + COUNTING_SLICE] for at in range(0, len(text), COUNTING_SLICE)]
        tokens = [token for piece in slices for token in self._tokenizer.tokenize(piece)]
        if len(tokens) > 2 * self._context:
            return len(tokens), ""  # it can never be sent
        if len(slices) > 1:
            tokens = self._tokenizer.tokenize(text)
        while markers := self._tokenizer.markers_in(tokens):
            before = text
            for marker in markers:
                text = text.replace(marker, f"{marker[0]}{self._seam}\ufdd1{marker[1:]}")
            if text == before:
                break
            tokens = self._tokenize(text)
        return len(tokens), text

    def _guard(self, text: str) -> str:
        count, guarded = self._inspect(text)
        self._refuse_above(count, self._context)
        return guarded

    def _guard_json(self, text: str) -> str:
        def guard(value: object) -> object:
            if isinstance(value, dict):
                return {self._guard(key): guard(each) for key, each in value.items()}
            if isinstance(value, list):
                return [guard(each) for each in value]
            return self._guard(value) if isinstance(value, str) else value

        return json.dumps(guard(json.loads(text)))

    def _guard_turn(self, turn: Turn, pictures: list[bytes]) -> Turn:
        shown = ""
        for picture in turn.pictures:
            shown += f"{self._seam}{len(pictures)}\ufdd1" if self._picture_tokens else UNSEEN
            pictures.append(picture)
        calls = tuple(
            Call(
                self._guard(c.id),
                self._guard(c.name),
                "{}" if c.problem else self._guard_json(c.arguments),
            )
            for c in turn.calls
        )
        answers, reasoning = self._guard(turn.answers), self._guard(turn.reasoning)
        return Turn(turn.role, shown + self._guard(turn.text), (), calls, answers, reasoning)

    def _tokenize(self, text: str, pictures: Sequence[bytes] = ()) -> list[int]:
        head, *rest = re.split(f"{self._seam}(\\d*)\ufdd1", text)
        tokens = self._tokenizer.tokenize(head)
        for number, piece in zip(rest[::2], rest[1::2], strict=True):
            if number and self._picture_tokens:
                tokens += self._picture_tokens(pictures[int(number)])
                tokens += self._tokenizer.tokenize(piece)
            else:
                tokens += self._tokenizer.tokenize_continuation(piece)
        return tokens

    def _encode(self, turns: Sequence[Turn], prompt: Prompt) -> tuple[list[int], Rendered]:
        pictures: list[bytes] = []
        tools = tuple(
            Tool(self._guard(t.name), self._guard(t.description), self._guard_json(t.parameters))
            for t in prompt.tools
        )
        begun = prompt.begun and self._guard_turn(prompt.begun, pictures)
        guarded = [self._guard_turn(turn, pictures) for turn in turns]
        rendered = self._template.render(guarded, structs.replace(prompt, tools=tools, begun=begun))
        return self._tokenizer.with_bos(self._tokenize(rendered.text, pictures)), rendered
