"""Turns a file, a folder, or a pasted picture or text into part of a message."""

import asyncio
from contextlib import aclosing
from pathlib import Path

from backend.chat.open_chat import OpenChat
from backend.conversation.messages import AttachedText, Attachment, check_size, new_id
from backend.conversation.prompt import quote_passages
from backend.documents.chunking import joined, rough_tokens
from backend.documents.requests import EXTRACTOR, Extract
from backend.documents.retrieval import Retrieval
from backend.errors import ParlourError
from backend.store import passages
from backend.store.database import Database
from backend.voice.recordings import Recordings, is_audio
from backend.workers.messages import OnEvent, Progress
from backend.workers.worker import Worker

PREVIEWED_PASSAGES = 5000
SHARE_OF_CONTEXT = 0.55  # the rest is for the conversation about it


def room_for_documents(context: int, already: tuple[Attachment, ...]) -> int:
    pages = (page for each in already if isinstance(each, AttachedText) for page in each.pages)
    return max(0, int(context * SHARE_OF_CONTEXT) - sum(rough_tokens(page.text) for page in pages))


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
            room = room_for_documents(chat.context, outbox[key].draft.attachments)
            attachment = await self.attach(source, outbox.store, key, room, on_event)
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
        self, source: Path | bytes | str, store: Database, owner: str, room: int, on_event: OnEvent
    ) -> Attachment:
        """Reads a source. `owner` is the chat that an indexed document is filed under."""
        document = new_id()
        if isinstance(source, bytes):
            request = Extract("Pasted picture", document, room, picture=source)
        elif isinstance(source, str):
            request = Extract("Pasted text", document, room, text=source)
        elif is_audio(source):
            if not (heard := (await self._recordings.transcribe(source, on_event)).text):
                raise ParlourError(f"No speech was heard in {source.name}.")
            request = Extract(source.name, document, room, text=heard)
        else:
            request = Extract(source.name, document, room, str(source))
        async with aclosing(Worker(EXTRACTOR)) as worker:
            try:
                count = 0
                while not (got := await worker.call(request, on_event)).attachment:
                    await store.write(passages.add, document, owner, got.passages)
                    count += len(got.passages)
                    on_event(Progress(f"Indexed {count:,} passages", 0, 1))
            except BaseException:
                await store.write(passages.discard, document)
                raise
        if count:
            self._retrieval.embed_later(store, document)
        return got.attachment
