import json
import shutil
from contextlib import closing
from datetime import date
from pathlib import Path

import apsw
import pytest

from backend.settings import SettingsFile
from backend.store import chats, passages
from backend.store.backup_files import newest_first
from backend.store.database import connect
from backend.store.migrations import MIGRATIONS
from backend.store.search import search
from tests.support.command_line import parlour, parlour_json, refusal
from tests.support.stored import add_chat, holds
from tests.support.window import running
from ui.sidebar import grouped


def test_a_migration_is_one_transaction_after_a_backup(profile):
    parlour("ask", "-m", "repeater", "kept")
    with pytest.raises(apsw.SQLError):
        connect(profile.database, [*MIGRATIONS, "DELETE FROM chats; SELECT nonsense"])
    assert parlour_json("chats")[0]["title"] == "kept"
    connect(profile.database, [*MIGRATIONS, "DELETE FROM chats"]).close()
    (backup,) = newest_first(profile.database)
    assert chats.list_chats(apsw.Connection(str(backup)))[0].title == "kept"


def test_a_newer_versions_data_is_refused_untouched(profile):
    connect(profile.database, [*MIGRATIONS, "CREATE TABLE later (x)"]).close()
    before = profile.database.read_bytes()
    assert "newer Parlour" in refusal("ask", "-m", "repeater", "Hi")
    assert profile.database.read_bytes() == before


def test_one_bad_record_hides_nothing_else(profile):
    for text in ("first", "second"):
        parlour("ask", "-m", "repeater", text)
    with apsw.Connection(str(profile.database)) as db:
        db.execute("UPDATE messages SET parts = '{' WHERE id = 2; UPDATE chats SET setup = 'x'")
    exported = parlour("export").stdout
    assert (exported.count("first"), exported.count("second")) == (2, 3)
    assert [hit["title"] for hit in parlour_json("search", "first")] == ["first"]


DAMAGE = [
    *(f"UPDATE chats SET {column} = {value} WHERE title = 'hurt'"
      for column in ("created", "updated", "setup", "pinned", "folder", "leaf")
      for value in ("'text'", "x'ff00'", "1e300")),
    "UPDATE chats SET leaf = NULL WHERE title = 'hurt'",
    "UPDATE chats SET title = CAST(x'ff' AS TEXT) WHERE title = 'hurt'",
    *(f"UPDATE messages SET {change} WHERE id = 2"
      for change in ("parent = 99", "parent = 2", "parent = 3", "parent = 'x'", "role = 7",
                     "created = 'x'", "details = '['", "parts = substr(parts, 2)",
                     "parts = json_insert(parts, '$[#]', json_object('type', 'hologram'))")),
]  # fmt: skip


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_value_hides_no_chat_and_no_word(damage):
    db = connect(None, MIGRATIONS)
    hurt = add_chat(db, "one", "two", "three", title="hurt").chat.id
    add_chat(db, "fine")
    db.execute(damage)
    assert len(list(grouped(chats.list_chats(db), date.today()))) >= 3
    shown = chats.load(db, hurt).messages
    assert [
        word in each.text for word, each in zip(("one", "two", "three"), shown, strict=True)
    ] == [True] * 3
    assert [hit.chat for hit in search(db, "two")] == [hurt]


def test_a_released_profile_with_damaged_rows_is_migrated_and_listed(profile):
    shutil.unpack_archive(RELEASED[0].with_name("0.1.0-everything-schema-1.zip"), profile.root)
    with closing(apsw.Connection(str(profile.database))) as db:
        db.execute("UPDATE chats SET updated = 'yesterday', leaf = NULL WHERE pinned")
        db.execute("UPDATE messages SET parts = '[{' WHERE id = 2")
    assert len(parlour("chats").stdout.splitlines()) == 3
    assert "Edited question" in parlour("export").stdout


async def test_a_bad_setting_costs_only_itself_and_stays_in_the_file(profile):
    stored = {
        "text_size": 99,
        "from_the_future": [1],
        "allowed_tools": ["a", 7],
        "assistants": {"good": {"system": "x"}, "odd": {"system": "y", "sampling": {"top_p": 9}}},
    }
    profile.settings.write_text(json.dumps(stored), "utf-8-sig")
    settings = SettingsFile(profile.settings)
    assert "text_size, allowed_tools.2, assistants.odd.sampling.top_p" in settings.problem
    assert [each.system for each in settings.current.assistants.values()] == ["x", "y"]
    await settings.update(theme="dark", assistants={"odd": settings.current.assistants["odd"]})
    del stored["assistants"]["good"]
    assert json.loads(profile.settings.read_bytes()) == stored | {"theme": "dark"}


def test_an_unknown_model_entry_hides_no_other_and_is_kept(profile, random_models):
    parlour("add", random_models["dense"])
    (known,) = json.loads((index := profile.models / "library.json").read_bytes())
    known |= {"tuning": {"context": 1, "threads": 1}, "colour": "red"}
    unknown = known | {"name": "later", "facts": known["facts"] | {"kind": "hologram"}}
    index.write_text(json.dumps([known, unknown, 7]))
    listed = parlour("models")
    assert listed.stdout.split()[0] == "dense"
    assert "entry later" in listed.stderr and "tuning.context" in listed.stderr
    parlour("add", random_models["hybrid"])
    assert json.loads(index.read_bytes())[:3] == [unknown, 7, known]


RELEASED = sorted((Path(__file__).parent / "released").glob("*.zip"))


def test_every_released_schema_has_a_stored_profile():
    schemas = {int(each.stem.rpartition("schema-")[2]) for each in RELEASED}
    assert schemas >= set(range(1, len(MIGRATIONS)))


def held_in(stored, exported):
    """Says whether all of a stored value is there. Later versions may add fields."""
    if isinstance(stored, dict):
        return all(held_in(value, exported[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(exported) and all(map(held_in, stored, exported))
    return stored == exported


@pytest.mark.parametrize("stored", RELEASED, ids=lambda path: path.stem)
def test_a_released_profile_opens_whole(profile, stored):
    shutil.unpack_archive(stored, profile.root)
    expected = json.loads((profile.root / "expected.json").read_bytes())
    for chat in expected:  # a message that was queued is now part of its draft
        if chat["draft"]["text"] == "and a draft after it":
            chat["draft"]["text"] = "A queued message\nand a draft after it"
    assert held_in(expected, parlour_json("export"))
    assert [hit["title"] for hit in parlour_json("search", "cafe")] == ["Café?"]
    settings = SettingsFile(profile.settings)
    assert (settings.current.assistants["Terse"].system, settings.problem) == ("Be brief.", "")
    assert [model["name"] for model in parlour_json("models")] == ["tiny"]


async def test_a_released_profiles_drafts_documents_and_backups_go_on_working(profile, qapp):
    shutil.unpack_archive(RELEASED[0].with_name("0.1.0-everything-schema-1.zip"), profile.root)
    async with running(profile) as user:
        await user.sees("A draft with no chat yet")
        await user.rests()
        assert [each.name for each in user.chat.draft.attachments] == ["Pasted text", "red.png"]
        (document,) = user.chat.draft.documents
        conversation, retrieval = user.chat.conversation, user.services.retrieval
        assert (
            "kingfishers"
            in (await retrieval.search(conversation, [document], "kingfishers"))[0].text
        )
        assert await user.services.database.read(passages.vectors, document, "repeater")
        assert (await user.services.manager.models())[0].tuning.context == 1024
    assert [each["name"] for each in parlour_json("project")] == ["Travel", "Work"]
    (hit,) = parlour_json("search", "otters herons")
    oldest = parlour_json("backups")[-1]["name"]
    assert parlour_json("backups", "--restore", oldest)["known"] == 3
    parlour("delete", "--for-good", hit["id"])
    assert {*holds(profile, "otters"), *holds(profile, "heron"), *holds(profile, "A queued")} == {
        "expected.json"
    }
    assert [each["chats"] for each in parlour_json("backups")] == [2, 2]
