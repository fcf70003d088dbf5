import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.chat.tools import servers
from backend.chat.tools.calculator import calculate
from backend.conversation.messages import ToolResult
from backend.engine.contract import Call, Prompt, Tool, Turn
from backend.engine.prompting.reply_stream import ReplyStream
from backend.engine.prompting.template import ChatTemplate
from backend.engine.prompting.tool_format import MARKERS
from backend.errors import ParlourError

TYPES = {
    "town": "string",
    "code": "string",
    "days": "integer",
    "exact": "boolean",
    "where": "object",
}
WEATHER = Tool(
    "weather",
    "The weather.",
    json.dumps(
        {
            "type": "object",
            "properties": {n: {"type": t, "description": n} for n, t in TYPES.items()},
        }
    ),
)
ARGUMENTS = {
    "town": 'Zü"rich, {a:b}\n2',
    "code": "8000",
    "days": 3,
    "exact": True,
    "where": {"near": ["lake", 2.5]},
}
SERVER = """
import os, time
from mcp.server import MCPServer
server = MCPServer("test")

@server.tool()
def shout(text: str) -> str:
    if text == "hang": time.sleep(600)
    if text == "die": os._exit(1)
    return text.upper()

server.run()
"""


def calling(name, **arguments):
    """The repeater echoes this as its own call, and then echoes the result."""
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("Qwen3.5-4B", "<|im_end|>"),
        ("google-gemma-4-31B-it", "<|tool_response>"),
        ("mistralai-Ministral-3-14B-Reasoning-2512", "</s>"),
        ("openai-gpt-oss-120b", "<|call|>"),
        ("Qwen-Qwen2.5-7B-Instruct", "<|im_end|>"),
        (
            "microsoft-Phi-3.5-mini-instruct",
            "<|end|>",
        ),  # it knows no tools, so they are spelled out
    ],
)
def test_a_call_is_parsed_back_from_what_the_real_template_renders(upstream, name, ending):
    template = ChatTemplate(
        (upstream / "templates" / f"{name}.jinja").read_text(), "<s>", "</s>", knows_chatml=False
    )
    prompt = Prompt("", tools=(WEATHER,), thinking="medium")
    question = Turn("user", "Will it rain?")
    call = Turn("assistant", "", calls=(Call("abcdefghi", "weather", json.dumps(ARGUMENTS)),))
    opening = template.render([question], prompt).text
    whole = template.render([question, call, Turn("tool", "Drizzle", answers="abcdefghi")], prompt)
    assert whole.text.startswith(opening) and "Drizzle" in whole.text and "The weather." in opening
    assert not whole.notices
    stream = ReplyStream((), opening, prompt.tools)
    written = whole.text[len(opening) :].partition(ending)[0]
    said = [*(stream.feed(letter.encode()) for letter in written), stream.finish()]
    assert "".join(each.text for each in said).strip() == ""
    assert [(each.name, json.loads(each.arguments)) for each in stream.calls] == [
        ("weather", ARGUMENTS)
    ]


@given(
    st.lists(
        st.sampled_from([*sorted(MARKERS), '{"name": "a"}', "a", "{}", "call:a", "<", " "]),
        max_size=10,
    ).map("".join),
    st.data(),
)
def test_any_split_finds_the_same_calls(text, data):
    def parsed(pieces):
        stream = ReplyStream((), "", [WEATHER])
        shown = "".join(
            each.text
            for each in [*(stream.feed(piece.encode()) for piece in pieces), stream.finish()]
        )
        return shown, [(call.name, call.arguments, call.problem) for call in stream.calls]

    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)))))
    assert parsed(
        [text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    ) == parsed([text])
    assert "<tool_call>" not in parsed([text])[0]


def test_the_calculator_does_arithmetic_and_nothing_else():
    assert [calculate(each) for each in ("2^10 + 1", "0.1 + 0.2", "sqrt(16) × -2")] == [
        "1025",
        "0.3",
        "-8",
    ]
    for refused in (
        "__import__('os')",
        "9**9**9",
        "1/0",
        "'a' * 9",
        "(1).real",
        "round(1, 10**9, 2)",
    ):
        with pytest.raises(ParlourError):
            calculate(refused)


async def test_tools_are_off_until_enabled_and_errors_reach_the_model(user):
    assert not (await user.say(calling("calculator", expression="6*7"))).every(ToolResult)
    await user.services.settings.update(built_in_tools=True)
    assert (await user.say(calling("calculator", expression="6*7"))).text == "42"
    await user.sees("Called calculator")
    assert "UTC" in (await user.say(calling("date_and_time"))).text
    assert "malformed" in (await user.say("<tool_call>{oops</tool_call>")).text
    assert "no tool called rm" in (await user.say(calling("rm"))).text


async def test_rounds_are_bounded(user, monkeypatch):
    await user.services.settings.update(built_in_tools=True)
    monkeypatch.setattr(
        "backend.chat.tools.toolbox.calculate", lambda _: calling("calculator", expression="1")
    )
    assert len((await user.say(calling("calculator", expression="1"))).every(ToolResult)) == 7
    await user.sees("kept calling tools")


async def test_an_mcp_call_waits_for_approval_and_a_bad_server_costs_one_call(user, monkeypatch):
    monkeypatch.setattr(servers, "CALL_SECONDS", 2)
    configured = {"mcpServers": {"test": {"command": sys.executable, "args": ["-c", SERVER]}}}
    await user.services.settings.update(mcp_tools=True, mcp_servers=json.dumps(configured))
    await user.begin(calling("test__shout", text="hello"))
    await user.sees("wants to use test__shout")
    assert "hello" in (await user.find("Arguments")).toPlainText()
    await user.click("Deny")
    assert "did not allow" in (await user.answered()).text
    await user.begin(calling("test__shout", text="hello"))
    await user.click("Always allow")
    assert (await user.answered()).text == "HELLO"
    assert "did not answer" in (await user.say(calling("test__shout", text="hang"))).text
    assert "server failed" in (await user.say(calling("test__shout", text="die"))).text
    assert (await user.say(calling("test__shout", text="again"))).text == "AGAIN"
