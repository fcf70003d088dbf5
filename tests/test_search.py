"""Searching chats."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.conversation.messages import AttachedText, Passage
from backend.store import bin, chats, passages
from backend.store.database import connect
from backend.store.migrations import MIGRATIONS
from backend.store.search import search
from tests.support.command_line import parlour_json
from tests.support.stored import add_chat, opened


@pytest.fixture
def db():
    return connect(None, MIGRATIONS)


@pytest.mark.parametrize(
    ("query", "spelled", "other"),
    [
        ("lodz", "Łódź", "lode"),
        ("strasse", "Straße", "strata"),
        ("kobenhavn", "København", "kob"),
        ("istanbul", "İstanbul", "stanbul"),
        ("еще", "ещё", "щи"),
        ("мой", "Мой", "мои"),
        ("οδος", "Οδός", "όρος"),
        ("كتب", "كَتَبَ", "كاتب"),
        ("كتاب", "الكتاب", "كتب"),
        ("שלום", "שָׁלוֹם", "שלם"),
        ("किताब", "किताब", "कुतुब"),
        ("ข้าว", "ข้าว", "ขาว"),
        ("京タ", "京タ", "タ京"),
        ("がく", "がく", "かく"),
        ("한국", "한국", "하구"),
        ("1.2.3", "1.2.3", "1, 2, 3"),
        ("2024", "٢٠٢٤", "2025"),
        ("C++", "C++", "cat c"),
        ("c#", "C#", "c\n# heading"),
        (".net", ".NET", "network"),
        ("🎉", "🎉", "🎈"),
        ("❤️", "❤", "♥"),
        ("🇩🇪", "🇩🇪", "🇮🇩🇪🇸"),
        ("€5", "€5", "$5"),
        ("don't", "don’t", "done"),
    ],
)
def test_a_word_is_found_as_a_reader_would_find_it(db, query, spelled, other):
    wanted = add_chat(db, f"Before {spelled}, after").chat.id
    add_chat(db, other)
    (hit,) = search(db, query)
    assert hit.chat == wanted and spelled in hit.snippet
    assert hit.match and hit.match in spelled


def test_words_may_be_in_different_messages_attachments_and_the_title(db):
    passages.add(db, "doc", "", [Passage("a.pdf", 1, "Tenants may keep herons in v1.2.3.")])
    attached = (
        AttachedText("a.pdf", document="doc"),
        AttachedText("b", (Passage("b", 1, "otter"),)),
    )
    chat = add_chat(db, "apple", "banana", attached, title="Zoo")
    add_chat(db, "apple")
    for query in ("apple banana", "herons apple", "1.2.3", "otter zoo", "a.pdf"):
        assert [hit.chat for hit in search(db, query)] == [chat.chat.id]
    assert "herons" in search(db, "herons")[0].snippet
    chats.amend(db, chat.chat.id, {"title": "Park"})
    bin.put(db, chat.chat.id, chat.leaf)
    assert [search(db, query) for query in ("zoo", "herons", "otter")] == [[], [], []]
    bin.restore(db, chat.chat.id, chat.leaf)
    assert search(db, "park herons otter")


def test_every_matching_chat_is_found_however_many_matches_are_newer(profile):
    with opened(profile) as db, db:
        for _ in range(70):
            add_chat(db, "python")
        add_chat(db, *["python"] * 2500)
    assert len(parlour_json("search", "python")) == 71


@given(st.text(), st.text(st.characters(codec="utf-8"), min_size=1))
def test_any_search_is_valid_and_any_text_finds_itself(query, text):
    db = connect(None, MIGRATIONS)
    assert search(db, query) == []
    add_chat(db, f"word {text}")
    assert search(db, f"word {text}")
