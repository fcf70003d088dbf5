"""Finds the page that a reply's source came from, so that the user can check it."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from backend.chat.history import History
from backend.conversation.messages import AttachedText, Conversation, Passage
from backend.documents.requests import PAGE_DRAWER, DrawPage, PagePicture
from backend.errors import ParlourError
from backend.store import projects
from backend.workers.worker import call_once

MARGIN = 20_000  # the characters that are shown around a quotation, where a file has no pages


class SourcePage(NamedTuple):
    text: str
    marks: list[tuple[int, int]]  # where the quotations are in it
    picture: PagePicture | None = None


def page_text(db: apsw.Connection, documents: Sequence[str], like: Passage) -> str:
    found = db.execute(
        "SELECT text FROM passages WHERE document IN (SELECT value FROM json_each(?))"
        " AND file = ? AND page IS ? ORDER BY id",
        (json.dumps(documents), like.file, like.page),
    )
    return "".join(text for (text,) in found)


def locate(text: str, quote: str) -> tuple[int, int] | None:
    """Finds a quotation, leaving out any headings that were put before it."""
    while quote := quote.strip():
        if (at := text.find(quote)) >= 0:
            return at, at + len(quote)
        quote = quote.partition("\n")[2]
    return None


def marked(text: str, quotes: Sequence[str]) -> SourcePage:
    """Cuts a text down to what is around its quotations, and says where those are."""
    spans = sorted(filter(None, (locate(text, quote) for quote in quotes)))
    if not spans:  # the file has changed since
        text = "\n\n".join(quotes)
        return SourcePage(text, [(0, len(text))])
    shown, marks, reached = "", [], 0
    for start, end in spans:
        start = max(start, reached)
        gap = text[reached:start]
        shown += gap if len(gap) <= 2 * MARGIN else f"{gap[:MARGIN]}\n\n…\n\n{gap[-MARGIN:]}"
        marks.append((len(shown), len(shown) + max(0, end - start)))
        shown, reached = shown + text[start:end], max(end, reached)
    return SourcePage(shown + text[reached : reached + MARGIN], marks)


class Sources:
    def __init__(self, history: History) -> None:
        self._history = history

    async def page(self, conversation: Conversation, quoted: Sequence[Passage]) -> SourcePage:
        """Gives the page of some passages: as text, and as it looks if it is a PDF still there."""
        first, quotes = quoted[0], [each.text for each in quoted]
        store = self._history.store(conversation)
        text = await store.read(page_text, conversation.documents(), first)
        page = await asyncio.to_thread(marked, text, quotes)
        for path in await self._paths(conversation, first.file):
            if first.page and path.suffix.lower() == ".pdf":
                found = [page.text[start:end] for start, end in page.marks]
                with suppress(ParlourError):
                    picture = await call_once(PAGE_DRAWER, DrawPage(str(path), first.page, found))
                    return page._replace(picture=picture)
        return page

    async def _paths(self, conversation: Conversation, name: str) -> list[Path]:
        attached = (part for each in conversation.messages for part in each.every(AttachedText))
        paths = [
            Path(part.path).parent / name
            for part in attached
            if part.path and name.partition("/")[0] == part.name
        ]
        if conversation.project:
            files = await self._history.database.read(projects.files, conversation.project.id)
            paths += [Path(file.path) for file in files if file.name == name]
        return await asyncio.to_thread(lambda: [path for path in paths if path.is_file()])
