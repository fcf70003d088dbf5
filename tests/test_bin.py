"""Deleting, the bin and backups."""

import asyncio
import os
import subprocess
import sys
import time

import apsw
import pytest

from backend.store import backups, bin, chats, passages
from backend.store.backup_files import newest_first
from backend.store.database import Damaged
from tests.support.command_line import parlour, parlour_json, refusal
from tests.support.direct import prose
from tests.support.stored import add_chat, holds, opened
from tests.support.waiting import until
from tests.support.window import running

DAY = 86_400


def back_up(profile, days_later=1):
    for backup in newest_first(profile.database):
        os.utime(backup, (0, backup.stat().st_mtime - days_later * DAY))
    backups.back_up_if_due(profile.database)


def ask(text, *more):
    return parlour_json("ask", "-m", "repeater", *more, text)["chat"]


def titles(*flags):
    return sorted(chat["title"] for chat in parlour_json("chats", *flags))


def test_any_deleted_chat_comes_back_for_thirty_days(profile):
    first, second = ask("first"), ask("second")
    assert "no chat nonsense" in refusal("delete", first, "nonsense")
    parlour("delete", first, second)
    assert (titles(), titles("--deleted")) == ([], ["first", "second"])
    assert parlour_json("search", "first") == parlour_json("export") == []
    assert "Recently deleted" in refusal("ask", "--chat", first, "more")
    back_up(profile)
    with opened(profile) as db:
        db.execute("UPDATE chats SET deleted = deleted - ?", (29.9 * DAY,))
    parlour("undelete", first)
    assert "not in Recently deleted" in refusal("undelete", first)
    with opened(profile) as db:
        db.execute("UPDATE chats SET deleted = deleted - ?", (0.2 * DAY,))
    assert (titles(), titles("--deleted"), holds(profile, "second")) == (["first"], [], [])


async def test_deleting_for_good_leaves_the_text_in_no_file(user, profile, tmp_path):
    (long := tmp_path / "long.txt").write_text(prose(9000) + " quokka")
    await user.services.settings.update(context=512)
    await user.say("kept")
    await user.click("New chat")
    user.drop(long)
    await user.sees("so it is searched")
    user.editor.insertPlainText("zanzibar")
    await user.rests()
    back_up(profile)  # while it is a draft, and in no chat
    await user.say("")
    await user.say("and wombat")
    back_up(profile)
    await user.click("Delete from here on", which=-2)
    await user.sees("the message and 1 message after it")
    await user.click("Recently deleted")
    await user.click("Delete for good and wombat")
    await user.click("Delete for good")
    await user.sees("Nothing is here")
    await user.rests()
    assert not holds(profile, "wombat") and holds(profile, "zanzibar")
    await asyncio.to_thread(parlour, "delete", "--for-good", user.chat.conversation.chat.id)
    assert holds(profile, "zanzibar") == holds(profile, "quokka") == []
    await until(lambda: not user.chat.conversation.stored)
    assert [each.chats for each in await user.services.backups.listed()] == [1, 1]


def test_messages_come_back_in_any_order_with_what_they_hang_from(profile):
    with opened(profile) as db:
        chat = add_chat(db, "one", "two", "three", "four").chat.id
        assert (bin.put(db, chat, 3).messages, bin.put(db, chat, 2).messages) == (2, 1)
        bin.put(db, chat)
    assert len(parlour_json("chats", "--deleted")) == 3
    parlour("undelete", f"{chat}:3")
    assert [len(each["messages"]) for each in parlour_json("export")] == [4]
    assert parlour_json("chats", "--deleted") == []


async def test_a_temporary_chat_never_enters_the_bin(user, profile):
    await user.click("Temporary chat")
    await user.say("zanzibar")
    await user.click("Delete from here on")
    await user.sees("Deleted the message.")
    assert await user.services.bin.entries() == []
    await user.click("Undo")
    await until(lambda: user.replies() == ["zanzibar"])
    await user.click("New chat")
    await user.rests()
    assert (await user.services.bin.entries(), holds(profile, "zanzibar")) == ([], [])


async def test_after_undo_search_by_meaning_works(user, minilm, tmp_path):
    await user.services.manager.add(minilm)
    await user.services.settings.update(context=512)
    (path := tmp_path / "a.txt").write_text(f"{prose(4000)}. Puppies are forbidden. {prose(4000)}")
    user.drop(path)
    await user.sees("so it is searched")
    await user.rests()
    assert "Puppies" in (await user.say("dogs allowed?")).text
    await user.window.history.delete(user.chat.conversation.chat)
    await until(lambda: not user.chat.conversation.stored)
    await user.click("Undo")
    await until(lambda: user.chat.conversation.stored)
    assert "Puppies" in (await user.say("dogs allowed?")).text


async def test_deleting_while_another_program_reads_blocks_no_save(user, profile):
    await user.say("zanzibar")
    reader = apsw.Connection(str(profile.database))
    reader.execute("BEGIN; SELECT * FROM messages").fetchall()
    erasing = asyncio.create_task(user.services.bin.erase([(user.chat.conversation.chat.id, None)]))
    await until(lambda: not user.chat.conversation.stored)
    assert (await user.say("saved meanwhile")).text == "saved meanwhile"
    assert not erasing.done()
    reader.close()
    await erasing
    assert holds(profile, "zanzibar") == []


def test_an_interrupted_attachment_or_erasure_is_finished_later(profile):
    chat = ask("zanzibar")
    back_up(profile)
    script = (
        "import apsw, sys; from backend.store import bin, passages\n"
        "db = apsw.Connection(sys.argv[1]); db.pragma('secure_delete', 1)\n"
        "db.pragma('foreign_keys', 1); bin.erase(db, sys.argv[2])\n"
        "passages.add(db, 'dead', '', [passages.Passage('a', 1, 'quokka')])"
    )
    subprocess.run([sys.executable, "-c", script, profile.database, chat], check=True)
    with opened(profile) as db:  # this process is still attaching
        passages.add(db, "alive", "", [passages.Passage("a", 1, "wombat")])
    assert holds(profile, "zanzibar") and holds(profile, "quokka")
    parlour("chats")
    assert holds(profile, "zanzibar") == holds(profile, "quokka") == []
    assert holds(profile, "wombat")


def test_a_backup_brings_chats_back_and_newer_ones_stay(profile):
    grown, lost, binned = ask("grown"), ask("lost"), ask("binned")
    back_up(profile)
    ask("more", "--chat", grown)
    ask("newer")
    parlour("delete", binned)
    with opened(profile) as db:
        db.execute("DELETE FROM chats WHERE id = ?", (lost,))
    (backup,) = parlour_json("backups")
    assert (backup["chats"], backup["missing"]) == (3, 1)
    assert parlour_json("backups", "--restore", backup["name"])["restored"] == 2
    assert titles() == ["binned", "grown", "lost", "newer"]
    assert "more" in parlour("export", "--chat", grown).stdout
    assert "no backup" in refusal("backups", "--restore", "../chats")


async def test_an_emptied_database_gets_an_offer_and_pushes_out_no_backup(profile, qapp):
    ask("precious")
    back_up(profile)
    profile.database.write_bytes(b"")
    async with running(profile, "repeater") as user:
        await user.sees("1 chat that Parlour no longer has")
        await user.say("newer")
        for _ in range(4):
            back_up(profile)
        await user.click("Restore")
        await until(lambda: {"precious", "newer"} <= set(user.chats_listed()))
        await user.press("Ctrl+,")
        user.window.pages["settings"].tabs.setCurrentIndex(4)
        await user.click("Restore")
        await user.sees("Restored 0 chats")


def test_backups_are_few_and_neither_a_clock_nor_a_bad_copy_costs_a_good_one(profile):
    with opened(profile) as db:
        for days_later in (1, 4000, -9000, 1, -400):
            add_chat(db, "text")
            back_up(profile, days_later)
            back_up(profile, 0)
    assert [each.chats for each in backups.listed(profile.database)] == [5, 4, 3]
    data = profile.database.read_bytes()
    profile.database.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))
    with pytest.raises(Damaged):
        back_up(profile)
    assert len(newest_first(profile.database)) == 3


def test_restoring_over_damage_keeps_the_newer_chats_that_can_be_read(profile):
    old = ask("zanzibar")
    back_up(profile)
    ask("newer")
    with opened(profile) as db:
        page = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'vectors'").get
    with profile.database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    done = parlour("backups", "--restore", parlour_json("backups")[0]["name"])
    assert "damaged file" in done.stdout and titles() == ["newer", "zanzibar"]
    parlour("delete", "--for-good", old)
    assert holds(profile, "zanzibar") == []


def test_a_clock_that_is_behind_does_not_shorten_a_stay_in_the_bin(profile, monkeypatch):
    with opened(profile) as db:
        chat = add_chat(db, "text").chat.id
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: 1000.0)
            bin.put(db, chat)
        assert bin.expired(db) == [] and chats.exists(db, chat)
