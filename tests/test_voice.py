import asyncio
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtTextToSpeech import QTextToSpeech
from PySide6.QtWidgets import QDialog

from backend.engine.contract import Transcribe
from backend.models.convert.source import Source
from backend.models.convert.whisper import mel_filters
from backend.voice.dictation import Dictation
from backend.voice.phrases import FRAME, LONGEST, Phrases, join
from backend.voice.resampling import SAMPLE_TYPES, Resampler
from backend.voice.sentences import Sentences
from tests.support.command_line import parlour, parlour_json, refusal
from tests.support.sound import hush, play, plug_in, save, spoken
from tests.support.waiting import until
from tests.test_conversion import safetensors

SENTENCE = "The weather is very nice today."


def words(text):
    return re.findall(r"[a-z0-9]+", text.lower())


@pytest.fixture
async def speech(services, whisper):
    await services.manager.add(whisper)
    return services.speech


@pytest.fixture
async def talker(sound, user, whisper):
    await user.services.manager.add(whisper)
    return user


async def dictated(speech, *pieces):
    dictation = Dictation(speech)
    dictation.feed(np.concatenate(pieces).tobytes())  # all before the model has loaded
    dictation.stop()
    return await dictation.run()


async def test_speech_through_a_microphone_lands_at_the_cursor_and_is_sent(talker):
    talker.editor.insertPlainText("Note:")
    await talker.click("Dictate")
    await talker.sees("Listening")
    speaking = asyncio.create_task(play(np.concatenate([spoken(SENTENCE), hush(1)])))
    await until(lambda: "weather" in talker.editor.text)  # before stop is pressed
    await speaking
    await talker.click("Dictate")
    await until(lambda: not talker.window.pane.composer.voice.active)
    assert words(talker.editor.text) == words("Note " + SENTENCE)
    talker.editor.undo()
    assert talker.editor.text == "Note:"
    talker.editor.redo()
    assert words((await talker.say("")).text) == words("Note " + SENTENCE)


async def test_hold_to_talk_escape_and_the_dictate_command(talker):
    voice = talker.window.pane.composer.voice
    QTest.mousePress(voice.microphone, Qt.MouseButton.LeftButton)
    await talker.sees("Listening")
    await play(np.concatenate([spoken("Thank you."), hush(0.5)]))
    await until(lambda: "you" in words(talker.editor.text))
    QTest.mouseRelease(voice.microphone, Qt.MouseButton.LeftButton)
    await until(lambda: not voice.active)
    kept = talker.editor.text
    assert words(kept) == ["thank", "you"]
    await asyncio.to_thread(parlour, "dictate")
    await talker.sees("Listening")
    await play(np.concatenate([spoken(SENTENCE), hush(0.3)]))
    await until(lambda: "weather" in talker.editor.text)
    await talker.press(Qt.Key.Key_Escape)
    assert talker.editor.text == kept
    await talker.rests()
    assert talker.editor.text == kept
    await talker.press("Ctrl+Z")
    assert words(talker.editor.text) == words("Thank you " + SENTENCE)
    await talker.click("Undo")  # it is back already
    assert words(talker.editor.text) == words("Thank you " + SENTENCE)


async def test_a_discarded_dictation_comes_back_whole_in_another_chat(talker):
    await talker.say("Hello")
    await talker.click("Dictate")
    await talker.sees("Listening")
    await play(np.concatenate([spoken(SENTENCE), hush(0.3)]))
    await talker.press(Qt.Key.Key_Escape)
    await talker.click("New chat")
    await until(lambda: not talker.chat.conversation.stored)
    await talker.click("Undo")
    await until(lambda: words(talker.editor.text) == words(SENTENCE))


async def test_a_failed_dictation_blocks_nothing_and_can_be_tried_again(talker):
    await talker.services.settings.update(language="xx")
    await talker.click("Dictate")
    await talker.sees("Listening")
    await play(np.concatenate([spoken("Thank you very much."), hush(0.3)]))
    await talker.sees("has been kept")
    talker.window.notices.warn("Other news")
    assert (await talker.say("Typed")).text == "Typed"
    await talker.click("New chat")
    await until(lambda: not talker.chat.conversation.stored)
    talker.window.close()
    await talker.sees("has not become text")
    await talker.click("Cancel")
    await talker.services.settings.update(language="en")
    await talker.click("Try again")
    await until(lambda: words(talker.editor.text)[:2] == ["thank", "you"])
    assert "has been kept" not in talker.screen()


async def test_a_closed_transcript_can_be_opened_again(talker, tmp_path):
    talker.drop(save(tmp_path / "talk.wav", spoken(SENTENCE)))
    await talker.sees("weather")
    talker.visible(QDialog)[0].reject()  # as Esc does
    await until(lambda: "weather" not in talker.screen())
    talker.window.notices.tell("Other news")
    await talker.click("Undo")
    await talker.sees("weather")


async def test_an_unplugged_microphone_says_so_and_loses_nothing(talker):
    unplug = plug_in("headset")
    await talker.services.settings.update(microphone="headset")
    from ui.voice.microphone import microphones

    await until(lambda: "headset" in microphones())
    await talker.click("Dictate")
    await talker.sees("Listening")
    await play(np.concatenate([spoken(SENTENCE), hush(0.3)]))
    unplug()
    await talker.sees("The microphone stopped")
    await until(lambda: not talker.window.pane.composer.voice.active)
    assert words(talker.editor.text) == words(SENTENCE)
    await talker.click("Dictate")
    await until(lambda: re.search("not plugged in|cannot be used", talker.screen()))


async def test_the_first_press_offers_a_model(user):
    await user.click("Dictate")
    await user.sees("suits this computer")
    await user.find("Download")


async def test_hands_free_sends_at_a_pause_reads_the_reply_and_listens_again(talker, monkeypatch):
    voice, said = talker.window.pane.composer.voice, []

    class Recorded(QTextToSpeech):
        def __init__(self, parent):
            super().__init__("mock", parent)

        def say(self, text):
            said.append((text, "Listening" in voice.status.text()))
            super().say(text)

    monkeypatch.setattr("PySide6.QtTextToSpeech.QTextToSpeech", Recorded)
    await talker.click("Hands-free")
    await talker.sees("Listening")
    await play(spoken(SENTENCE))
    await until(lambda: said)
    assert (words(said[0][0]), said[0][1]) == (words(SENTENCE), False)
    QTest.keyClick(talker.editor, Qt.Key.Key_Shift)
    assert voice.speaker.silent.is_set()
    await talker.sees("Listening")
    await talker.press(Qt.Key.Key_Escape)
    assert len(talker.chat.conversation.messages) == 2


async def test_silence_a_fan_and_key_clicks_give_no_text(speech):
    fan = np.convolve(hush(3, 0.5), np.ones(40) / 40, "same").astype(np.float32)
    click = np.concatenate([hush(0.008, 0.6), hush(0.14)])
    assert await dictated(speech, np.zeros(32_000, np.float32), fan, *[click] * 20) == ""


async def test_numbered_sentences_come_out_once_each_though_the_worker_dies(speech):
    async def kill():
        await until(lambda: speech.host.status.phase == "ready")
        await asyncio.sleep(1.5)
        psutil.Process(speech.host.worker.pid).kill()

    killing = asyncio.create_task(kill())
    text = await dictated(
        speech,
        *(p for n in range(21, 27) for p in (spoken(f"This is sentence number {n}."), hush(0.9))),
    )
    await killing
    assert re.findall(r"\d+", text) == [str(n) for n in range(21, 27)]


def test_speech_with_no_pause_is_cut_with_an_overlap_and_spliced():
    phrases = Phrases()
    phrases.hear([0.9] * (2 * LONGEST))
    phrases.close()
    assert [span.overlaps for span in phrases.closed] == [False, True, True]
    assert all(
        later.start < earlier.end
        for earlier, later in zip(phrases.closed, phrases.closed[1:], strict=False)
    )
    assert (
        join(" we went to the old mar", " Two. The old market, and home", overlaps=True)
        == " we went to the old market, and home"
    )
    assert join(" very very", " very very good", overlaps=False) == " very very very very good"


@pytest.mark.parametrize(
    ("rate", "channels", "kind", "scale"),
    [(44_100, 2, "Int16", 32767), (48_000, 2, "Float", 1), (16_000, 1, "Int32", 2**31 - 1)],
)
def test_any_capture_format_becomes_the_same_samples(rate, channels, kind, scale):
    def tone(rate):
        return 0.5 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)

    data = (tone(rate).repeat(channels) * scale).astype(SAMPLE_TYPES[kind]).tobytes()
    resampler = Resampler(rate, channels, kind)
    pieces = [resampler.convert(data[at : at + 1001]) for at in range(0, len(data), 1001)]
    heard = np.frombuffer(b"".join([*pieces, resampler.convert(b"", last=True)]), np.float32)
    assert np.abs(heard - tone(16_000))[FRAME:-FRAME].max() < 0.01


def test_reading_aloud_goes_by_sentence_and_skips_code_and_markup():
    text = (
        "# Title\n\nSee **this** [page](https://a.example), Dr. No. It is 3.5 "
        "m.\n\n```\ncode();\n```\n\n- Last one"
    )
    sentences = Sentences()
    early = [
        each for end in range(len(text)) for each in sentences.take(text[:end], complete=False)
    ]
    assert early == ["Title", "See this page, Dr. No.", "It is 3.5 m."]
    assert sentences.take(text, complete=True) == ["Last one"]


@pytest.mark.parametrize("suffix", ["wav", "mp3", "m4a", "flac", "ogg", "opus"])
def test_every_kind_of_audio_file_is_decoded(tmp_path, suffix):
    path = save(
        tmp_path / f"é x.{suffix}",
        spoken(SENTENCE),
        "-ar",
        "48000" if suffix == "opus" else "44100",
        "-ac",
        "2",
    )
    heard = parlour_json("transcribe", "-m", "repeater", path)
    assert heard["duration"] == pytest.approx(len(spoken(SENTENCE)) / 16_000, abs=0.1)
    assert heard["segments"]


def test_subtitles_keep_their_times_across_windows_with_an_english_only_model(tmp_path, pulled):
    path = save(
        tmp_path / "a.wav",
        np.concatenate([hush(2), spoken("Good morning."), hush(40), spoken(SENTENCE)]),
    )
    subtitles = parlour(
        "transcribe", "-m", pulled("openai/whisper-tiny.en"), "--format", "srt", path
    ).stdout
    assert re.fullmatch(
        r"1\n00:00:0[12],\d+ --> .*\nGood morning.?\n\n2\n00:00:4[23],\d+ --> .*\nThe weather.*\n",
        subtitles,
    )


def test_bad_audio_is_named_as_such(tmp_path):
    (junk := tmp_path / "junk.mp3").write_bytes(b"not sound " * 999)
    assert "junk.mp3 is damaged" in refusal("transcribe", "-m", "repeater", junk)
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "color=d=1", film := tmp_path / "film.mp4"],
        check=True,
    )
    assert "film.mp4 has no audio" in refusal("transcribe", "-m", "repeater", film)


async def test_a_dropped_recording_is_transcribed_and_saved(talker, tmp_path):
    talker.drop(save(tmp_path / "memo.flac", spoken(SENTENCE)))
    await talker.click("Save VTT")
    await talker.pick_file(target := tmp_path / "memo.vtt")
    await until(target.exists)
    assert re.match(r"WEBVTT\n\n1\n00:00:00.000 --> .*\nThe weather", target.read_text())


async def test_real_speech_with_no_pause_loses_and_doubles_no_word(speech):
    things = [
        "apples",
        "bread",
        "butter",
        "cheese",
        "coffee",
        "eggs",
        "fish",
        "honey",
        "milk",
        "onions",
        "pepper",
        "potatoes",
        "rice",
        "salt",
        "sugar",
        "tea",
    ]
    listed = " and ".join(f"then we bought some {thing} at the market" for thing in things)
    heard = words(await dictated(speech, spoken(listed)))
    assert [word for word in heard if word in things] == things
    assert heard.count("market") == len(things)


def test_a_whisper_with_128_mel_bands_converts_and_runs(tmp_path):
    from huggingface_hub import snapshot_download

    original = Source(
        Path(
            snapshot_download(
                "openai/whisper-tiny.en",
                allow_patterns=["config.json", "tokenizer.json", "model.safetensors"],
            )
        )
    )
    weights = {name: values.astype(np.float16) for name, values in original.tensors()}
    # Each of the 80 bands that it was trained on is made from the nearest of the 128.
    overlap = mel_filters(80) @ mel_filters(128).T
    first = "model.encoder.conv1.weight"
    weights[first] = np.einsum(
        "obk,bc->ock", weights[first], overlap / overlap.sum(1, keepdims=True)
    ).astype(np.float16)
    (folder := tmp_path / "wide").mkdir()
    (folder / "model.safetensors").write_bytes(safetensors(weights))
    (folder / "config.json").write_text(json.dumps(original.config | {"num_mel_bins": 128}))
    (folder / "tokenizer.json").write_bytes((original.folder / "tokenizer.json").read_bytes())
    parlour_json("add", folder)
    assert words(
        parlour_json("transcribe", save(tmp_path / "a.wav", spoken(SENTENCE)))["text"]
    ) == words(SENTENCE)


@pytest.mark.parametrize(
    ("mode", "seconds"), [("provisional", 3), ("phrase", 10), ("recording", 9)]
)
async def test_earlier_audio_does_not_change_a_transcript(speech, mode, seconds):
    """In noise, Whisper is unsure enough of its words to show the least disturbance."""
    load = await speech.load_request()
    said = spoken("Seven quiet sailors weighed the copper kettles before the harbour froze. " * 3)
    noisy = (said[: 16000 * seconds] + hush(seconds, level=0.12)).tobytes()
    request = Transcribe(noisy, "en", mode=mode)
    first = await speech.transcribe(load, request)
    other = spoken("My bank account has a secret number, which nobody else should hear. " * 4)
    await speech.transcribe(load, Transcribe(other[: 16000 * 14].tobytes(), "en", mode="phrase"))
    assert first.text
    assert await speech.transcribe(load, request) == first
