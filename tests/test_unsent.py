"""Every word that is typed ends in the composer or in a chat."""

import asyncio
import random
import re

import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from backend.chat.service import ReplyOptions
from backend.conversation.messages import Draft
from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.services import Services
from backend.store import chats, drafts, passages
from tests.support.direct import prose
from tests.support.random_models import Shape, write_model
from tests.support.stored import add_chat
from tests.support.waiting import until
from tests.support.window import running

TOO_LONG = " " + prose(3000)


def stored_words(db):
    texts = [drafts.load(db, drafts.NEW_CHAT).text]
    for chat in chats.list_chats(db):
        texts += [drafts.load(db, chat.id).text]
        texts += [each.text for each in chats.all_messages(db, chat.id) if each.role == "user"]
    return set(re.findall(r"word\d+", " ".join(texts)))


@pytest.mark.parametrize("seed", range(6))
async def test_random_use_loses_no_word(profile, random_models, seed):
    rng, typed = random.Random(seed), set()

    def word():
        typed.add(new := f"word{len(typed)}")
        return f" {new}" + TOO_LONG * (rng.random() < 0.15)

    for _ in range(3):  # with a restart between
        services = Services(profile)
        failures = []
        services.tasks.failed.connect(failures.append)
        await services.manager.add(random_models["dense"])
        await services.settings.update(context=512, sampling=Sampling(max_tokens=20))
        await (chat := services.open_chat()).open_new()
        for _ in range(60):
            start, host = services.tasks.start, services.hosts["chat"]
            questions = [each for each in chat.conversation.messages if each.role == "user"]
            match rng.choice(
                [
                    "type",
                    "send",
                    "send",
                    "send",
                    "stop",
                    "take",
                    "new",
                    "open",
                    "edit",
                    "hold",
                    "go",
                    "go",
                ]
            ):
                case "type":
                    chat.type(chat.draft.text + word())
                case "send":
                    chat.type(chat.draft.text.replace(TOO_LONG, "") + word())
                    start(chat.send())
                case "stop":
                    chat.stop()
                case "take":
                    chat.unqueue()
                case "new":
                    start(chat.open_new())
                case "open" if listed := await services.history.chats():
                    start(chat.open(rng.choice(listed).id))
                case "edit" if questions:
                    question = rng.choice(questions)
                    chat.type_edit(
                        question, text := chat.unsent.edits.get(question.id, "") + word()
                    )
                    if rng.random() < 0.6:
                        start(chat.edit(question, text))
                case "hold" | "go" as action if host.worker:
                    host.worker.hold(action == "hold")
            await asyncio.sleep(rng.choice([0, 0, 0.002, 0.05]))
        await chat.save()
        await services.close()
        services = Services(profile)
        assert await services.database.read(stored_words) == typed
        await services.close()
        assert not [each for each in failures if "unexpected" in each]


async def hold_model(user, model):
    await user.services.settings.update(context=512)
    await user.use(model)
    await user.rests()
    process = psutil.Process(user.services.hosts["chat"].worker.pid)
    process.suspend()
    return process.resume


async def test_a_refused_first_message_comes_back_with_all_that_was_behind_it(user, random_models):
    resume = await hold_model(user, random_models["dense"])
    await user.begin("first" + TOO_LONG)
    user.editor.insertPlainText("queued")
    await user.press(Qt.Key.Key_Return)
    await user.sees("Next: queued")
    user.editor.insertPlainText("typed")
    resume()
    await until(lambda: user.editor.text == f"first{TOO_LONG}\nqueued\ntyped")


async def test_a_queued_message_that_is_refused_elsewhere_is_pointed_to(user, tmp_path):
    silent = Shape(extra={"tokenizer.ggml.suppress_tokens": list(range(1, 269))})
    resume = await hold_model(user, write_model(tmp_path / "m.gguf", "dense", silent))
    await user.begin("first")
    user.editor.insertPlainText("queued" + TOO_LONG)
    await user.press(Qt.Key.Key_Return)
    await user.sees("Next: queued")
    await user.click("New chat")
    await until(lambda: not user.chat.conversation.stored)
    resume()
    await user.click("Show it")
    await until(lambda: user.editor.text == "queued" + TOO_LONG)


async def test_removing_the_chip_of_a_refused_edit_spares_the_sent_document(
    user, random_models, tmp_path
):
    await user.services.settings.update(context=512)
    (path := tmp_path / "a.txt").write_text(prose(9000))
    user.drop(path)
    await user.sees("so it is searched")
    await user.say("Question")
    (document,) = user.chat.conversation.documents()
    await user.use(random_models["dense"])
    await user.chat.edit(user.chat.conversation.messages[0], TOO_LONG)
    await user.click("Remove a.txt")
    await user.rests()
    assert not user.chat.draft.attachments
    assert await user.services.database.read(passages.of, document)


async def test_an_unfinished_edit_outlasts_a_new_theme_and_a_restart(profile, qapp):
    async with running(profile, "repeater") as user:
        await user.say("Question")
        await user.click("Edit")
        QTest.keyClicks(await user.find("Edit your message"), " and more")
        await user.services.settings.update(theme="dark")
        assert (await user.find("Edit your message")).text == "Question and more"
        chat = user.chat.conversation.chat.id
    async with running(profile) as user:
        await user.chat.open(chat)
        assert user.editor.text == "Question and more"


async def test_of_two_sends_at_once_one_is_refused(services):
    options = ReplyOptions(await services.manager.resolve("repeater", "chat"))
    conversation = await services.database.write(add_chat, "Hi", "Hello")
    sends = (services.chats.send(conversation, Draft(text), options) for text in "ab")
    reply, refused = await asyncio.gather(*sends, return_exceptions=True)
    await reply.ended.wait()
    assert isinstance(refused, ParlourError)
    assert len(await services.database.read(chats.all_messages, conversation.chat.id)) == 4
