"""Features used together in the real window, and quitting in the middle of each."""

import asyncio
import json

import numpy as np
import psutil

from backend.conversation.messages import AttachedText
from backend.engine.sampling import Sampling
from tests.support import files
from tests.support.command_line import parlour_json
from tests.support.direct import prose
from tests.support.sound import hush, play, spoken
from tests.support.waiting import until
from tests.support.window import running
from tests.test_transfer import CHATGPT

ENDLESS = Sampling(ignore_eos=True)
SENTENCE = "The weather is very nice today."


async def speak(user):
    await user.click("Dictate")
    await user.sees("Listening")
    await play(np.concatenate([spoken(SENTENCE), hush(0.2)]))


async def test_a_long_chat_with_dictation_and_a_change_of_model(
    sound, profile, qapp, smol, whisper, random_models
):
    async with running(profile, smol) as user:
        await user.services.manager.add(whisper)
        await user.services.settings.update(context=512, sampling=Sampling(max_tokens=4))
        for turn in range(50):
            assert not (await user.say(prose(40, turn))).details.problem
        assert user.chat.fit.forgotten > 30

        await user.use(random_models["hybrid"])
        await user.services.settings.update(context=None)
        await user.chat.set_up(sampling=ENDLESS)
        await user.begin("Go on.")
        await until(lambda: user.chat.reply.message.parts)
        await speak(user)
        await user.click("Dictate")
        await until(lambda: not user.window.pane.composer.voice.active)
        user.chat.stop()
        await user.answered()
        before = user.chat.conversation
    async with running(profile) as user:
        await user.chat.open(before.chat.id)
        assert user.chat.conversation.messages == before.messages and len(before.messages) == 102
        assert len({each.details.model for each in before.messages[1::2]}) == 2
        assert "weather is very nice" in user.editor.text


async def test_quitting_in_mid_reply_keeps_it_and_the_queued_message(profile, qapp, smol):
    async with running(profile, smol) as user:
        await user.chat.set_up(sampling=ENDLESS)
        await user.begin("Count.")
        shown = await until(lambda: user.chat.reply.message.text)
        user.editor.insertPlainText("And then?")
        await user.press("Return")
        await user.sees("Next: And then?")
        chat = user.chat.conversation.chat.id
    async with running(profile) as user:
        await user.chat.open(chat)
        assert user.chat.conversation.messages[1].text.startswith(shown)
        await until(lambda: user.editor.text == "And then?")
        await user.find("Continue")


async def test_a_dictation_outlasts_a_pause_of_its_workers_and_a_quit(
    sound, profile, qapp, whisper
):
    async with running(profile, "repeater") as user:
        await user.services.manager.add(whisper)
        speaking = asyncio.create_task(speak(user))
        await user.sees("Listening")
        workers = [
            each for each in psutil.Process().children() if "worker_main" in str(each.cmdline())
        ]
        for each in workers:
            each.suspend()
        await speaking
        for each in workers:
            each.resume()
    async with running(profile) as user:
        await until(lambda: "weather is very nice today" in user.editor.text)


async def test_indexing_begins_once_there_is_a_model_and_goes_on_after_a_quit(
    profile, qapp, minilm, tmp_path
):
    pages = ["\n".join(prose(100, 10 * page + line) for line in range(10)) for page in range(150)]
    manual = files.pdf(tmp_path / "a.pdf", *pages, "The tenant may keep a dog or a cat.")
    async with running(profile, "repeater") as user:
        await user.services.settings.update(context=2048)
        user.drop(manual)
        await user.sees("finds passages by meaning too")
        await user.services.manager.add(minilm)
        await user.sees("Indexing by meaning")
    manual.unlink()
    async with running(profile, "repeater") as user:
        (kept,) = await until(lambda: user.chat.draft.attachments)
        assert isinstance(kept, AttachedText)
        await user.sees("Indexing by meaning")
        await until(lambda: "Indexing" not in user.screen(), 120)
        assert "keep a dog" in (await user.say("Are pets permitted?")).text


async def test_an_import_or_export_that_is_cut_short_can_be_made_again(profile, qapp, tmp_path):
    source, target = tmp_path / "in.json", tmp_path / "out" / "all.json"
    source.write_text(json.dumps([CHATGPT | {"id": str(n)} for n in range(6000)]))
    async with running(profile, "repeater") as user:
        user.services.tasks.start(user.window.history.import_from(source))
        await user.sees("Importing in.json… ")
    stored = len(parlour_json("chats"))
    assert 0 < stored < 6000
    assert parlour_json("import", source)["added"] == 6000 - stored

    target.parent.mkdir()
    target.write_text("an earlier export")
    async with running(profile, "repeater") as user:
        user.services.tasks.start(user.services.history.export_to(target, None, "json"))
        await until(lambda: len(list(target.parent.iterdir())) > 1)
    assert [each.read_text() for each in target.parent.iterdir()] == ["an earlier export"]
