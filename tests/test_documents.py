import io

import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QLabel

from backend.conversation.messages import Passage, Picture
from backend.documents.chunking import LONGEST, cut_into_passages, joined
from backend.documents.ranking import best_excerpts, by_words
from backend.engine.contract import Prompt, Turn
from backend.engine.llama import vision
from backend.engine.sampling import Sampling
from backend.store import passages
from tests.support import files
from tests.support.command_line import parlour, parlour_json
from tests.support.direct import Direct, gap, prose
from tests.support.random_models import write_model, write_projector
from tests.support.sound import save, spoken
from tests.support.waiting import until, until_idle
from ui.chat.sources import MARKER


def picture(seed, size=(90, 60), kind="PNG", **options):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    Image.fromarray(pixels).resize(size).save(saved := io.BytesIO(), kind, **options)
    return saved.getvalue()


def long_pdf(path):
    pages = ["\n".join(prose(100, 10 * page + line) for line in range(10)) for page in range(60)]
    pages[41] = "The tenant may keep a dog or a cat in the flat, with written consent."
    return files.pdf(path, *pages)


def test_passages_join_up_to_the_text_they_were_cut_from():
    text = (
        " ".join(f"w{number}" + "\n  " * (number % 9 == 0) for number in range(3000)) + "字" * 2000
    )
    pages = [Passage("f", 1, text), Passage("f", 2, "The end.")]
    cut = list(cut_into_passages(pages))
    assert max(len(each.text) for each in cut) <= LONGEST
    assert joined(cut) == pages


async def test_a_match_comes_with_its_neighbours_and_an_exact_one_is_never_crowded_out(services):
    store = services.database
    content = [Passage("f", number // 10, f"p{number} ") for number in range(100)]
    await store.write(passages.add, "mine", "", content)
    await store.write(passages.add, "another", "", [Passage("f", 9, "secret")])
    words = await store.read(by_words, ["mine"], "What is p99?")
    meaning = {at: 1 - at / 1000 for at in (11, 12, 25, 35, 45, 55, 65)} | {75: 0}
    found = await store.read(best_excerpts, words, meaning)
    assert [each.text for each in found] == [
        "p10 p11",
        "p23 p24 p25",
        "p33 p34 p35",
        "p43 p44 p45",
        "p98 p99",
    ]


async def test_each_kind_of_file_reaches_the_model_whole_and_outlives_its_original(
    user, tmp_path, whisper
):
    await user.services.manager.add(whisper)
    (tmp_path / "a.py").write_text("print('marker code')")
    (tmp_path / "a.md").write_text("marker markdown")
    (tmp_path / "a.html").write_text("<h1>marker html</h1>")
    (tmp_path / "a.csv").write_text("marker;csv\n1;2")
    files.pdf(tmp_path / "a.pdf", "marker pdf", "")
    files.docx(tmp_path / "a.docx", "marker docx")
    files.xlsx(tmp_path / "a.xlsx", [["Title"], [], ["Renée", 12]])
    user.drop(*tmp_path.glob("a.*"))
    await user.press("Ctrl+O")
    await user.pick_file(save(tmp_path / "a.ogg", spoken("The weather is very nice this morning.")))
    await until(lambda: len(user.chat.draft.attachments) == 8, 60)
    await user.sees("1 of the 2 pages")
    (tmp_path / "b.txt").write_text("unwanted")
    user.drop(tmp_path / "b.txt")
    await until(lambda: len(user.chat.draft.attachments) == 9)
    await user.click("Remove b.txt")
    for path in tmp_path.glob("a.*"):
        path.unlink()
    echoed = (await user.say("Question")).text
    for text in (
        "marker code",
        "marker markdown",
        "marker html",
        "|marker|csv|",
        "[a.pdf, page 1]\nmarker pdf",
        "marker docx",
        "|Renée|12|",
        "morning",
    ):
        assert text in echoed
    assert echoed.endswith("Question") and "unwanted" not in echoed
    await user.click("Read a.docx")
    await user.find("Close")


async def test_a_long_document_is_searched_and_its_sources_open(user, tmp_path, profile):
    await until(lambda: user.chat.fit)
    await user.services.settings.update(context=2048)
    user.drop(long_pdf(tmp_path / "lease.pdf"))
    await user.sees("so it is searched")
    await user.sees("finds passages by meaning too")
    await user.say("May a tenant have dogs?")
    await user.click("Source 1: lease.pdf, page 42")
    page = (await user.find("The page: lease.pdf, page 42")).findChild(QLabel).pixmap().toImage()
    column = (page.pixelColor(page.width() // 5, y).name() for y in range(page.height()))
    assert MARKER in column
    await user.close_dialogs()
    (tmp_path / "lease.pdf").unlink()
    await user.click("Source 1: lease.pdf, page 42")
    marks = (await user.find("lease.pdf, page 42")).extraSelections()
    assert any("keep a dog" in each.cursor.selectedText() for each in marks)
    await user.services.bin.erase([(user.chat.conversation.chat.id, None)])
    assert not any(b"consent" in each.read_bytes() for each in profile.root.glob("chats.db*"))


async def test_passages_are_read_ahead_and_send_uses_those_of_the_final_question(
    user, smol, tmp_path
):
    await user.services.settings.update(context=2048)
    await until(lambda: user.chat.fit)
    await user.use(smol)  # the file arrives while it loads, and must be sized for it
    user.drop(long_pdf(tmp_path / "lease.pdf"))
    await user.sees("so it is searched")
    await user.chat.set_up(sampling=Sampling(max_tokens=1))
    user.editor.insertPlainText("What is this?")
    await until(lambda: user.chat.fit.tokens > 200)
    await until_idle(user.services.hosts["chat"])
    usage = (await user.say("")).details.usage
    assert usage.cached_tokens == usage.prompt_tokens > 200

    before = user.chat.fit.tokens
    user.editor.insertPlainText("And this?")
    await until(lambda: user.chat.fit.tokens > before + 100 or user.chat.fit.forgotten)
    await user.say(" May a tenant have dogs?")
    await user.find("Source 1: lease.pdf, page 42")


async def test_merely_opening_a_chat_does_not_search_for_its_draft(user, tmp_path):
    """Its passages would be a long read, which on battery must wait for typing."""
    await user.services.settings.update(context=2048)
    user.drop(long_pdf(tmp_path / "lease.pdf"))
    await user.sees("so it is searched")
    await user.say("Hello")
    chat = user.chat.conversation.chat.id
    user.editor.insertPlainText("May a tenant have dogs?")
    await user.chat.open(user.services.chats.new_conversation())
    await user.chat.open(chat)
    opened = (await until(lambda: user.chat.fit)).tokens
    await user.rests()
    assert user.chat.fit.tokens == opened
    user.editor.insertPlainText(" ")
    await until(lambda: user.chat.fit.tokens > opened + 10)


def test_ask_searches_a_folder_by_meaning_and_words(tmp_path, minilm, profile):
    (folder := tmp_path / "papers").mkdir()
    long_pdf(folder / "lease.pdf")
    (folder / ".env").write_text("pets animals allowed")
    parlour("add", minilm)
    answer = parlour_json(
        "ask", "-m", "repeater", "--context", 2048, "--attach", folder, "Are pets permitted?"
    )
    assert answer["sources"][0] == "papers/lease.pdf, page 42"  # with no word in common
    assert ".env" not in answer["text"]


@pytest.mark.parametrize("kind", ["windowed", "dense"])
def test_a_picture_is_cached_like_text_and_encoded_once(random_models, tmp_path, monkeypatch, kind):
    def asking(seed, question, system="Look."):
        return Prompt((Turn("system", system), Turn("user", question, (picture(seed),))), "a")

    encoded, encode = [], vision.mtmd.mtmd_encode_chunk
    monkeypatch.setattr(
        vision.mtmd, "mtmd_encode_chunk", lambda *arguments: encoded.append(1) or encode(*arguments)
    )
    options = {
        "projector": str(write_projector(tmp_path / "mmproj.gguf")),
        "snapshots": str(tmp_path / "s"),
    }
    model = Direct(random_models[kind], **options)
    model.prepare(asking(1, "What is"))
    usage = model.generate(asking(1, "What is this?")).usage
    seen = model.tokens[0]
    assert usage.prompt_tokens - usage.cached_tokens < 30
    model.generate(asking(1, "What is this?", "Something else."))
    assert len(encoded) == 1
    assert gap(seen, model.fresh(asking(1, "What is this?"))[0]) < 0.1
    model.engine.rest()
    restarted = Direct(random_models[kind], **options)
    restarted.generate(asking(1, "What is this?"))
    assert len(encoded) == 1 and gap(seen, restarted.tokens[0]) < 0.1
    assert gap(seen, model.fresh(asking(2, "What is this?"))[0]) > 0.1


async def test_a_pasted_picture_needs_a_model_that_sees(user, tmp_path):
    (folder := tmp_path / "seer").mkdir()
    write_projector(folder / "mmproj-F16.gguf")
    await user.services.manager.add(write_model(folder / "seer.gguf", "windowed"))
    QApplication.clipboard().setImage(QImage.fromData(picture(0)))
    user.editor.paste()
    await user.sees("cannot see pictures. Pick seer")
    await user.click("Model")
    await user.choose("seer")
    await user.chat.set_up(sampling=Sampling(max_tokens=2))
    reply = await user.say("What is this?")
    assert not reply.details.problem and not reply.details.notices
    assert user.chat.conversation.messages[0].every(Picture)
    await user.find("Pasted picture")
