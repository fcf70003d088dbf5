"""Projects, from the command line and in the window."""

import shutil

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest

from backend.documents import folders
from backend.errors import ParlourError
from backend.store import backups
from tests.support.command_line import parlour, parlour_json, refusal
from tests.support.stored import holds
from tests.support.waiting import until


@pytest.fixture
def manuals(tmp_path):
    (folder := tmp_path / "manuals" / "kitchen").mkdir(parents=True)
    (folder / "oven.txt").write_text("The oven heats to 250 degrees.")
    (folder / "fridge.md").write_text("The fridge holds quokka food.")
    (folder / "firmware.dat").write_bytes(bytes(range(256)))
    return folder.parent


def answer(question, project="Home"):
    return parlour_json("ask", "-m", "repeater", "--project", project, question)


def test_a_project_reads_once_and_then_only_what_changed(manuals):
    made = parlour_json("project", "Home", "--add", manuals)
    assert made["read"] == 3 and "firmware.dat" in made["notices"][0]
    assert "250 degrees" in answer("oven?")["text"]
    assert parlour_json("project", "Home")["read"] == 0
    (manuals / "kitchen/oven.txt").write_text("The oven heats to 300 degrees.")
    (manuals / "kitchen/fridge.md").unlink()
    assert parlour_json("project", "Home")["read"] == 1
    (manuals / "car.txt").write_text("The car takes diesel.")
    text = answer("oven fridge car")["text"]
    assert [word in text for word in ("300", "diesel", "250", "quokka")] == [1, 1, 0, 0]
    shutil.rmtree(manuals)  # as a drive that is unplugged
    assert "diesel" in answer("car?")["text"]
    assert parlour_json("project", "Home", "--remove", manuals)["files"] == 0


def test_files_of_one_name_are_both_kept_and_bad_input_is_named(tmp_path, monkeypatch):
    for folder, text in (("a", "otter"), ("b", "heron")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "notes.txt").write_text(text)
        parlour("project", "Home", "--add", tmp_path / folder / "notes.txt")
    assert answer("otter heron")["sources"] in (
        ["notes.txt", "notes.txt (2)"],
        ["notes.txt (2)", "notes.txt"],
    )
    assert "no file or folder" in refusal("project", "Home", "--add", tmp_path / "none")
    assert "no project called Away" in refusal("ask", "--project", "Away", "Hi")
    monkeypatch.setattr(folders, "MOST_FILES", 1)
    with pytest.raises(ParlourError, match="can have 1 files"):
        folders.files_of([str(tmp_path)])


@pytest.mark.parametrize("way", ["export", "backup", "bin"])
def test_a_project_comes_back_whole(profile, manuals, tmp_path, way):
    made = parlour_json(
        "project", "Home", "--add", manuals, "--system", "Be brief.", "-m", "repeater"
    )
    parlour("project", "Empty")
    answer("oven?")
    before = parlour_json("project")
    shutil.rmtree(manuals)
    if way == "export":
        parlour("export", "-o", tmp_path / "all.json")
        profile.database.unlink()
        assert "1 chat and 2 projects" in parlour("import", tmp_path / "all.json").stdout
    elif way == "backup":
        backups.back_up_if_due(profile.database)
        profile.database.unlink()
        parlour("backups", "--restore", parlour_json("backups")[0]["name"])
    else:
        parlour("delete", made["id"])
        assert [each["chats"] for each in parlour_json("chats", "--deleted")] == [1]
        assert parlour_json("chats") == [] and "Recently deleted" in refusal("project", "Home")
        parlour("undelete", made["id"])
    assert (parlour_json("project"), len(parlour_json("chats"))) == (before, 1)
    assert "quokka" in parlour("ask", "--project", "Home", "fridge?").stdout


def test_a_project_that_is_deleted_for_good_is_in_no_file(profile, manuals):
    (manuals / "long.txt").write_text("The wombat digs a long hole. " * 4000)
    made = parlour_json("project", "Zanzibar", "--add", manuals, "--system", "Mind the kiwi.")
    answer("fridge?", "Zanzibar")
    backups.back_up_if_due(profile.database)
    parlour("delete", "--for-good", made["id"])
    assert [holds(profile, word) for word in ("zanzibar", "quokka", "wombat", "kiwi")] == [[]] * 4


async def test_a_project_in_the_window(user, manuals):
    listing = user.window.sidebar.list

    def row(text):
        return listing.visualItemRect(listing.item(user.chats_listed().index(text))).center()

    await user.say("loose")
    await user.choose("File", "New project")
    await user.fill("The project's name", "Home")
    QTest.keyClicks(await user.find("Instructions for this project"), "Be brief.")
    user.window.take_files([manuals])
    await user.sees("3 files")
    await user.rests()
    await user.click("New chat here")
    await until(lambda: user.chat.conversation.project)
    assert "250 degrees" in (await user.say("oven?")).text
    assert user.chat.conversation.system == "Be brief."

    await until(lambda: "\u2003oven?" in user.chats_listed())
    listing.setCurrentRow(user.chats_listed().index("loose"))
    keys = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    data = QMimeData()
    listing.dropEvent(QDropEvent(QPointF(row("▾ Home")), Qt.DropAction.MoveAction, data, *keys))
    await until(lambda: user.chats_listed() == ["Projects", "▾ Home", "\u2003oven?", "\u2003loose"])
    QTest.mouseClick(listing.viewport(), Qt.MouseButton.LeftButton, pos=row("▾ Home"))
    await until(lambda: user.chats_listed() == ["Projects", "▸ Home"])
    listing.customContextMenuRequested.emit(row("▸ Home"))
    await user.choose("Rename")
    await user.fill("The project's name", "House")
    await until(lambda: user.chats_listed() == ["Projects", "▸ House"])
    assert "quokka" in (await user.say("fridge?")).text
    assert {chat.folder for chat in await user.services.history.chats()} == {"House"}
