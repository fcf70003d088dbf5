"""A model's own Jinja chat template, sandboxed, and what to do when it refuses a chat."""

import faulthandler
import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from backend.engine.contract import Turn

RENDER_SECONDS = 5
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant{{ '\n' }}"
)
TRANSCRIPT = (
    "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n\n{% endfor %}Assistant:"
)
NO_TEMPLATE = "This model has no chat template, so a generic one is used."
BAD_TEMPLATE = "This model's chat template does not work here, so a generic one is used."
NO_SYSTEM = "This model takes no system prompt, so it was put before your first message."
NO_REPEATS = "This model needs turns to alternate, so messages in a row were joined."


class Rendered(NamedTuple):
    text: str
    notices: tuple[str, ...] = ()
    stops: tuple[str, ...] = ()


class GenerationTag(Extension):
    """`{% generation %}` marks text for training. Here it only passes its body through."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it so)

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes HTML, which no model was trained on."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def compile_template(source: str) -> Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, GenerationTag]
    )
    sandbox.filters["tojson"] = to_json
    return sandbox.from_string(source, globals={"raise_exception": refuse})


def join_repeats(turns: Sequence[Turn]) -> list[Turn]:
    joined: list[Turn] = []
    for turn in turns:
        if joined and joined[-1].role == turn.role:
            joined[-1] = Turn(turn.role, f"{joined[-1].text}\n\n{turn.text}")
        else:
            joined.append(turn)
    return joined


def fold_system(turns: Sequence[Turn]) -> list[Turn]:
    return [*join_repeats([Turn("user", turns[0].text), turns[1]]), *turns[2:]]


class ChatTemplate:
    def __init__(self, source: str | None, bos: str, eos: str, *, knows_chatml: bool) -> None:
        self._names = {"bos_token": bos, "eos_token": eos, "add_generation_prompt": True}
        self._generic = CHATML if knows_chatml else TRANSCRIPT
        self._source = source
        self._compiled: dict[str, Template] = {}
        probe = self._try(source, [Turn("system", "§1"), Turn("user", "§2")]) if source else None
        self._takes_system = probe is not None and "§1" in probe  # some drop it without a word

    def render(self, turns: Sequence[Turn], started: float | None = None) -> Rendered:
        if self._source:
            for attempt, notices in self._attempts(turns):
                if (text := self._try(self._source, attempt, started)) is not None:
                    return Rendered(text, notices)
        return Rendered(
            self._try(self._generic, turns) or "",
            (BAD_TEMPLATE if self._source else NO_TEMPLATE,),
            ("\n\nUser:", "\nUser:") if self._generic == TRANSCRIPT else ("<|im_end|>",),
        )

    def _attempts(self, turns: Sequence[Turn]) -> Iterator[tuple[Sequence[Turn], tuple[str, ...]]]:
        notices: tuple[str, ...] = ()
        if len(turns) > 1 and turns[0].role == "system" and not self._takes_system:
            turns, notices = fold_system(turns), (NO_SYSTEM,)
        yield turns, notices
        if len(joined := join_repeats(turns)) < len(turns):
            yield joined, (*notices, NO_REPEATS)

    def _try(self, source: str, turns: Sequence[Turn], started: float | None = None) -> str | None:
        today = datetime.now() if started is None else datetime.fromtimestamp(started)
        messages = [{"role": turn.role, "content": turn.text} for turn in turns]
        # Ends the worker: nothing gentler stops a template that is stuck inside one C call.
        faulthandler.dump_traceback_later(RENDER_SECONDS, exit=True, file=2)
        try:
            if source not in self._compiled:
                self._compiled[source] = compile_template(source)
            return self._compiled[source].render(
                messages=messages, strftime_now=today.strftime, **self._names
            )
        except Exception:  # a template is a stranger's program, and may fail in any way
            return None
        finally:
            faulthandler.cancel_dump_traceback_later()
