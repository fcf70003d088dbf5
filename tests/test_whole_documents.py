"""Questions about the whole of a document that exceeds the context."""

import asyncio
import re

import msgspec
import pytest

from backend.chat import document_answers
from backend.chat.asking import Ask
from backend.chat.reply import ReadingProgress
from backend.chat.service import ReplyOptions
from backend.conversation.messages import Details, Draft, Passage
from backend.documents import example_questions
from backend.documents.chunking import cut_into_passages
from backend.documents.parts import cut_into_parts
from backend.documents.question_kinds import scope_of
from backend.engine.contract import Generate, Segment, Transcript
from backend.engine.sampling import Sampling
from backend.store import chats, notes
from backend.workers.messages import ignore
from tests.support.command_line import parlour, parlour_json
from tests.support.sound import save, spoken
from tests.support.waiting import until

FILLER = "The crew kept watch over the calm grey water and wrote nothing more in the log."


def diary(days=300):
    return "\n".join(f"Day{day:04}. {FILLER}" for day in range(days))


def days_in(text):
    return [int(day) for day in re.findall(r"Day(\d{4})", text)]


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "log.txt").write_text(diary())
    return path


def watch_requests(services, monkeypatch, hold_at=None):
    """Lists the last turn of each request. The one at `hold_at` waits for the list's `gate`."""

    class Requests(list):
        gate = asyncio.Event()

    host, seen = services.hosts["chat"], Requests()
    call = host.call

    async def watched(load, request, *others):
        if isinstance(request, Generate):
            seen.append(request.prompt.content[-1].text)
            if len(seen) == hold_at:
                await seen.gate.wait()
        return await call(load, request, *others)

    monkeypatch.setattr(host, "call", watched)
    return seen


async def ask(services, text, *files, on_event=ignore, **options):
    options = {"model": "repeater", "context": 2048} | options
    return await services.inference.ask(
        Ask(text, attach=tuple(map(str, files)), **options), on_event
    )


async def attach(user, path):
    await user.services.settings.update(context=2048)
    user.drop(path)
    await until(lambda: user.chat.draft.documents)


@pytest.mark.parametrize(
    ("question", "scope"),
    [
        ("Could you summarise this lease?", "notes"),
        ("Kannst du den Vertrag kurz zusammenfassen?", "notes"),
        ("この論文を要約してください", "notes"),
        ("List all dates mentioned", "parts"),
        ("Переведи весь документ на немецкий", "parts"),
        ("How long is the warranty?", "search"),
        ("Quel est le montant de la caution ?", "search"),
        ("", "search"),
    ],
)
def test_a_question_that_is_not_among_the_examples_is_told_apart(question, scope):
    assert scope_of(question, []) == scope


@pytest.mark.parametrize("scope", ["notes", "parts", "search"])
def test_every_example_is_learnt(scope):
    examples = getattr(example_questions, scope.upper()).split("|")[:-1]
    assert [each for each in examples if scope_of(each, []) != scope] == []


def test_a_question_in_the_documents_own_words_is_a_look_up():
    question = "The main hall"
    found = [Passage("school.txt", 1, "The main hall seats 400.")]
    assert (scope_of(question, []), scope_of(question, found)) == ("notes", "search")


async def test_a_summary_reads_every_line_once_and_the_next_one_only_the_notes(
    services, log, monkeypatch
):
    seen, events = watch_requests(services, monkeypatch), []
    first = await ask(services, "Summarise this for Zebedee", log, on_event=events.append)
    assert days_in("".join(seen[:-1])) == list(range(300))
    assert min(days_in(first.text)) == 0 and max(days_in(first.text)) > 240
    assert first.details.coverage.share == 1 and not first.sources
    stages = [each.line for each in events if isinstance(each, ReadingProgress)]
    assert re.fullmatch(rf"Reading part 1 of {len(seen) - 1} · about \d+ min left", stages[0])
    kept = await services.database.read(lambda db: db.execute("SELECT * FROM notes").fetchall())
    assert kept and "Zebedee" not in str(kept)

    seen.clear()
    await ask(services, "What are the main points?", chat=first.chat)
    assert len(seen) == 1 and days_in(seen[0]) == days_in(first.text)

    await services.bin.erase([(first.chat, None)])
    assert not await services.database.read(lambda db: db.execute("SELECT * FROM notes").get)


async def test_notes_that_do_not_fit_are_condensed_and_that_is_kept_too(services, log, monkeypatch):
    log.write_text(diary(1500))
    seen = watch_requests(services, monkeypatch)
    first = await ask(services, "Summarise this", log)
    assert len(seen[-1].split()) < 0.6 * 2048 and max(days_in(seen[-1])) > 1200
    seen.clear()
    await ask(services, "Summarise this", chat=first.chat)
    assert len(seen) == 1


async def test_a_changed_file_is_read_again_and_its_old_note_is_dropped(services, log, monkeypatch):
    first = await ask(services, "Summarise this", log)
    store = services.database
    (document,) = (await store.read(chats.load, first.chat)).documents()
    change = "UPDATE passages SET text = replace(text, 'Day0000', 'Day9999')"
    await store.write(lambda db: db.execute(change).get)
    seen = watch_requests(services, monkeypatch)
    again = await ask(services, "Summarise this", chat=first.chat)
    assert len(seen) == 2 and days_in(again.text)[0] == 9999
    assert "Day0000" not in str(await store.read(notes.of, document))


def test_a_longer_file_leaves_the_parts_of_later_files_alone():
    def parts(days):
        files = [Passage("a", None, diary(days)), Passage("b", None, diary(200))]
        return cut_into_parts("p", cut_into_passages(files), 1000)[-4:]

    assert parts(80) == parts(85)


def test_a_part_that_begins_inside_a_table_has_its_headings():
    rows = [Passage("a", None, f"| Ann | {n} |\n", "Staff\n| name | age |") for n in range(40)]
    assert cut_into_parts("d", rows, 100)[1].text.startswith("[a]\n| name | age |\n| Ann")


async def test_a_list_covers_every_line_and_a_short_file_beside_it(services, log, tmp_path):
    (short := tmp_path / "last.txt").write_text("Day0300. Land.")
    answer = await ask(services, "List every date", log, short)
    assert sorted(days_in(answer.text)) == list(range(301))
    assert answer.details.coverage.line.startswith("Drew on all of log.txt and last.txt, in ")


async def test_a_quick_reading_is_spread_and_a_full_one_adds_only_the_rest(
    services, log, monkeypatch
):
    seen = watch_requests(services, monkeypatch)
    quick = await ask(services, "Summarise this", log, quick=True)
    read = days_in("".join(seen[:-1]))
    assert {0, 150, 299} <= set(read) and len(read) < 180
    assert re.fullmatch(r"Drew on \d\d% of log.txt: 3 of \d parts.", quick.details.coverage.line)
    seen.clear()
    await ask(services, "Summarise this", chat=quick.chat)
    assert sorted(read + days_in("".join(seen[:-1]))) == list(range(300))


async def test_a_look_up_costs_one_request_and_every_answer_says_its_share(
    services, log, tmp_path, monkeypatch
):
    seen = watch_requests(services, monkeypatch)
    found = await ask(services, "What happened on Day0123?", log)
    assert len(seen) == 1 and 123 in days_in(found.text)
    assert re.fullmatch(r"Drew on \d+% of log.txt: \d passages?.", found.details.coverage.line)
    (short := tmp_path / "short.txt").write_text("Land.")
    whole = await ask(services, "Summarise this", short, chat=found.chat)
    assert len(seen) == 2 and whole.details.coverage.line.endswith("Drew on all of short.txt.")
    assert (await ask(services, "Summarise this")).details.coverage is None


async def test_a_file_that_left_the_context_is_not_claimed_and_dense_text_is_split(
    services, smol, tmp_path
):
    model = (await services.manager.add(smol))[0].name
    options = {"model": model, "context": 1024, "sampling": Sampling(max_tokens=1)}
    (short := tmp_path / "short.txt").write_text(diary(16))
    chat = (await ask(services, "Who kept watch?", short, **options)).chat
    later = await ask(services, diary(24), chat=chat, **options)
    assert later.details.coverage.line.startswith("Drew on none of short.txt")

    (dense := tmp_path / "dense.txt").write_text("船员们守望着灰色的海面。" * 60)
    answer = await ask(services, "总结一下", dense, **options)
    assert answer.details.ending == "length" and answer.details.coverage.share == 1


async def test_a_long_recording_is_read_through(services, tmp_path, monkeypatch):
    async def heard(*_):
        return Transcript((Segment(0, 3600, diary()),), "en", 3600)

    monkeypatch.setattr(services.recordings, "transcribe", heard)
    answer = await ask(services, "Translate it", save(tmp_path / "talk.ogg", spoken("Hello.")))
    assert days_in(answer.text) == list(range(300))


async def test_too_much_to_read_through_is_refused_and_the_question_stays(
    services, log, monkeypatch
):
    monkeypatch.setattr(document_answers, "MOST_PASSAGES", 10)
    answer = await ask(services, "Summarise this", log)
    assert "At most 10 passages" in answer.details.problem
    stored = await services.database.read(chats.load, answer.chat)
    assert stored.messages[0].text == "Summarise this"


async def test_a_temporary_chat_keeps_its_notes_in_memory(services, log, profile):
    chat = services.chats.new_conversation(temporary=True)
    store = services.history.store(chat)
    attached = await services.attacher.attach(log, store, chat.chat.id, 1000, ignore)
    options = ReplyOptions(await services.manager.resolve("repeater", "chat"), context=2048)
    reply = await services.chats.send(chat, Draft("Summarise this", (attached,)), options)
    await reply.ended.wait()
    assert "Day0000" in str(await store.read(notes.of, attached.document))
    files = [each for each in profile.root.rglob("*") if each.is_file()]
    assert not any(b"Day0000" in each.read_bytes() for each in files)


def test_details_from_before_still_open():
    assert msgspec.json.decode('{"model":"m","ending":"stop"}', type=Details).scope is None


def test_ask_shows_progress_and_coverage_and_takes_the_users_word(log):
    command = ("ask", "-m", "repeater", "--context", 2048, "--attach", log)
    done = parlour(*command, "--read", "parts", "What happened on Day0123?")
    assert set(days_in(done.stdout)) == set(range(300))
    assert "Reading part 2 of" in done.stderr and "Drew on all of log.txt" in done.stderr
    coverage = parlour_json(*command, "--read", "search", "Summarise this")["coverage"]
    assert coverage["read"] == "search" and 0 < coverage["share"] < 0.2


def test_a_project_is_read_through_as_its_files_now_are(log):
    parlour_json("project", "Ship", "--add", log)
    command = ("ask", "-m", "repeater", "--context", 2048, "--project", "Ship", "Summarise this")
    assert days_in(parlour_json(*command)["text"])[0] == 0
    log.write_text(f"Day9999. {diary()}")
    answer = parlour_json(*command)
    assert days_in(answer["text"])[0] == 9999
    assert answer["coverage"]["text"].startswith("Drew on all of the files of Ship")


async def test_the_length_limit_holds_for_all_the_parts_together(services, log):
    answer = await ask(services, "Translate it", log, sampling=Sampling(max_tokens=1000))
    details = answer.details
    assert (details.ending, details.usage.completion_tokens) == ("length", 1000)
    assert 0 < details.coverage.share < 0.5


async def test_one_click_overrules_the_guess_either_way(user, log):
    await attach(user, log)
    await user.say("What happened on Day0123?")
    await user.click("Read all of it")
    await user.sees("Drew on all of log.txt")
    assert "Source 1" not in user.screen()
    await user.click("Regenerate")
    await user.sees("3 / 3")
    await user.sees("Drew on all of log.txt")
    await user.click("Search instead")
    await user.sees("Source 1")


async def test_stop_keeps_what_was_written_and_continue_goes_on_there(user, log, monkeypatch):
    await attach(user, log)
    watch_requests(user.services, monkeypatch, hold_at=3)
    await user.begin("Translate it")
    await user.sees("Reading part 3 of")
    await user.click("Stop reading")
    await user.sees(": 2 of ")
    await user.click("Continue")
    await user.sees("Drew on all of log.txt")
    text = (await user.answered()).text
    assert days_in(text) == list(range(300)) and text.count("**Part 3 of") == 1


async def test_a_slow_reading_offers_a_quicker_one(user, log, monkeypatch):
    log.write_text(diary(1000))
    await attach(user, log)
    seen = watch_requests(user.services, monkeypatch, hold_at=1)
    await user.begin("Summarise this")
    await user.sees("min left")
    await user.click("Read quicker")
    seen.gate.set()
    reply = await user.answered()
    assert reply.details.coverage.share < 0.5 and max(days_in(reply.text)) > 930
    await user.click("Read all of it")
    await user.sees("Drew on all of log.txt")
