"""Full-text search that ignores case and accents, and finds CJK inside unspaced text."""

import re
import unicodedata
from bisect import bisect_left
from typing import NamedTuple

import apsw

ACCENTS = re.compile("[\u0300-\u036f]")
# Scripts without spaces: each character is indexed as a word, and searched for as a phrase.
UNSPACED = re.compile("[\u0e00-\u0e7f\u1100-\u11ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
MOST_WORDS = 16
MOST_SCANNED = 2000
SNIPPET = 90


class Hit(NamedTuple):
    chat: str
    title: str
    message: int | None
    snippet: str
    match: str = ""  # as the message spells it


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))


def indexed_words(text: str) -> str:
    return UNSPACED.sub(r" \g<0> ", fold(text)).replace("\0", " ")


def index(db: apsw.Connection, message: int, text: str) -> None:
    db.execute("REPLACE INTO search (rowid, words) VALUES (?, ?)", (message, indexed_words(text)))


def phrases(query: str) -> list[str]:
    """Quoted, so that nothing the user types is taken for FTS5 syntax."""
    words = [word for word in query.split()[:MOST_WORDS] if any(map(str.isalnum, word))]
    return ['"{}"'.format(indexed_words(word[:200]).replace('"', '""')) for word in words]


def snippet(text: str, word: str) -> tuple[str, str]:
    """Some text around the word, and the word as it is spelled there."""
    text, wanted = text[:100_000], fold(word).strip("\"'.,!?()")
    found = max(0, fold(text).find(wanted))
    # Folding changes lengths, so the place in the text itself is searched for.
    at, end = (
        bisect_left(range(len(text) + 1), n, key=lambda i: len(fold(text[:i])))
        for n in (found, found + len(wanted))
    )
    start = max(0, at - SNIPPET // 10)
    if start:
        start = text.find(" ", start - 1, at) + 1 or start  # not in the middle of a word
    return ("…" if start else "") + " ".join(text[start : start + SNIPPET].split()), text[at:end]


def search(db: apsw.Connection, query: str, most: int = 50) -> list[Hit]:
    """The newest match in each chat, then chats that match by title alone."""
    if not (words := query.split()):
        return []
    hits: dict[str, Hit] = {}
    if quoted := phrases(query):
        rows = db.execute(
            """
            SELECT chats.id, title, max(messages.id) AS found FROM (
                SELECT rowid FROM search WHERE search MATCH ? ORDER BY rowid DESC LIMIT ?
            ) AS matches
            JOIN messages ON messages.id = matches.rowid JOIN chats ON chats.id = messages.chat
            GROUP BY chats.id ORDER BY updated DESC LIMIT ?
            """,
            (" ".join(f"{phrase}*" for phrase in quoted), MOST_SCANNED, most),
        ).fetchall()
        for chat, title, message in rows:
            text = db.execute(
                "SELECT group_concat(value ->> 'text', '') FROM messages, json_each(parts)"
                " WHERE messages.id = ? AND json_valid(parts) AND value ->> 'type' = 'text'",
                (message,),
            ).get
            hits[str(chat)] = Hit(str(chat), str(title), message, *snippet(text or "", words[0]))  # type: ignore[arg-type]
    if len(hits) < most:
        wanted = fold(" ".join(words))
        for chat, title in db.execute("SELECT id, title FROM chats ORDER BY updated DESC"):
            if wanted in fold(title):
                hits.setdefault(chat, Hit(chat, title, None, ""))
    return list(hits.values())[:most]
