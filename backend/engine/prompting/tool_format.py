"""How models write tool calls: Hermes-style JSON, Qwen's XML, Gemma's and Mistral's."""

import json
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from backend.engine.contract import Call, Tool, Turn

# Mistral's calls have no closer: each runs to the next one, or to the end.
BRACKETS = {"<tool_call>": "</tool_call>", "<|tool_call>": "<tool_call|>", "[TOOL_CALLS]": ""}
GEMMA_QUOTE = '<|"|>'
MARKERS = frozenset({*BRACKETS, *filter(None, BRACKETS.values()), "[ARGS]", GEMMA_QUOTE})
INSTRUCTIONS = """You can call these tools:
<tools>
{}
</tools>
To call one, reply with:
<tool_call>
{{"name": "the tool's name", "arguments": {{"an argument": "its value"}}}}
</tool_call>"""


def declaration(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description}
    return {"type": "function", "function": function | {"parameters": json.loads(tool.parameters)}}


def as_function(call: Call) -> dict[str, Any]:
    return {"name": call.name, "arguments": {} if call.problem else json.loads(call.arguments)}


def call_schema(tools: Sequence[Tool]) -> str:
    """Builds the schema of a Hermes-style call of any of `tools`."""
    choices = [
        {
            "type": "object",
            "properties": {
                "name": {"const": tool.name},
                # With an id of its own, its references resolve as they did at the top.
                "arguments": json.loads(tool.parameters) | {"$id": f"urn:tool:{index}"},
            },
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for index, tool in enumerate(tools)
    ]
    return json.dumps({"anyOf": choices})


def spell_out(turns: Sequence[Turn], tools: Sequence[Tool]) -> list[Turn]:
    """Tools, calls and results as ordinary text, for a template that knows nothing of them."""
    plain = []
    for turn in turns:
        if turn.role == "tool":
            plain.append(Turn("user", f"<tool_response>\n{turn.text}\n</tool_response>"))
        else:
            calls = (json.dumps(as_function(call), ensure_ascii=False) for call in turn.calls)
            written = "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in calls)
            plain.append(Turn(turn.role, turn.text + written))
    if tools:
        listed = "\n".join(json.dumps(declaration(tool), ensure_ascii=False) for tool in tools)
        own = f"{plain.pop(0).text}\n\n" if plain[0].role == "system" else ""
        plain.insert(0, Turn("system", own + INSTRUCTIONS.format(listed)))
    return plain


def xml_value(text: str, schema: object) -> object:
    """Converts an XML argument. The tool's schema says whether `1` is a number or a string."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind == "string" or (isinstance(kind, list) and "string" in kind):
        return text
    with suppress(ValueError):
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    return text


def gemma_arguments(text: str) -> object:
    """Parses Gemma's arguments: JSON with bare keys, and a token for quotation marks."""
    pieces = text.split(GEMMA_QUOTE)
    pieces[1::2] = map(json.dumps, pieces[1::2])
    pieces[::2] = (
        re.sub(r'(?<=[{,])\s*([^\s"{}\[\],:]+):', r'"\1":', each) for each in pieces[::2]
    )
    return json.loads("".join(pieces))


def name_and_arguments(body: str, tools: Sequence[Tool]) -> tuple[object, object]:
    if xml := re.fullmatch(r"<function=([^>]+)>(.*)</function>", body, re.DOTALL):
        declared: Any = next((json.loads(t.parameters) for t in tools if t.name == xml[1]), {})
        found = re.findall(r"<parameter=([^>]+)>\n?(.*?)\n?</parameter>", xml[2], re.DOTALL)
        types = declared.get("properties", {})
        return xml[1], {key: xml_value(value, types.get(key)) for key, value in found}
    if gemma := re.fullmatch(r"call:([^{]+)(\{.*)", body, re.DOTALL):
        return gemma[1], gemma_arguments(gemma[2])
    if mistral := re.fullmatch(r"([\w.-]+)\[ARGS\](.*)", body, re.DOTALL):
        return mistral[1], json.loads(mistral[2])
    call = json.loads(body)
    arguments = call.get("arguments", call.get("parameters", {}))
    return call["name"], json.loads(arguments) if isinstance(arguments, str) else arguments


def parse_call(body: str, tools: Sequence[Tool]) -> Call:
    call_id = secrets.token_hex(5)[:9]  # Mistral's templates insist on nine characters
    try:
        name, arguments = name_and_arguments(body.strip(), tools)
        if isinstance(name, str) and isinstance(arguments, dict):
            return Call(call_id, name, json.dumps(arguments, ensure_ascii=False))
        problem = "it needs a name, and an object of arguments"
    except (ValueError, KeyError, AttributeError, RecursionError) as error:
        problem = str(error)
    return Call(call_id, "malformed", body.strip(), f"The tool call is malformed: {problem}.")
