"""Nested zips, odd values and true counts."""

import io
import json
import tracemalloc
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.errors import ParlourError
from backend.store.archive import FORMAT
from backend.store.transfer import json_stream, sources
from backend.store.transfer.json_stream import JsonStream
from backend.store.transfer.requests import Imported
from tests.support.exports import Store, claude
from tests.support.files import packed


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def nested(folder, depth):
    members = {"conversations.json": json.dumps([claude("Hello " * 500)])}
    for level in range(depth):
        path = packed(folder / f"{level}.zip", members)
        members = {"activity/inner.zip": path.read_bytes()}
    return path


def test_zips_inside_zips_are_opened_to_a_depth(store, tmp_path):
    assert store.import_file(nested(tmp_path, 3)).added == 1
    with pytest.raises(ParlourError, match="inside too many zips"):
        store.import_file(nested(tmp_path, 4))


def test_the_size_limit_counts_what_inner_zips_hold(store, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_UNPACKED", 2000)
    with pytest.raises(ParlourError, match="limit"):
        store.import_file(nested(tmp_path, 2))


def test_a_damaged_inner_zip_is_named_and_the_rest_is_read(store, tmp_path):
    members = {"bad.zip": "no zip", "good.zip": nested(tmp_path, 1).read_bytes()}
    outcome = store.import_file(packed(tmp_path / "all.zip", members))
    assert outcome.summary == "Imported 1 chat; 1 file could not be read in full."
    assert "bad.zip" in outcome.skipped[0]


ODD_VALUES = {
    "huge": "18446744073709551615",
    "endless": "9" * 5000,
    "nan": "NaN",
    "infinite": "-1e999",
    "surrogate": r'"half \ude00 \ud83d"',
    "control": '"a\tb"',
    "date": '"2024-13-45"',
    "early": '"0001-01-01T00:00:00"',
}


@pytest.mark.parametrize("field", ["seed", "created_at", "name", "text"])
@pytest.mark.parametrize("odd", ODD_VALUES)
def test_one_odd_value_loses_no_chat(store, tmp_path, field, odd):
    chats = [claude("Hello", key=key) for key in "abc"]
    chats[1][field] = "ODD"
    chats[1]["chat_messages"].append({"sender": "assistant", field: "ODD"})
    (path := tmp_path / "c.json").write_text(json.dumps(chats).replace('"ODD"', ODD_VALUES[odd]))
    assert store.import_file(path).summary == "Imported 3 chats."
    assert [each.messages[0].text for each in store.by_title().values()] == ["Hello"] * 3


def test_a_value_that_cannot_be_saved_costs_only_its_chat(store, tmp_path):
    store.import_chats(claude("Hello", key="a"), claude("Hello", key="b"))
    first, second = (msgspec.to_builtins(each) for each in store.by_title().values())
    first["documents"] = {"d": [{"file": "f", "page": 2**63 + 5, "text": "t"}]}
    second["chat"] |= {"title": "half \ud83d", "updated": float("nan")}
    outcome = Store(tmp_path / "other").import_chats(
        *(each | {"parlour": FORMAT} for each in (first, second))
    )
    assert outcome.summary == "Imported 1 chat; skipped 1."


def test_bytes_that_are_not_utf_8_are_reported(store, tmp_path):
    data = json.dumps([claude("café")], ensure_ascii=False).encode("cp1252")
    (path := tmp_path / "c.json").write_bytes(data)
    outcome = store.import_file(path)
    assert outcome.added == 1
    assert "not all UTF-8" in outcome.skipped[0]


@pytest.mark.parametrize(
    ("outcome", "summary"),
    [
        (Imported(1, 1, []), "Imported 1 chat; 1 was here already."),
        (Imported(0, 2, ["a"], 3), "Imported 0 chats; updated 3; 2 were here already; skipped 1."),
        (Imported(2, 0, ["a", "b"], 0, 2), "Imported 2 chats; 2 files could not be read in full."),
    ],
)
def test_the_summary_counts_rightly(outcome, summary):
    assert outcome.summary == summary


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@given(
    st.lists(values), st.integers(1, 40), st.sampled_from(["utf-8-sig", "utf-16"]), st.booleans()
)
def test_items_are_the_same_wherever_a_chunk_ends(items, size, encoding, escaped):
    data = json.dumps({"a": 1, "conversations": items}, ensure_ascii=escaped).encode(encoding)
    with patch.object(json_stream, "CHUNK_BYTES", size):
        assert list(JsonStream(io.BytesIO(data))) == items


def test_a_large_file_is_never_held_whole():
    file = io.BytesIO(json.dumps([claude("word " * 2000)] * 3000).encode())
    tracemalloc.start()
    count = sum(1 for _ in JsonStream(file))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 3000
    assert peak < 8_000_000
