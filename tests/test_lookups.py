from pathlib import Path

import numpy as np
import pytest

from backend.chat.attaching import room_for_documents
from backend.conversation.messages import (
    AttachedText,
    Chat,
    Conversation,
    Draft,
    Message,
    Passage,
    Text,
)
from backend.documents.chunking import LONGEST, cut_into_passages, joined, rough_tokens
from backend.documents.vectors import VectorIndex, pack
from backend.models.catalogue import catalogue
from backend.store import passages
from backend.store.database import Database
from backend.workers.messages import ignore
from tests.support.direct import prose
from tests.support.sound import save, spoken
from tests.support.waiting import until

COLUMNS = "|customer|invoiced|paid|"
LEDGER = f"{COLUMNS}\n|---|---|---|\n" + "\n".join(f"|C{n:04}|{7 * n}|{n}|" for n in range(400))
KOREAN = "오늘은 날씨가 맑아서 강가를 따라 천천히 걸었습니다. "
SUBJECTS = {
    "Boiler": "The boiler heats the water. It is serviced every March by Hobbs and Sons.",
    "Lift": "The lift carries six people. It is inspected every October by Vertigo Limited.",
    "Garden": "The garden closes at dusk. Barbecues are forbidden on the lawn.",
}


def headings(*pages):
    """Maps the last word of each passage to its heading."""
    cut = list(cut_into_passages(pages))
    assert joined(cut) == list(pages)
    assert max(len(each.text) for each in cut) <= LONGEST
    return {each.text.split()[-1]: each.heading for each in cut}


def house_rules():
    sections = [f"## {title}\n\n{text}\n\n{prose(900, 1)}." for title, text in SUBJECTS.items()]
    others = [f"## Note {n}\n\nAnd who is the second one? {prose(900, n)}." for n in range(12)]
    return "\n\n".join(others + sections)


def chat_about(document, *texts):
    attached = AttachedText("rules.md", document=document)
    messages = [
        Message(("user", "assistant")[at % 2], (Text(text),)) for at, text in enumerate(texts)
    ]
    return Conversation(Chat(), (Message("user", (attached,)), *messages))


async def index(services, text, document="rules"):
    content = cut_into_passages([Passage("rules.md", None, text)])
    await services.database.write(passages.add, document, "", content)
    await services.retrieval.embed_later(services.database, document)
    return document


async def quoted(services, conversation, question):
    (excerpts,) = await services.retrieval.excerpts_for(conversation, Draft(question))
    return [each.text for each in excerpts.passages]


def test_a_passage_carries_its_title_and_its_parents_but_not_another_files():
    filler = prose(400)
    text = f"# Lease\n\n## Pets\n\n{filler} cats\n\n### Dogs\n\n{filler} dogs"
    text += f"\n\n## Rent\n\n{filler} due"
    found = headings(Passage("a.docx", None, text), Passage("b.txt", None, f"{filler} other"))
    assert [found[word] for word in ("cats", "dogs", "due", "other")] == [
        "Lease > Pets",
        "Pets > Dogs",
        "Lease > Rent",
        "",
    ]


def test_an_unmarked_title_counts_and_lasts_to_the_next_page():
    first = Passage("a.pdf", 1, f"## Chart label\n\n{prose(99)}\n\nEnding the lease\n\n{prose(99)}")
    assert headings(first, Passage("a.pdf", 2, "more notice"))["notice"] == "Ending the lease"


def test_a_comment_in_code_is_no_title():
    fenced = f"## Setup\n\n```\n## not this\n\n{prose(400)}\n```\n{prose(400)} after"
    script = f"# nor this\nimport os\n{prose(400)} code"
    found = headings(Passage("a.html", None, fenced), Passage("a.py", None, script))
    assert (found["after"], found["code"]) == ("Setup", "")


def test_rows_stay_whole_under_their_columns_and_prose_after_them_does_not():
    found = headings(Passage("a.xlsx", None, f"## 2024\n\n{LEDGER}\n\n{prose(400)} end"))
    rows = {word: heading for word, heading in found.items() if "|" in word}
    assert all(row.count("|") == 4 for row in rows)
    assert set(rows.values()) == {f"2024\n{COLUMNS}"}
    assert found["end"] == "2024"


async def test_a_row_is_quoted_with_its_columns_once(services):
    conversation = chat_about(await index(services, LEDGER))
    for row in ("|C0300|2100|300|", "|C0002|14|2|"):
        found = await quoted(services, conversation, f"How much does {row[1:6]} owe?")
        (text,) = [each for each in found if row in each]
        assert text.startswith(COLUMNS) and text.count(COLUMNS) == 1


async def test_a_title_is_searched_and_embedded_with_its_passages(services):
    store = services.database
    await store.write(passages.add, "d", "", [Passage("f", 1, "Within a week.", "Deposit")])
    (found,) = await services.retrieval.search(Conversation(Chat()), ["d"], "deposit")
    assert (found.text, found.heading) == ("Deposit\nWithin a week.", "Deposit")
    assert await store.read(passages.without_vectors, "d", "m", 0, 9) == [(1, found.text)]


@pytest.mark.parametrize("by_meaning", [False, True])
async def test_a_follow_up_finds_the_conversations_subject_and_a_new_question_its_own(
    services, minilm, by_meaning
):
    if by_meaning:
        await services.manager.add(minilm)
    document = await index(services, house_rules())
    asked = chat_about(document, "Which machines need upkeep?", "The boiler and the lift.")
    follow_up = "and the second one?"
    assert "Vertigo" not in "".join(await quoted(services, chat_about(document), follow_up))
    assert "Vertigo" in "".join(await quoted(services, asked, follow_up))
    assert "Barbecues" in "".join(await quoted(services, asked, "Barbecues?"))


async def test_held_vectors_follow_every_change_to_a_document(tmp_path):
    store, held = Database(path := tmp_path / "chats.db"), VectorIndex()

    async def add(file, vector):
        await store.write(passages.add, "p", "", [Passage(file, None, file)])
        if vector:
            last = (await store.read(passages.extent, "p"))[1]
            await store.write(passages.add_vectors, "m", [(last, pack(vector))])

    async def scores():
        vectors = (await store.read(held.catch_up, "m", ["p"]))["p"]
        return vectors.nearest([1, 0], 9), vectors.missing

    try:
        for file in "abc":
            await add(file, [1, 0])
        assert await scores() == ({1: 1, 2: 1, 3: 1}, 0)
        await store.write(lambda db: db.execute("DELETE FROM passages WHERE file = 'b'"))
        await add("b", None)
        assert await scores() == ({1: 1, 3: 1}, 1)
        await store.write(passages.add_vectors, "m", [(4, pack([0.5, 0]))])
        assert await scores() == ({1: 1, 3: 1, 4: 0.5}, 0)
        await store.write(lambda db: db.execute("DELETE FROM passages WHERE file = 'c'"))
        assert await scores() == ({1: 1, 4: 0.5}, 0)

        await store.while_closed(path.unlink)  # another file, with as many passages and those ids
        for file in "abcd":
            await add(file, [0, 1])
        await store.write(lambda db: db.execute("DELETE FROM passages WHERE file IN ('b', 'c')"))
        assert await scores() == ({1: 0, 4: 0}, 0)
    finally:
        await store.close()


async def test_a_document_is_sized_by_the_models_tokenizer_without_loading_it(services, smol):
    (model,) = await services.manager.add(smol)

    async def attach(text, *beside):
        store = services.database
        return await services.attacher.attach(text, store, "", 1000, ignore, model, beside)

    long_words = "international responsibilities of the government and " * 130
    assert rough_tokens(long_words) > 1000
    assert (whole := await attach(long_words)).pages
    assert (await attach(long_words[:3000], whole)).document
    korean = await attach(KOREAN * 30)
    assert not korean.pages
    assert joined(await services.database.read(passages.of, korean.document))[0].text == (
        (KOREAN * 30).strip()
    )
    assert services.hosts["chat"].worker is None


async def test_a_korean_file_is_searched_rather_than_refused(user, smol, tmp_path):
    await user.services.settings.update(context=2048)
    await user.use(smol)
    (path := tmp_path / "diary.txt").write_text(KOREAN * 40)
    assert len(KOREAN.replace(" ", "")) * 40 < room_for_documents(2048)
    user.drop(path)
    await until(lambda: user.chat.draft.documents, 60)


async def test_an_attachment_remembers_where_it_was(services, tmp_path, monkeypatch):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/a.txt").write_text(prose(2000))
    monkeypatch.chdir(tmp_path)
    for name, room in (("papers", 10), ("papers/a.txt", 9000)):
        attached = await services.attacher.attach(Path(name), services.database, "", room, ignore)
        assert attached.path == str(tmp_path / name)
    assert not (await services.attacher.attach("Hello", services.database, "", 99, ignore)).path


@pytest.mark.parametrize("suffix", ["mkv", "mov", "avi", "wma", "aiff"])
async def test_whatever_can_be_transcribed_can_be_attached(services, tmp_path, suffix):
    await services.settings.update(speech_model="repeater")
    path = save(tmp_path / f"a.{suffix}", spoken("The weather is very nice this morning."))
    attached = await services.attacher.attach(path, services.database, "", 999, ignore)
    assert "seconds of sound" in attached.pages[0].text


async def test_the_multilingual_model_on_offer_matches_across_languages(services, pulled):
    (entry,) = [each for each in catalogue("embedding") if "Multilingual" in each.title]
    (model,) = await services.manager.add(pulled(entry.sources[0]))
    english = ["The dog sleeps in the garden.", "Rent is due on Monday.", "It rains heavily."]
    others = ["개가 정원에서 자고 있다.", "Die Miete ist am Montag fällig.", "Идёт сильный дождь."]
    rows = np.array((await services.inference.embed(model.name, english + others)).rows)
    likeness = rows[:3] @ rows[3:].T
    assert likeness.diagonal().min() > 0.8
    assert likeness[~np.eye(3, dtype=bool)].max() < 0.4
