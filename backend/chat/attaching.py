"""Turns a file, a folder, or a pasted picture or text into part of a message."""

import asyncio
import os
from contextlib import aclosing, suppress
from pathlib import Path
from typing import TypeGuard

from msgspec import structs

from backend.chat.open_chat import OpenChat
from backend.conversation.messages import AttachedText, Attachment, Picture, check_size, new_id
from backend.conversation.prompt import quote_passages
from backend.documents.chunking import cut_into_passages, joined, rough_tokens
from backend.documents.requests import EXTRACTOR, Extract
from backend.documents.retrieval import Retrieval
from backend.engine.contract import CountTokens
from backend.engine.registry import LLAMA, engine_for, engine_named
from backend.errors import ParlourError
from backend.models.library import LocalModel
from backend.store import passages
from backend.store.database import Database
from backend.voice.recordings import Recordings, is_audio
from backend.workers.messages import OnEvent, Progress
from backend.workers.worker import Worker, call_once

PREVIEWED_PASSAGES = 5000
SHARE_OF_CONTEXT = 0.55  # the rest is for the conversation about it
MOST_OVERESTIMATE = 10  # by rough_tokens, of Thai or Hindi for a tokenizer that knows them
MOST_CHARACTERS_PER_TOKEN = 8
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".heic", ".heif")


def room_for_documents(context: int, already: tuple[Attachment, ...] = ()) -> int:
    pages = (page for each in already if isinstance(each, AttachedText) for page in each.pages)
    return max(0, int(context * SHARE_OF_CONTEXT) - sum(rough_tokens(page.text) for page in pages))


def has_tokenizer(model: LocalModel | None) -> TypeGuard[LocalModel]:
    if model is None:
        return False
    return engine_named(model.engine or engine_for(model.facts)).program == LLAMA


async def fits(attachments: tuple[Attachment, ...], room: int, model: LocalModel | None) -> bool:
    """Says whether a model can be quoted these in `room` tokens. Only a close case is counted."""
    texts = tuple(
        quote_passages(each.pages) for each in attachments if isinstance(each, AttachedText)
    )
    if sum(map(len, texts)) > room * MOST_CHARACTERS_PER_TOKEN:
        return False
    if sum(len(text.encode()) for text in texts) < room:  # a token is at least a byte
        return True
    if has_tokenizer(model):
        # In a worker of its own, so that it neither loads the model nor waits for a reply.
        with suppress(ParlourError):  # loading reports a model that is gone or damaged
            return (await call_once(LLAMA, CountTokens(model.path, texts))).tokens <= room
    return await asyncio.to_thread(sum, map(rough_tokens, texts)) <= room


def is_picture(request: Extract) -> bool:
    return bool(request.picture) or request.file.suffix.lower() in PICTURE_SUFFIXES


def absolute_path(source: Path) -> str:
    """Spells a path for the store, which takes only valid text."""
    return os.fsencode(source.absolute()).decode(errors="replace")


class Attacher:
    def __init__(self, retrieval: Retrieval, recordings: Recordings) -> None:
        self._retrieval = retrieval
        self._recordings = recordings
        self._one_at_a_time = asyncio.Lock()  # each takes room from the next
        self.indexing = retrieval.progressed

    async def add_to_draft(
        self, chat: OpenChat, source: Path | bytes | str, on_event: OnEvent
    ) -> Attachment:
        """Attaches to the draft that is open now, even if the user has moved on by the end."""
        outbox, key = chat.outbox, chat.key
        if isinstance(source, str):
            check_size(source)
        async with self._one_at_a_time:
            room, beside = room_for_documents(chat.context), outbox[key].draft.attachments
            attachment = await self.attach(
                source, outbox.store, key, room, on_event, chat.model, beside
            )
            await outbox.attach(key, attachment)
        return attachment

    async def text_of(self, store: Database, attached: AttachedText) -> str:
        """Gives what was extracted from an attachment, for the user to check."""
        pages, more = list(attached.pages), ""
        if attached.document:
            pages = await store.read(passages.of, attached.document, PREVIEWED_PASSAGES)
            if len(pages) == PREVIEWED_PASSAGES:
                more = "[Only the beginning is shown.]"
            pages = joined(pages)
        return "\n\n".join((attached.notice, quote_passages(pages), more)).strip()

    async def attach(
        self,
        source: Path | bytes | str,
        store: Database,
        owner: str,
        room: int,
        on_event: OnEvent,
        model: LocalModel | None = None,
        beside: tuple[Attachment, ...] = (),
    ) -> Attachment:
        """Reads a source, and indexes it unless `model` can read it and `beside` in `room` tokens.

        `owner` is the chat that an indexed document is filed under.
        """
        # The worker can only estimate, so it hands over whole whatever a tokenizer might fit.
        most = room * MOST_OVERESTIMATE if has_tokenizer(model) else room
        request = await self._request_for(source, most, on_event)
        request = structs.replace(request, sees_pictures=model is None or bool(model.projector))
        try:
            attachment = await self._extract(request, store, owner, on_event)
            if isinstance(attachment, Picture):
                return attachment
            if attachment.pages and not await fits((*beside, attachment), room, model):
                content = cut_into_passages(attachment.pages)
                await store.write(passages.add, request.document, owner, content)
                attachment = structs.replace(attachment, pages=(), document=request.document)
        except BaseException:
            await store.write(passages.discard, request.document)
            raise
        if attachment.document:
            self._retrieval.embed_later(store, attachment.document)
        if isinstance(source, Path):
            return structs.replace(attachment, path=absolute_path(source))
        return attachment

    async def _request_for(
        self, source: Path | bytes | str, room: int, on_event: OnEvent
    ) -> Extract:
        document = new_id()
        if isinstance(source, bytes):
            return Extract("Pasted picture", document, room, picture=source)
        if isinstance(source, str):
            return Extract("Pasted text", document, room, text=source)
        if not is_audio(source):
            return Extract(source.name, document, room, str(source))
        if not (heard := (await self._recordings.transcribe(source, on_event)).text):
            raise ParlourError(f"No speech was heard in {source.name}.")
        return Extract(source.name, document, room, text=heard)

    async def _extract(
        self, request: Extract, store: Database, owner: str, on_event: OnEvent
    ) -> Attachment:
        """Has the worker read a source. A picture with no text stays one, for another model."""
        if not request.sees_pictures and is_picture(request):
            with suppress(ParlourError):
                return await self._run_extractor(request, store, owner, on_event)
            await store.write(passages.discard, request.document)
            request = structs.replace(request, sees_pictures=True)
        return await self._run_extractor(request, store, owner, on_event)

    async def _run_extractor(
        self, request: Extract, store: Database, owner: str, on_event: OnEvent
    ) -> Attachment:
        count = 0
        async with aclosing(Worker(EXTRACTOR)) as worker:
            while not (got := await worker.call(request, on_event)).attachment:
                await store.write(passages.add, request.document, owner, got.passages)
                count += len(got.passages)
                on_event(Progress(f"Indexed {count:,} passages", 0, 1))
        return got.attachment
