"""Importing an export again repairs what 0.1.0 made of it.

`released/0.1.0-imported-chats.json` is what 0.1.0 exported after it had imported EXPORT.
"""

import copy
from pathlib import Path

import pytest
from msgspec import structs

from backend.conversation.messages import Message, Text
from backend.store import bin, chats, search
from tests.support.exports import (
    PICTURE,
    WHEN,
    Store,
    canvas,
    chatgpt,
    claude,
    open_webui,
    span,
    text,
    tool,
    turn,
)

OLD_CHATS = Path(__file__).parent / "released" / "0.1.0-imported-chats.json"
FILE = {"attachments": [{"id": "file_1", "name": "a.pdf"}]}
GENERATED = "[A picture was generated, and was not imported.]"
MISPLACED = claude("One", "Two", "Three", "Four", key="order")
MISPLACED["chat_messages"] = [
    {"uuid": each["uuid"], "sender": each["sender"], "text": each["content"]}
    | {"created_at": WHEN + at}
    for at in (2, 0, 1, 3)
    for each in [MISPLACED["chat_messages"][at]]
]
EXPORT = [
    chatgpt(
        turn("user", "", metadata=FILE),
        turn("assistant", "It is about " + span("entity", '["city","Oslo"]') + "【1†source】."),
        turn("user", "Write"),
        turn("assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hm"}]}),
        canvas("create", name="Note", type="document", content="Feed the cat."),
        turn("assistant", "Written."),
        turn("user", "Draw"),
        turn("tool", PICTURE),
        turn("user", "Another"),
        turn("tool", PICTURE),
        key="gpt",
    ),
    claude(
        [text("Write")],
        [tool("artifacts", id="a", title="Sum", content="x")],
        [text("Write")],
        [text('<antArtifact title="Page">y</antArtifact>'), tool("artifacts", id="a", content="z")],
        key="claude",
    ),
    open_webui('<details type="tool_calls" name="w"><summary>Ran</summary></details>Windy.'),
    MISPLACED,
    chatgpt(turn("user", "Hello"), turn("assistant", "Hi"), key="sound"),
]


@pytest.fixture
def old(tmp_path):
    store = Store(tmp_path / "old")
    store.import_file(OLD_CHATS)
    return store


def outline(archived):
    return len(archived.messages), [(m.role, m.created, m.parts) for m in archived.shown()]


def shown_texts(store):
    return [message.text for message in store.by_title()["gpt"].shown()]


def find(store, words):
    return next(each for each in store.by_title()["gpt"].messages if words in each.text)


def add(store, parent, role, words):
    chat = store.by_title()["gpt"].chat.id
    with store.open() as db:
        return chats.extend(db, chats.load(db, chat), parent, [Message(role, (Text(words),))]).leaf


def test_repaired_chats_equal_fresh_ones_and_keep_their_ids(old, tmp_path):
    before = old.by_title()
    fresh = Store(tmp_path / "fresh")
    fresh.import_chats(*EXPORT)
    assert old.import_chats(*EXPORT).summary == "Imported 0 chats; updated 4; 1 was here already."
    after = old.by_title()
    for title, expected in fresh.by_title().items():
        assert outline(after[title]) == outline(expected)
        assert after[title].chat.id == before[title].chat.id
        assert {m.id for m in before[title].messages} <= {m.id for m in after[title].messages}
    assert old.import_chats(*EXPORT).known == len(EXPORT)
    assert old.by_title() == after


def test_the_users_continuation_stays_shown_after_the_restored_reply(old):
    question = add(old, find(old, "Another").id, "user", "Mine")
    add(old, question, "assistant", "Yours")
    old.import_chats(*EXPORT)
    assert shown_texts(old)[-4:] == ["Another", GENERATED, "Mine", "Yours"]


def test_edits_and_regenerations_stay_beside_their_originals(old):
    add(old, find(old, "Another").parent, "user", "Edited")
    add(old, find(old, "It is about").parent, "assistant", "Regenerated")
    add(old, find(old, "Draw").id, "assistant", "Answered here")
    for _ in range(2):
        old.import_chats(*EXPORT)
        assert find(old, "Edited").parent == find(old, "Another").parent
        assert find(old, "Regenerated").parent == find(old, "a.pdf").id
        assert find(old, "Answered here").parent == find(old, "Draw").id


def continue_reply(store, words, more):
    message = find(store, words)
    parts = (*message.parts[:-1], Text(message.parts[-1].text + more))
    with store.open() as db:
        chats.save_message(db, structs.replace(message, parts=parts))


def test_a_continued_reply_keeps_its_words_beside_the_repaired_one(old):
    continue_reply(old, "Written.", " And signed.")
    for _ in range(2):
        old.import_chats(*EXPORT)
        assert find(old, "And signed.").parent == find(old, "Feed the cat.").parent
        assert len(old.by_title()["gpt"].messages) == 9


def test_a_continued_reply_that_lacks_nothing_is_left_alone(tmp_path):
    store = Store(tmp_path)
    store.import_chats(*EXPORT)
    continue_reply(store, "Written.", " And signed.")
    before = store.by_title()
    assert store.import_chats(*EXPORT).known == len(EXPORT)
    assert store.by_title() == before


def test_a_later_export_repairs_and_adds_its_new_messages(old):
    later = copy.deepcopy(EXPORT[0])
    later["mapping"]["new"] = {"parent": "n9", "message": turn("user", "Later")}
    later["update_time"] = WHEN + 100
    old.import_chats(later)
    assert shown_texts(old)[-3:] == ["Another", GENERATED, "Later"]
    assert len(old.by_title()["gpt"].messages) == 9
    assert old.by_title()["gpt"].chat.updated == WHEN + 100


@pytest.mark.parametrize("words", [None, "It is about", "Another"])
def test_what_is_in_the_bin_comes_back_repaired_and_only_once(old, words):
    chat, message = old.by_title()["gpt"].chat.id, words and find(old, words).id
    with old.open() as db:
        bin.put(db, chat, message)
    old.import_chats(*EXPORT)
    assert len(old.by_title()["gpt"].messages) == len(shown_texts(old)) == 8
    with old.open() as db:
        assert not bin.entries(db)
        assert search.in_messages(db, ("oslo",))


def test_restored_siblings_that_look_the_same_keep_their_own_replies(tmp_path):
    store = Store(tmp_path)
    store.import_chats(chatgpt(turn("user", ""), turn("assistant", "Read."), key="gpt"))
    data = chatgpt(turn("user", "", metadata=FILE), turn("assistant", "Read."), key="gpt")
    data["mapping"] = {"twin": data["mapping"]["n0"]} | data["mapping"]
    for _ in range(2):
        store.import_chats(data)
        assert len(store.by_title()["gpt"].messages) == 3
