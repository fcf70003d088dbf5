"""Finds the chats that mention every word of a query, in any message, attachment or title."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import apsw

from backend.conversation.listings import Hit
from backend.store import rows
from backend.store.words import indexed_words, query_terms

Term = tuple[str, ...]  # the spellings of one typed word

# An index entry's id is its chat's number above its message's id, so a match names its chat with
# no look-up. The title takes the place of message 0.
MESSAGE_BITS = 32
SNIPPET = 90
MOST_WIPED_SINGLY = 200
IN_DOCUMENTS = (
    "FROM passage_search CROSS JOIN passages ON passages.id = passage_search.rowid"
    " WHERE passage_search MATCH ?"
)


def index(db: apsw.Connection, chat: str, message: int, text: str) -> None:
    db.execute(
        f"REPLACE INTO search (rowid, words) SELECT (number << {MESSAGE_BITS}) + ?, ?"
        " FROM chats WHERE id = ?",
        (message, indexed_words(text), chat),
    )


@contextmanager
def deleting(db: apsw.Connection, table: str, count: int) -> Iterator[None]:
    """Wipes the words of `count` rows from an index in the quicker way. It needs a transaction.

    Wiping one row can take 10 ms, so for many it is quicker to write the index anew.
    """
    setting = f"INSERT INTO main.{table} ({table}, rank) VALUES ('secure-delete', ?)"
    if count > MOST_WIPED_SINGLY:
        db.execute(setting, (0,))
    yield
    if count > MOST_WIPED_SINGLY:
        db.execute(f"INSERT INTO main.{table} ({table}) VALUES ('optimize')")
        db.execute(setting, (1,))


def unindex(db: apsw.Connection, chat: str, messages: Sequence[int]) -> None:
    with deleting(db, "search", len(messages)):
        db.executemany(
            "DELETE FROM search WHERE rowid ="
            f" (SELECT (number << {MESSAGE_BITS}) + ? FROM chats WHERE id = ?)",
            [(message, chat) for message in messages],
        )


def expression(term: Term) -> str:
    """Quotes a term, so that nothing the user types is taken for FTS5 syntax."""
    return " OR ".join(f'"{spelling}"*' for spelling in term)


def in_messages(db: apsw.Connection, term: Term) -> set[int]:
    """Gives the numbers of the chats that mention a term."""
    query = (
        f"SELECT json_group_array(DISTINCT rowid >> {MESSAGE_BITS}) FROM search"
        " WHERE search MATCH ?"
    )
    return set(json.loads(db.execute(query, (expression(term),)).get))


def in_documents(db: apsw.Connection, term: Term) -> dict[int, tuple[int, int]]:
    """Maps the number of each chat whose documents mention a term to a message and a passage."""
    found = db.execute(
        "SELECT number, messages.id, passage FROM"
        f" (SELECT document, min(passages.id) AS passage {IN_DOCUMENTS} GROUP BY document)"
        " JOIN attached USING (document) JOIN messages ON messages.id = attached.message"
        " JOIN chats ON chats.id = messages.chat WHERE messages.deleted IS NULL",
        (expression(term),),
    )
    return {number: (message, passage) for number, message, passage in found}


def newest_mention(db: apsw.Connection, number: int, term: Term) -> int | None:
    """Gives a message's id, or 0 if only the title mentions the term."""
    first = number << MESSAGE_BITS
    mentions = " OR ".join(["instr(words, ' ' || ?)"] * len(term))
    found: int | None = db.execute(
        f"SELECT rowid - ? FROM search WHERE rowid BETWEEN ? AND ? AND ({mentions})"
        " ORDER BY rowid DESC LIMIT 1",
        (first, first, first + (1 << MESSAGE_BITS) - 1, *term),
    ).get
    return found


def locate(text: str, term: Term) -> tuple[int, int]:
    """Finds where a text spells a term. Folding changes lengths, so the place is searched for."""
    if plain := re.search(rf"(?<!\w){re.escape(term[0])}", text, re.IGNORECASE):
        return plain.span()

    def mentions(part: str) -> bool:
        words = indexed_words(part)
        return any(f" {spelling}" in words for spelling in term)

    for line in re.finditer(".+", text):
        if mentions(line[0]):
            places = range(line.start(), line.end() + 1)
            end = places[bisect_left(places, True, key=lambda at: mentions(text[places[0] : at]))]
            starts = range(end, max(places[0], end - 400) - 1, -1)
            length = bisect_left(starts, True, key=lambda at: mentions(text[at:end]))
            return end - length, end
    return 0, 0


def snippet(text: str, term: Term) -> tuple[str, str]:
    """Gives some text around a term, and the term as it is spelled there."""
    at, end = locate(text, term)
    start = max(0, at - SNIPPET // 10)
    if start:
        start = text.find(" ", start - 1, at) + 1 or start  # not in the middle of a word
    return ("…" if start else "") + " ".join(text[start : start + SNIPPET].split()), text[at:end]


def search(db: apsw.Connection, query: str, most: int = -1) -> list[Hit]:
    """Lists the matching chats, newest first, each at the newest mention of the rarest word."""
    matches: list[tuple[set[int], Term, dict[int, tuple[int, int]]]] = []
    for term in query_terms(query):
        documents = in_documents(db, term)
        matches.append((in_messages(db, term) | documents.keys(), term, documents))
        if not matches[-1][0]:
            return []
    if not matches:
        return []
    numbers = set.intersection(*(each for each, _, _ in matches))
    _, term, documents = min(matches, key=lambda match: len(match[0]))
    found: list[Any] = db.execute(
        f"SELECT number, {rows.CHAT_COLUMNS} FROM chats WHERE deleted IS NULL"
        " AND +number IN (SELECT value FROM json_each(?)) ORDER BY updated DESC LIMIT ?",
        (json.dumps(list(numbers)), most),
    ).fetchall()
    hits = []
    for number, *row in found:
        chat, text = rows.chat_from(row), ""
        if message := newest_mention(db, number, term):
            query = f"SELECT {rows.MESSAGE_COLUMNS} FROM messages WHERE id = ?"
            text = rows.message_from(db.execute(query, (message,)).get).searched_text
        elif number in documents:
            message, passage = documents[number]
            text = db.execute("SELECT text FROM passages WHERE id = ?", (passage,)).get
        hits.append(Hit(chat.id, chat.title, message or None, *snippet(text, term)))
    return hits
