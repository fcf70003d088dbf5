"""What each app's messages hold is kept, or leaves a placeholder."""

import pytest

from backend.conversation.messages import AttachedText, Reasoning
from backend.store.transfer.apps import recognise
from backend.store.transfer.apps.jan import from_jan
from tests.support.exports import (
    PICTURE,
    WHEN,
    canvas,
    chatgpt,
    claude,
    open_webui,
    span,
    text,
    tool,
    turn,
)

CITE = span("cite", "turn0search1")
PAGE = {"title": "Tides", "url": "https://example.com/tides"}
LINK = "[Tides](https://example.com/tides)"
HOLOGRAM = "[Content of the kind “hologram” was not imported.]"


def shown(data):
    return recognise(data, "").shown()


def texts(data):
    return [message.text for message in shown(data)]


def folded(message):
    return "\n".join(part.text for part in message.every(Reasoning))


def referring(mark, **reference):
    return {"content_references": [{"matched_text": mark} | reference]}


@pytest.mark.parametrize(
    ("written", "metadata", "expected"),
    [
        ("See **" + span("entity", '["city", "Oslo", 0]') + "**.", {}, "See **Oslo**."),
        (span("product_entity", '["turn0product1","A kettle"]'), {}, "A kettle"),
        (span("products", '{"selections":[["turn0product1","A kettle"]]}'), {}, "A kettle"),
        (span("url", "Tides", PAGE["url"]), {}, LINK),
        (span("url", "Tides", "turn0search2"), {}, "Tides"),
        (span("navlist", "More news", "turn0news1,turn0news2"), {}, "More news"),
        (span("video", "turn0video0"), referring(span("video", "turn0video0"), **PAGE), LINK),
        (span("hologram", "turn0image1"), {}, HOLOGRAM),
        (f"High.{CITE}", {}, "High."),
        (f"High.{CITE[:-3]}", {}, "High."),
        (f"High.{CITE}", referring(CITE, items=[PAGE]), f"High. ({LINK})"),
        (f"High.{CITE}", referring(CITE, alt=f"({LINK})"), f"High. ({LINK})"),
        ("High【3†source】.", {}, "High."),
        ("High【3:0†source】.", {"citations": [{"metadata": PAGE}]}, f"High ({LINK})."),
        ("a【1†x】b【2†x】", {"citations": [{"start_ix": 7, "metadata": PAGE}]}, f"ab ({LINK})"),
        ("【注意】 stays", {}, "【注意】 stays"),
    ],
)
def test_chatgpt_spans_keep_their_visible_text(written, metadata, expected):
    assert texts(chatgpt(turn("assistant", written, metadata=metadata))) == [expected]


def test_canvas_text_joins_the_reply():
    data = chatgpt(
        turn("user", "Write"),
        canvas("create", name="Note", type="document", content="Feed the cat."),
        turn("tool", "Done", name="canmore.create_textdoc"),
        turn("assistant", "Written."),
        turn("user", "Change"),
        canvas("update", updates=[{"pattern": "cat", "replacement": "dog"}]),
        canvas("update", updates=[{"pattern": ".*", "replacement": "Walk it."}]),
        turn("assistant", '{"content": "Cut sho', recipient="canmore.create_textdoc"),
    )
    _, first, _, second = texts(data)
    assert first == "**Note**\n\nFeed the cat.\n\nWritten."
    assert all(words in second for words in ("cat", "dog", "Walk it.", "Cut sho"))


def test_chatgpt_files_pictures_and_recordings_leave_placeholders():
    assert texts(
        chatgpt(
            turn("user", "", metadata={"attachments": [{"id": "file_1", "name": "a.pdf"}]}),
            turn("tool", PICTURE, name="dalle.text2im"),
            turn("user", PICTURE, metadata={"attachments": [{"id": "file_7", "name": "b.png"}]}),
            turn("assistant", content={"content_type": "hologram"}),
            turn("user", {"content_type": "audio_asset_pointer"}),
            turn("assistant", content={"content_type": "ballad", "text": "La la"}),
        )
    ) == [
        "[a.pdf was attached, and was not imported.]",
        "[A picture was generated, and was not imported.]",
        "[A picture was attached, and was not imported.]",
        HOLOGRAM,
        "[A recording was attached, and was not imported.]",
        "La la",
    ]


def test_code_that_chatgpt_ran_is_folded_into_the_reply():
    (reply,) = shown(
        chatgpt(
            turn("assistant", content={"content_type": "code", "text": "6*7"}, recipient="python"),
            turn("tool", name="python", content={"content_type": "execution_output", "text": "42"}),
            turn("assistant", "Worked out."),
        )
    )
    assert reply.text == "Worked out."
    assert "6*7" in folded(reply)
    assert "42" in folded(reply)


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (tool("artifacts", id="a", command="rewrite", content="y"), "**Sum**\n\n```c\ny\n```"),
        (
            tool("artifacts", id="a", command="update", old_str="x", new_str="z"),
            "**Sum**, edited. Before:\n\n```\nx\n```\n\nAfter:\n\n```\nz\n```",
        ),
        (tool("create_file", path="/out/a.py", file_text="```"), "**a.py**\n\n````py\n```\n````"),
        (tool("create_file", path="/out/a.md", file_text="# Plan"), "**a.md**\n\n# Plan"),
        (
            text(
                '<antThinking>Hm</antThinking><antArtifact type="text/html" title="Page">\n'
                "<p>\n</antArtifact>\nDone."
            ),
            "**Page**\n\n```html\n<p>\n```\n\nDone.",
        ),
        (text("High.") | {"citations": [{"details": PAGE}]}, f"High.\n\nSources: {LINK}"),
        ({"type": "hologram"}, HOLOGRAM),
    ],
)
def test_claude_artifacts_and_files_are_kept(block, expected):
    create = tool("artifacts", id="a", command="create", title="Sum", language="c", content="x")
    data = claude([text("Write")], [create], [text("Again")], [block])
    assert texts(data) == ["Write", "**Sum**\n\n```c\nx\n```", "Again", expected]


def test_a_misplaced_claude_message_goes_where_it_was_sent():
    data = claude("One", "Two", "Three", "Four")
    for at, message in enumerate(data["chat_messages"]):
        message["created_at"] = WHEN + at
    data["chat_messages"].insert(0, data["chat_messages"].pop(2))
    assert texts(data) == ["One", "Two", "Three", "Four"]


@pytest.mark.parametrize(
    ("written", "expected", "kept"),
    [
        (
            '<details type="tool_calls" name="w" result="&quot;3 > 2&quot;">\n'
            "<summary>Ran</summary>\n</details>\nWindy.",
            "Windy.",
            '"3 > 2"',
        ),
        ('A<details type="code_interpreter">\n```py\n1+1\n```\n</details>B', "A\n\nB", "1+1"),
        ('<details type="reasoning"><summary>…</summary>&gt; It&#x27;s cut', "", "It's cut"),
        ("<details><summary>Hint</summary>Look up</details>", "Hint\n\nLook up", ""),
        ("Use `<details>`:\n```\n<details>\n```", "Use `<details>`:\n```\n<details>\n```", ""),
    ],
)
def test_open_webui_details_are_read(written, expected, kept):
    reply = shown(open_webui(written))[-1]
    assert reply.text == expected
    assert kept in folded(reply)


def test_open_webui_files_sources_and_errors_are_kept():
    files = [{"type": "image"}, {"name": "a.txt", "file": {"data": {"content": "Inside"}}}]
    data = open_webui("", files=files, sources=[{"source": PAGE}], error={"content": "Busy"})
    reply = shown(data)[-1]
    assert reply.every(AttachedText)[0].pages[0].text == "Inside"
    assert reply.text.split("\n\n") == [
        "[A picture was generated, and was not imported.]",
        f"Sources: {LINK}",
        "[The reply failed: Busy]",
    ]


def test_lm_studio_tools_and_unknown_steps_are_kept():
    call = {"type": "toolCallRequest", "name": "tide", "parameters": {"port": "Leith"}}
    result = {"type": "toolCallResult", "name": "tide", "content": "Low"}
    steps = [
        {"type": "contentBlock", "content": [text("Lo"), text("ok."), call, result]},
        {"type": "hologram"},
    ]
    versions = [{"role": "assistant", "steps": steps}]
    (reply,) = shown({"createdAt": WHEN, "messages": [{"versions": versions}]})
    assert reply.text == f"Look.\n\n{HOLOGRAM}"
    assert "Leith" in folded(reply)
    assert "Low" in folded(reply)


def test_jan_files_tools_and_unknown_parts_are_kept():
    call = {"type": "tool_call", "tool_name": "tide", "input": {"port": "Leith"}, "output": "Low"}
    files = {"inline_file_contents": [{"name": "a.txt", "content": "Inside"}]}
    messages = [
        {"id": "1", "role": "user", "metadata": files},
        {"id": "2", "role": "assistant", "content": [call]},
        {"id": "3", "role": "assistant", "content": [text("Look."), {"type": "hologram"}]},
    ]
    question, reply = from_jan({"id": "t"}, messages).shown()
    assert question.every(AttachedText)[0].pages[0].text == "Inside"
    assert reply.text == f"Look.\n\n{HOLOGRAM}"
    assert "Leith" in folded(reply)
    assert "Low" in folded(reply)
