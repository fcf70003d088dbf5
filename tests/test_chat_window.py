"""The chat pane, in the real window."""

import asyncio

import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QInputMethodEvent, QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QApplication,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QTextBrowser,
)

from backend.chat import read_ahead
from backend.conversation.messages import Reasoning
from backend.engine.sampling import Sampling
from backend.store import chats
from backend.store.backups import back_up_if_due
from tests.support.command_line import parlour, parlour_json
from tests.support.direct import prose
from tests.support.random_models import REWRITING, Shape, write_model
from tests.support.stored import add_chat, holds
from tests.support.waiting import until
from tests.support.window import name_of, running
from ui.theme import DARK, LIGHT

ENDLESS = Sampling(ignore_eos=True, temperature=0)


async def start_endless_reply(user, smol):
    await user.use(smol)
    await user.chat.set_up(sampling=ENDLESS)
    await user.begin("Count to a hundred.")
    await until(lambda: len(user.chat.reply.message.text) > 20)


async def store_chat(user, texts):
    stored = await user.services.database.write(add_chat, *texts)
    user.services.history.changed.emit()
    return stored


async def test_a_real_model_answers_and_the_chat_is_there_after_a_restart(profile, qtbot, smol):
    async with running(profile, smol) as user:
        await user.services.settings.update(sampling=Sampling(temperature=0, max_tokens=10))
        qtbot.keyClicks(user.editor, "What is the capital of France?")
        qtbot.keyClick(user.editor, Qt.Key.Key_Return)
        await user.sees("Paris")
        await user.sees("tokens/s")
        await until(
            lambda: user.chats_listed()[1:] not in ([], ["What is the capital of France?"])
        )  # its own title
        user.editor.insertPlainText("unsent")
    async with running(profile) as user:
        listing = user.window.sidebar.list
        await until(listing.count)
        qtbot.mouseClick(
            listing.viewport(),
            Qt.MouseButton.LeftButton,
            pos=listing.visualItemRect(listing.item(1)).center(),
        )
        await user.sees("Paris")
        assert user.editor.text == "unsent"
        await user.sees("of context")
        await user.rests()
        usage = (await user.say("")).details.usage
        assert usage.cached_tokens == usage.prompt_tokens  # it was read before Send


async def test_a_killed_worker_leaves_a_marked_reply_and_the_next_send_works(user, smol):
    await start_endless_reply(user, smol)
    psutil.Process(user.services.hosts["chat"].worker.pid).kill()
    await user.sees("The engine was shut down")
    assert len((await user.answered()).text) > 20
    await user.chat.set_up(sampling=Sampling(max_tokens=2))
    assert (await user.say("Hello")).text


async def test_a_model_that_crashed_on_load_waits_to_be_asked(profile, qapp, smol):
    async with running(profile, smol) as user:
        host = user.services.hosts["chat"]
        await host.unload()
        user.editor.insertPlainText("x")
        await until(lambda: host.worker and host.worker.pid)
        host.worker.kill()
        await until(lambda: host.status.phase == "failed")
    async with running(profile) as user:
        await user.sees("crashed while loading")
        user.editor.insertPlainText("typing is not asking")
        await user.rests()
        assert user.services.hosts["chat"].worker is None
        await user.click("Load")
        await user.sees("Ready")


async def test_stop_continue_queue_and_looking_away(user, smol):
    await start_endless_reply(user, smol)
    user.editor.insertPlainText("next")
    await user.press(Qt.Key.Key_Return)
    await user.sees("Next: next")
    await user.click("Stop")
    await user.sees("Stopped.")
    await until(lambda: user.editor.text == "next")  # a queued message is never lost
    stopped, chat = (await user.answered()).text, user.chat.conversation.chat.id
    await user.chat.set_up(sampling=Sampling(ignore_eos=True, max_tokens=30))
    await user.click("Continue")
    await user.click("New chat")
    await until(lambda: not user.services.chats.replies)
    await user.chat.open(chat)
    assert user.chat.conversation.messages[1].text.startswith(stopped)
    assert len(user.chat.conversation.messages[1].text) > len(stopped) + 30


async def test_a_queued_message_is_sent_when_the_reply_ends(user):
    worker = await user.services.hosts["chat"].load(
        user.services.manager.load_request(user.chat.model)
    )
    worker.hold(True)
    await user.begin("first")
    user.editor.insertPlainText("second")
    await user.press(Qt.Key.Key_Return)
    await user.sees("Next: second")
    worker.hold(False)
    await until(lambda: user.replies() == ["first", "second"])
    assert user.editor.text == ""


async def test_edit_regenerate_branch_copy_delete_and_undo(user, random_models):
    await user.say("one")
    await user.say("two")
    await user.click("Edit", 0)
    (await user.find("Edit your message")).setPlainText("uno")
    await user.press(Qt.Key.Key_Return)
    await until(lambda: user.replies() == ["uno"])
    await user.click("Previous version")
    await until(lambda: user.replies() == ["one", "two"])
    await user.click("Copy reply")
    assert QApplication.clipboard().text() == "two"
    await user.click("Regenerate")
    await until(lambda: user.screen().count(" / 2") == 2)
    await user.answered()
    await user.services.manager.add(random_models["dense"])
    await user.chat.set_up(sampling=Sampling(max_tokens=3))
    await user.click("Regenerate with another")
    await user.choose("dense")
    await user.sees("3 / 3")
    assert (await user.answered()).details.model == "dense"
    await user.click("Delete from here on", 2)
    await until(lambda: user.replies() == ["one"])
    await user.click("Undo")
    await user.sees("3 / 3")


async def test_the_composer_keeps_text_exactly_and_respects_input_methods(user):
    pasted = "  tab\there\u00a0<b>x</b>\n\n"
    QApplication.clipboard().setText(pasted)
    user.editor.paste()
    QTest.keyClick(user.editor, Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier)
    QApplication.sendEvent(user.editor, QInputMethodEvent("ni", []))
    QTest.keyClick(user.editor, Qt.Key.Key_Return)
    await user.rests()
    assert not user.chat.conversation.messages
    (commit := QInputMethodEvent()).setCommitString("你")
    QApplication.sendEvent(user.editor, commit)
    await user.say("")
    assert user.chat.conversation.messages[0].text == pasted + "\n你"
    await user.sees("<b>x</b>")


async def test_what_a_model_writes_stays_text(user, tmp_path):
    await user.say(
        f"List<String> <img src='{tmp_path}/a.png'> ![alt](file:///a.png) "
        "[run](javascript:x) [bank](https://evil.example/) "
        "costs $5 and $10, unlike $x^2$\n\n| a |\n|---|\n| b |\n\n```python\nif x: pass\n```"
    )
    reply = await user.find("Reply", QTextBrowser)
    await until(lambda: "\ufffc" in reply.toPlainText())  # the formula
    for text in (
        "List<String> <img src=",
        "[run](javascript:x)",
        "bank (evil.example)",
        "$5 and $10",
    ):
        assert text in reply.toPlainText()
    html = reply.toHtml()
    assert (html.count("<img"), html.count("href="), html.count("<table")) == (1, 1, 1)
    code = await user.find("Code", QTextBrowser)
    await until(lambda: LIGHT.accent in code.toHtml())
    await user.click("Copy code")
    assert QApplication.clipboard().text() == "if x: pass"


async def test_a_right_to_left_list_stays_inside_the_view(user):
    await user.say("1. שלום עולם")
    reply = await user.find("Reply", QTextBrowser)
    start, end = reply.textCursor(), reply.textCursor()
    start.movePosition(start.MoveOperation.Start)
    end.movePosition(end.MoveOperation.End)
    assert 0 < reply.cursorRect(end).x() < reply.cursorRect(start).x() <= reply.viewport().width()


@pytest.mark.parametrize(
    "text",
    [
        "x" * 10**6,
        "> " * 5000 + "deep",
        "[" * 50_000,
        "$$" + "\\frac{" * 3000 + "$$",
        "- a\n" * 50_000,
    ],
    ids=range(5),
)
async def test_hostile_text_is_shown_in_part_and_never_dropped(user, text):
    await user.chat.open((await store_chat(user, [text, text])).chat.id)
    await user.sees("Show all of it")
    assert 0 < len(user.screen()) < 100_000
    assert "deep" in user.screen() or "deep" not in text


async def test_the_view_follows_only_from_the_bottom_and_a_selection_survives(user, smol):
    await user.chat.open((await store_chat(user, ["line\n" * 20] * 2)).chat.id)
    await start_endless_reply(user, smol)
    bar = user.window.pane.transcript.verticalScrollBar()
    await until(
        lambda: (
            user.replies()[1:] and len(user.replies()[1]) > 10 and bar.value() == bar.maximum() > 0
        )
    )
    reply = await user.find("Reply", QTextBrowser)
    cursor = QTextCursor(reply.document())
    cursor.setPosition(5, QTextCursor.MoveMode.KeepAnchor)
    reply.setTextCursor(cursor)
    selected, tallest = cursor.selectedText(), bar.maximum()
    bar.triggerAction(QAbstractSlider.SliderAction.SliderToMinimum)
    await until(lambda: bar.maximum() > tallest)
    assert (bar.value(), reply.textCursor().selectedText()) == (0, selected)
    await user.click("Go to the end")
    assert bar.value() == bar.maximum()


async def test_thinking_can_be_switched_and_cut_short(user, tmp_path):
    template = REWRITING + "{% if enable_thinking is false %}</think>{% endif %}"
    await user.use(
        write_model(
            tmp_path / "thinker.gguf",
            "hybrid",
            Shape(extra={"tokenizer.ggml.suppress_tokens": [4]}, context=16384),
            template,
        )
    )
    await user.sees("Thinking: off")  # nothing says that this machine is quick
    await user.chat.set_up(sampling=Sampling(ignore_eos=True, max_tokens=8))
    assert not (await user.say("Hi")).every(Reasoning)
    await user.click("Thinking: off")
    await user.choose("Thinking: on")
    await user.chat.set_up(sampling=Sampling(ignore_eos=True))
    await user.begin("Hi")
    await user.click("Answer now")
    await until(lambda: user.chat.reply.message.text)
    await user.press(Qt.Key.Key_Escape)
    await user.answered()
    await user.click("› Thought")
    assert (await user.find("Details", QTextBrowser)).toPlainText()


async def test_a_long_chat_shows_where_memory_begins_and_refuses_what_cannot_fit(
    user, random_models
):
    await user.services.settings.update(
        context=1024, sampling=Sampling(max_tokens=5, ignore_eos=True)
    )
    await user.use(random_models["hybrid"])
    for turn in range(4):
        await user.say(prose(300, turn))
    await user.sees("memory begins here")
    user.editor.insertPlainText(long := prose(2000))
    await user.press(Qt.Key.Key_Return)
    await user.sees("has room for 896")
    await until(lambda: user.editor.text == long and not user.chat.reply)
    assert (
        len(
            (await user.services.database.read(chats.load, user.chat.conversation.chat.id)).messages
        )
        == 8
    )


async def test_on_battery_browsing_starts_no_long_read_but_typing_does(
    user, random_models, monkeypatch
):
    monkeypatch.setattr(read_ahead, "on_battery", lambda: True)
    await user.use(random_models["dense"])
    await user.services.settings.update(sampling=Sampling(max_tokens=1))
    for typed in (False, True):
        await user.chat.open((await store_chat(user, [prose(900, typed), "Yes."])).chat.id)
        await until(lambda: user.chat.fit)
        await user.rests()
        if typed:
            user.editor.insertPlainText("x")
            await user.rests()
        reply = await user.chat.regenerate(user.chat.conversation.messages[1])
        await reply.ended.wait()
        assert (reply.message.details.usage.cached_tokens > 500) == typed


async def test_rename_pin_file_export_delete_and_undo(user, profile, tmp_path):
    await user.say("zanzibar")
    await user.choose("Chat", "This chat", "Rename")
    await user.fill("The chat's title", "<b>Trip</b>")
    await until(lambda: user.chats_listed() == ["Today", "<b>Trip</b>"])
    await user.choose("Chat", "This chat", "Move to a project")
    await user.fill("The project's name", "Travel")
    await until(lambda: user.chats_listed()[:2] == ["Projects", "▾ Travel"])
    await user.choose("Chat", "This chat", "Pin")
    await until(lambda: user.chats_listed()[:1] == ["Pinned"])
    await user.choose("Chat", "This chat", "Export as", "JSON")
    await user.pick_file(tmp_path / "trip.json")
    await user.sees("Saved trip.json")
    await user.choose("Chat", "This chat", "Delete")
    await user.sees("to Recently deleted")
    await user.click("Undo")
    await until(lambda: user.replies() == ["zanzibar"])
    await user.choose("Chat", "This chat", "Delete")
    await until(lambda: user.chats_listed() == ["Projects", "▾ Travel"])
    await user.choose("File", "Import chats")
    await user.pick_file(tmp_path / "trip.json")
    await until(lambda: user.chats_listed()[:2] == ["Pinned", "<b>Trip</b>"])


async def test_a_temporary_chat_leaves_nothing_on_disk(profile, qapp, random_models):
    async with running(profile, random_models["hybrid"]) as user:
        await user.services.settings.update(sampling=Sampling(max_tokens=3))
        await user.click("Temporary chat")
        await user.sees("nothing is saved")
        await user.say("zanzibar")
        user.editor.insertPlainText("zanzibar again")
        await user.rests()
    assert not holds(profile, "zanzibar")
    assert not profile.snapshots.exists()


async def test_a_deleted_chats_snapshot_goes_with_it(user, profile, random_models):
    await user.services.settings.update(sampling=Sampling(max_tokens=3))
    await user.use(random_models["dense"])
    await user.say("Hello")
    chat = user.chat.conversation.chat
    await user.click("New chat")
    await until(lambda: list(profile.snapshots.glob("*.snapshot")))
    await user.window.history.delete(chat)
    await user.services.hosts["chat"].unload()
    assert not list(profile.snapshots.iterdir())


async def test_search_jumps_to_the_match_and_find_steps_through_a_chat(user):
    texts = [f"filler {number}" for number in range(200)]
    texts[31], texts[150] = "Un Café à 東京タワー", "more café"
    await store_chat(user, texts)
    for query in ("un CAFE", "京タ", '"un" (caf'):
        await user.fill("Search chats", query, enter=False)
        await until(lambda: user.chats_listed()[:1] and "東京" in user.chats_listed()[0])
        await user.fill("Search chats", "AND * NEAR(", enter=False)
        await until(lambda: user.chats_listed() == ["No chat mentions that"])
    await user.fill("Search chats", "un cafe", enter=False)
    await until(lambda: "Un Café" in user.chats_listed()[0])
    await user.fill("Search chats", "un cafe")

    def selected():
        return [
            e.toPlainText()
            for e in user.visible(QTextBrowser)
            if e.textCursor().hasSelection() and not e.visibleRegion().isEmpty()
        ]

    await until(lambda: selected() == [texts[31]])
    await user.press("Ctrl+F")
    await user.fill("Find in this chat", "café", enter=False)
    await until(lambda: selected() == ["more café"])
    await user.click("Earlier match")
    await until(lambda: selected() == [texts[31]])
    await user.sees("1 of 2")


async def test_an_assistant_starts_chats_and_a_chat_overrides_it(user):
    await user.click("This chat's settings")
    (await user.find("Instructions for this chat")).setPlainText("Be brief.")
    await user.fill("Longest reply", "1")
    await user.click("Save as an assistant")
    await user.fill("The assistant's name", "Terse")
    await user.find("Use Terse")
    await user.choose("File", "New chat with", "Terse")
    await user.rests()
    assert (await user.say("a b c")).text == "a"
    await user.fill("Longest reply", "2")
    assert (await user.say("a b c")).text == "a b"
    assert user.chat.conversation.chat.setup.system == "Be brief."
    assert user.services.settings.current.assistants["Terse"].sampling.max_tokens == 1


async def test_settings_apply_and_the_window_is_remembered(profile, qapp):
    async with running(profile, "repeater") as user:
        await user.press("Ctrl+,")
        await user.fill("Text size", "99")
        await user.sees("from 11 to 28")
        await user.fill("Text size", "18")
        (await user.find("Theme", QComboBox)).setCurrentText("Dark")
        await until(lambda: qapp.palette().window().color() == QColor(DARK.page))
        user.window.resize(900, 600)
        await until(lambda: user.window.width() == 900)
    async with running(profile) as user:
        assert (user.window.width(), qapp.font().pixelSize()) == (900, 18)


async def test_every_control_has_a_name(user, sound):
    await user.say("Hello")
    for page in ("chat", "models", "settings", "bin"):
        tabs = getattr(user.window.show_page(page), "tabs", None)
        for index in range(tabs.count() if tabs else 1):
            if tabs:
                tabs.setCurrentIndex(index)
            await user.rests()
            controls = [
                each
                for kind in (QAbstractButton, QLineEdit, QComboBox, QPlainTextEdit)
                for each in user.visible(kind)
            ]
            assert all(map(name_of, controls))


@pytest.mark.parametrize("theme", [LIGHT, DARK])
def test_text_contrast_meets_wcag_aa(theme):
    def luminance(name):
        channels = [
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
            for c in QColor(getattr(theme, name)).getRgbF()[:3]
        ]
        return 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2] + 0.05

    pairs = [
        (ink, paper)
        for ink in ("text", "quiet", "accent", "good", "warning", "bad", "number")
        for paper in ("page", "raised")
    ]
    for pair in [
        *pairs,
        ("quiet", "sidebar"),
        ("quiet", "bubble"),
        ("text", "chosen"),
        ("on_accent", "accent"),
    ]:
        dark, light = sorted(map(luminance, pair))
        assert light / dark >= 4.5, pair


async def test_commands_use_the_open_window(user):
    host = user.services.hosts["chat"]
    await until(lambda: host.status.phase == "ready")
    seen = []
    user.services.chats.reply_started.connect(lambda reply: seen.append(reply))
    assert (await asyncio.to_thread(parlour_json, "ask", "from outside"))["text"] == "from outside"
    assert len(seen) == 1
    await until(lambda: "from outside" in user.chats_listed())
    assert (await asyncio.to_thread(parlour, timeout=20)).returncode == 0  # it raised this window


async def test_on_a_full_disk_the_text_stays_and_the_user_is_told(user):
    await user.say("Hello")
    await user.services.database.read(
        lambda db: db.pragma("max_page_count", db.pragma("page_count"))
    )
    user.editor.insertPlainText(text := prose(50_000))
    await user.press(Qt.Key.Key_Return)
    await user.sees("The disk is full")
    assert user.editor.text == text
    await user.services.database.read(lambda db: db.pragma("max_page_count", 10**6))
    assert (await user.say("")).text == text


async def test_a_damaged_database_is_set_aside_and_restored(profile, qapp):
    parlour("ask", "-m", "repeater", "worth keeping")
    back_up_if_due(profile.database)
    profile.database.write_bytes(damaged := b"rubbish " * 2000)
    async with running(profile) as user:
        await user.click("Restore")
        await until(lambda: "worth keeping" in user.chats_listed())
    assert next(profile.root.glob("damaged-*/chats.db")).read_bytes() == damaged
