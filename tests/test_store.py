import json
import os
import shutil
from pathlib import Path

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.settings import SettingsFile
from backend.store import backups, chats
from backend.store.database import Damaged, connect
from backend.store.migrations import MIGRATIONS
from backend.store.search import search
from tests.support.command_line import parlour, parlour_json, refusal


def test_a_migration_is_one_transaction_after_a_backup(profile):
    parlour("ask", "-m", "repeater", "kept")
    with pytest.raises(apsw.SQLError):
        connect(profile.database, [*MIGRATIONS, "DELETE FROM chats; SELECT nonsense"])
    assert parlour_json("chats")[0]["title"] == "kept"
    connect(profile.database, [*MIGRATIONS, "DELETE FROM chats"]).close()
    (backup,) = backups.backups(profile.database)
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


def test_backups_are_few_and_a_bad_copy_pushes_out_no_good_one(profile):
    def a_day_later():
        for backup in backups.backups(profile.database):
            os.utime(backup, (0, backup.stat().st_mtime - 86_400))
            backup.rename(backup.with_name(f"{backup.stat().st_mtime}.db"))
        backups.back_up_if_due(profile.database)

    parlour("ask", "-m", "repeater", "kept")
    for _ in range(5):
        a_day_later()
        backups.back_up_if_due(profile.database)
    assert len(backups.backups(profile.database)) == 3
    data = profile.database.read_bytes()
    profile.database.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))
    with pytest.raises(Damaged):
        a_day_later()
    assert len(backups.backups(profile.database)) == 3


@given(st.text())
def test_any_search_is_valid(query):
    assert search(connect(None, MIGRATIONS), query) == []


RELEASED = sorted((Path(__file__).parent / "released").glob("*.zip"))


def test_every_version_of_the_schema_has_a_stored_profile():
    assert [int(each.stem.rpartition("schema-")[2]) for each in RELEASED] == list(
        range(1, len(MIGRATIONS) + 1)
    )


@pytest.mark.parametrize("stored", RELEASED, ids=lambda path: path.stem)
def test_a_released_profile_opens_whole(profile, stored):
    shutil.unpack_archive(stored, profile.root)
    assert parlour_json("export") == json.loads((profile.root / "expected.json").read_bytes())
    assert [hit["title"] for hit in parlour_json("search", "cafe")] == ["Café?"]
    assert SettingsFile(profile.settings).current.assistants["Terse"].system == "Be brief."
    assert [model["name"] for model in parlour_json("models")] == ["tiny"]
