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
from msgspec import structs

from backend.engine.contract import Prompt, Thinking, Tool, Turn
from backend.engine.prompting import tool_format
from backend.engine.prompting.reasoning import lead_to_answer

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
    """Passes through the body of `{% generation %}`, which marks text for training."""

    tags = {"generation"}  # noqa: RUF012 (Jinja declares it so)

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Writes JSON without the HTML escapes of Jinja's filter, which no model was trained on."""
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
        if joined and joined[-1].role == turn.role != "tool":
            joined[-1] = structs.replace(turn, text=f"{joined[-1].text}\n\n{turn.text}")
        else:
            joined.append(turn)
    return joined


def fold_system(turns: Sequence[Turn]) -> list[Turn]:
    return [*join_repeats([Turn("user", turns[0].text), turns[1]]), *turns[2:]]


def as_message(turn: Turn, called: dict[str, str]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": turn.text}
    if turn.role == "assistant":
        message["reasoning_content"] = ""  # some templates insist on the field
    if turn.role == "tool":
        message |= {"tool_call_id": turn.answers, "name": called.get(turn.answers, "")}
    if turn.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": tool_format.as_function(call)}
            for call in turn.calls
        ]
        if turn.reasoning:
            message["reasoning_content"] = turn.reasoning
            if not turn.text:  # gpt-oss refuses both at once
                message["thinking"] = turn.reasoning
    return message


def thinking_names(thinking: Thinking | None) -> dict[str, Any]:
    if thinking is None:
        return {}
    effort = "low" if thinking == "off" else thinking
    return {"enable_thinking": thinking != "off", "reasoning_effort": effort}


class ChatTemplate:
    def __init__(self, source: str | None, bos: str, eos: str, *, knows_chatml: bool) -> None:
        self._names: dict[str, Any] = {
            "bos_token": bos,
            "eos_token": eos,
            "add_generation_prompt": True,
        }
        self._generic = CHATML if knows_chatml else TRANSCRIPT
        self._source = source
        self._compiled: dict[str, Template] = {}
        # Some templates drop what they do not know without a word.
        turns = (Turn("system", "§1"), Turn("user", "§2"))
        self._takes_parts = False
        if not self._shows("§2", turns[1:], Prompt("")):
            self._takes_parts = True  # vision models' templates may know only lists of parts
            self._takes_parts = self._shows("§2", turns[1:], Prompt(""))
        self._takes_system = self._shows("§1", turns, Prompt(""))
        with_tool = Prompt("", tools=(Tool("probe_3", "", '{"type": "object", "properties": {}}'),))
        self._takes_tools = self._shows("probe_3", turns[1:], with_tool)

    def render(self, turns: Sequence[Turn], prompt: Prompt) -> Rendered:
        """Writes out a chat for the model. `turns` stands in for the prompt's own."""
        uses_tools = prompt.tools or any(turn.calls for turn in turns)
        spelled_out = tool_format.spell_out(turns, prompt.tools) if uses_tools else turns
        plain = structs.replace(prompt, tools=())
        if self._source:
            own = (turns, prompt) if self._takes_tools else (spelled_out, plain)
            for attempt, notices in self._attempts(own[0]):
                if (text := self._try(self._source, attempt, own[1])) is not None:
                    return Rendered(text + self._begun(text, prompt, self._source), notices)
        text = self._try(self._generic, spelled_out, plain) or ""
        return Rendered(
            text + self._begun(text, prompt, self._generic),
            (BAD_TEMPLATE if self._source else NO_TEMPLATE,),
            ("\n\nUser:", "\nUser:") if self._generic == TRANSCRIPT else ("<|im_end|>",),
        )

    def _shows(self, text: str, turns: Sequence[Turn], prompt: Prompt) -> bool:
        return text in (self._try(self._source or "", turns, prompt) or "")

    @staticmethod
    def _begun(text: str, prompt: Prompt, source: str) -> str:
        begun = prompt.begun
        return lead_to_answer(text, source, begun.reasoning) + begun.text if begun else ""

    def _attempts(self, turns: Sequence[Turn]) -> Iterator[tuple[Sequence[Turn], tuple[str, ...]]]:
        notices: tuple[str, ...] = ()
        if len(turns) > 1 and turns[0].role == "system" and not self._takes_system:
            turns, notices = fold_system(turns), (NO_SYSTEM,)
        yield turns, notices
        if len(joined := join_repeats(turns)) < len(turns):
            yield joined, (*notices, NO_REPEATS)

    def _try(self, source: str, turns: Sequence[Turn], prompt: Prompt) -> str | None:
        today = datetime.fromtimestamp(prompt.started) if prompt.started else datetime.now()
        called = {call.id: call.name for turn in turns for call in turn.calls}
        messages = [as_message(turn, called) for turn in turns]
        if self._takes_parts and source == self._source:
            for message in messages:
                message["content"] = [{"type": "text", "text": message["content"]}]
        names = self._names | thinking_names(prompt.thinking)
        if prompt.tools:
            names["tools"] = [tool_format.declaration(tool) for tool in prompt.tools]
        # Ends the worker: nothing gentler stops a template that is stuck inside one C call.
        faulthandler.dump_traceback_later(RENDER_SECONDS, exit=True, file=2)
        try:
            if source not in self._compiled:
                self._compiled[source] = compile_template(source)
            return self._compiled[source].render(
                messages=messages, strftime_now=today.strftime, **names
            )
        except Exception:  # a template is a stranger's program, and may fail in any way
            return None
        finally:
            faulthandler.cancel_dump_traceback_later()
