"""Import and export. Other apps' files are written here from descriptions of their formats."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.store.transfer.apps import recognise
from backend.store.transfer.importing import MALFORMED
from tests.support.command_line import parlour, parlour_json, refusal
from tests.support.direct import prose
from tests.support.files import packed

WHEN = 1_700_000_000


def node(parent, role, *parts, **more):
    message = {
        "author": {"role": role},
        "content": {"content_type": "text", "parts": list(parts)},
        "create_time": WHEN,
    }
    return {"parent": parent, "message": message | more}


CHATGPT = {
    "id": "g",
    "title": "Title",
    "create_time": WHEN,
    "current_node": "new",
    "mapping": {
        "root": {"parent": None, "message": None},
        "hidden": node(
            "root",
            "user",
            "custom instructions",
            metadata={"is_visually_hidden_from_conversation": True},
        ),
        "q": node("hidden", "user", {"content_type": "audio_transcription", "text": "Question é"}),
        "thought": node(
            "q", "assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hmm"}]}
        ),
        "call": node("thought", "assistant", "search()", recipient="web"),
        "new": node("call", "assistant", "Shown\ue200cite\ue202turn0\ue201"),
        "old": node("q", "assistant", "Other"),
    },
}
CLAUDE = {
    "uuid": "c",
    "name": "Title",
    "created_at": "2023-11-14T22:13:20Z",
    "current_leaf_message_uuid": "2",
    "chat_messages": [
        {
            "uuid": "1",
            "sender": "human",
            "text": "Question é",
            "parent_message_uuid": "00000000-0000-4000-8000-000000000000",
        },
        {
            "uuid": "2",
            "sender": "assistant",
            "parent_message_uuid": "1",
            "content": [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Shown"}],
        },
        {"uuid": "3", "sender": "assistant", "parent_message_uuid": "1", "text": "Other"},
    ],
}
OPEN_WEBUI = {
    "created_at": WHEN,
    "chat": {
        "title": "Title",
        "history": {
            "currentId": "2",
            "messages": {
                "1": {"role": "user", "content": "Question é"},
                "2": {
                    "parentId": "1",
                    "role": "assistant",
                    "content": '<details type="reasoning"><summary>x</summary>> Hmm</details>Shown',
                },
                "3": {
                    "parentId": "1",
                    "role": "assistant",
                    "content": "",
                    "output": [{"content": [{"text": "Other"}]}],
                },
            },
        },
    },
}


def step(text, **more):
    return {"type": "contentBlock", "content": [{"type": "text", "text": text}]} | more


LM_STUDIO = {
    "name": "Title",
    "createdAt": WHEN * 1000,
    "messages": [
        {"versions": [step("Question é", type="singleStep", role="user")]},
        {
            "currentlySelected": 0,
            "versions": [
                {
                    "role": "assistant",
                    "steps": [
                        step("Hmm", style={"type": "thinking"}),
                        step("Shown"),
                        {"type": "status"},
                    ],
                },
                {"role": "assistant", "steps": [step("Other")]},
            ],
        },
    ],
}
JAN = [
    {
        "id": "1",
        "role": "user",
        "content": [{"text": {"value": "Question é"}}],
        "metadata": {"parentId": None, "activeChildId": "2"},
    },
    {
        "id": "2",
        "role": "assistant",
        "content": [{"type": "reasoning", "text": {"value": "Hmm"}}, {"text": {"value": "Shown"}}],
        "metadata": {"parentId": "1"},
    },
    {"id": "3", "role": "assistant", "content": [{"text": {"value": "Other"}}]},
]
EXPORTS = {
    "ChatGPT": {"conversations-000.json": [CHATGPT], "export_manifest.json": {}},
    "Claude": {"conversations.json": {"conversations": [CLAUDE]}, "users.json": [{"uuid": "u"}]},
    "Open WebUI": {"all.json": [OPEN_WEBUI]},
    "LM Studio": {"conversations/1.conversation.json": LM_STUDIO},
    "Jan": {
        "threads/t/thread.json": {"id": "t", "title": "Title", "created": WHEN},
        "threads/t/messages.jsonl": JAN,
    },
}


@pytest.mark.parametrize("app", EXPORTS)
def test_an_export_imports_with_branches_and_dates_and_only_once(app, tmp_path):
    texts = {
        name: "\n".join(map(json.dumps, data)) + '\n{"id": "cut sh'
        if name.endswith("l")
        else json.dumps(data, ensure_ascii=False)
        for name, data in EXPORTS[app].items()
    }
    first = parlour_json("import", packed(tmp_path / "export.zip", texts))
    assert (first["added"], len(first["skipped"])) == (1, app == "Jan")
    for name, text in texts.items():
        (tmp_path / "folder" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "folder" / name).write_text(text, "utf-8-sig")
    assert parlour_json("import", tmp_path / "folder")["added"] == 0
    (chat,) = parlour_json("export")
    assert (chat["chat"]["title"], chat["chat"]["created"]) == ("Title", WHEN)
    assert [([part["text"] for part in m["parts"]], m["parent"]) for m in chat["messages"]] == [
        (["Question é"], None),
        (["Hmm", "Shown"], 1),
        (["Other"], 1),
    ]
    assert chat["leaf"] == 2


def test_what_is_skipped_is_named_and_the_rest_is_kept(tmp_path):
    listed = json.dumps(
        [{"title": "Hollow", "mapping": None}, {"title": "Odd", "mapping": 7}, CHATGPT, CLAUDE]
    )
    (path := tmp_path / "c.json").write_text(listed[:-40], "utf-16")
    outcome = parlour_json("import", path)
    assert outcome["added"] == 1
    assert [
        word in line
        for word, line in zip(["Hollow", "Odd", "cut short"], outcome["skipped"], strict=True)
    ] == [True] * 3
    (path := tmp_path / "manifest-1.json").write_text('{"files": []}')
    assert "list of links" in refusal("import", path)


def test_json_comes_back_with_nothing_lost(tmp_path, monkeypatch):
    (long := tmp_path / "long.txt").write_text(prose(9000))
    parlour(
        "ask",
        "-m",
        "repeater",
        "--system",
        "Be brief.",
        "--context",
        512,
        "--attach",
        long,
        "<think>Hmm</think>herons?",
    )
    (path := tmp_path / "c.json").write_text(json.dumps([CLAUDE]))
    parlour("import", path)
    parlour("export", "--format", "json", "-o", first := tmp_path / "all.json")
    monkeypatch.setenv("PARLOUR_HOME", str(tmp_path / "other"))
    parlour("import", first)

    def without_ids(chats):
        for chat in chats:
            order = {None: None} | {
                message["id"]: index for index, message in enumerate(chat["messages"])
            }
            chat["leaf"] = order[chat["leaf"]]
            for message in chat["messages"]:
                message["id"], message["parent"] = order[message["id"]], order[message["parent"]]
        return chats

    assert without_ids(parlour_json("export")) == without_ids(
        exported := json.loads(first.read_bytes())
    )
    assert exported[0]["documents"]


def test_exported_html_runs_and_loads_nothing():
    parlour(
        "ask",
        "-m",
        "repeater",
        "<script>x</script> ![a](https://a.example/a.png) [b](javascript:x) **bold** $a<b$",
    )
    html = parlour("export", "--format", "html").stdout
    assert "<strong>bold</strong>" in html
    assert not any(mark in html for mark in ("<script", "<img", 'href="javascript', "a<b"))


KEYS = [
    "mapping",
    "message",
    "parent",
    "author",
    "role",
    "content",
    "parts",
    "text",
    "chat_messages",
    "sender",
    "chat",
    "history",
    "messages",
    "versions",
    "steps",
    "createdAt",
    "title",
]
anything = st.recursive(
    st.none() | st.integers() | st.sampled_from(["user", "assistant", "x", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4)
    ),
)


@given(anything)
def test_any_json_is_a_chat_or_is_skipped(data):
    try:
        archived = recognise(data, "")
    except MALFORMED:
        return
    assert archived is None or archived.shown()
