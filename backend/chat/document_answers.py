"""Answers a question from as much of a chat's documents as it needs, and says how much that was."""

import asyncio

from msgspec import structs

from backend.chat import coverage, note_taking
from backend.chat.answering import Answerer
from backend.chat.coverage import Sources
from backend.chat.note_taking import NoteTaker, notes_prompt
from backend.chat.part_by_part import PartByPart
from backend.chat.part_reader import PartReader
from backend.chat.reply import ReadingProgress, Reply
from backend.conversation.messages import Conversation, Coverage, Excerpts, Picture, Scope, Text
from backend.documents.chunking import cut_into_passages
from backend.documents.parts import DocumentPart, cut_into_parts
from backend.documents.question_kinds import Wanted, scope_of
from backend.engine.contract import Finished, Load
from backend.engine.sampling import Sampling
from backend.errors import ParlourError, TooLong
from backend.store import notes, passages
from backend.store.database import Database

MOST_PASSAGES = 100_000
NOTES_SHARE_OF_CONTEXT = 0.55  # the rest is for the question and its answer


class DocumentAnswer:
    """Writes one reply. In a chat without documents, that is an ordinary one."""

    def __init__(
        self,
        answerer: Answerer,
        store: Database,
        reply: Reply,
        load: Load,
        sampling: Sampling,
        speed: float | None,
    ) -> None:
        self._answerer = answerer
        self._store = store
        self._reply = reply
        self._load = load
        self._sampling = sampling
        self._speed = speed
        self._history = reply.conversation.before(reply.message)

    async def write(self, wanted: Wanted | None) -> Finished:
        """Writes the reply in the way that is wanted, or else as the question suggests."""
        scope = await self._scope(wanted)
        if scope == "search":
            return await self._from_prompt()
        sources = coverage.to_read_through(self._history)
        if not self._reply.message.parts:
            self._reply.cover(Coverage(scope, f"Drew on none of {sources.name}."))
        with self._answerer.host.series():
            reader = await self._reader()
            if scope == "notes":
                return await self._from_notes(reader, sources)
            writer = PartByPart(
                reader, self._reply, self._history.messages[-1].text, self._sampling
            )
            return await writer.write(sources, await self._parts(sources, writer.part_tokens))

    async def _scope(self, wanted: Wanted | None) -> Scope:
        history = self._history
        if not history.documents() or history.messages[-1].role != "user":
            return "search"
        question = history.messages[-1]
        about_long_text = coverage.subject_of(history).documents and not question.every(Picture)
        if not (wanted or about_long_text):
            return "search"
        found = [each for part in question.every(Excerpts) for each in part.passages]
        return await asyncio.to_thread(scope_of, question.text, found, wanted)

    async def _reader(self) -> PartReader:
        host = self._answerer.host
        await host.load(self._load)
        if not (loaded := host.status.loaded):
            raise ParlourError("The model was unloaded before it could read. Try again.")
        return PartReader(host, self._load, loaded.context, self._speed)

    async def _parts(self, sources: Sources, tokens: int) -> list[DocumentPart]:
        pages = [page for each in sources.attached for page in each.pages]
        parts = cut_into_parts(None, cut_into_passages(pages), tokens)
        room = MOST_PASSAGES
        for document in sources.documents:
            content = await self._store.read(passages.of, document, room + 1)
            room -= len(content)
            if room < 0:
                raise ParlourError(
                    f"At most {MOST_PASSAGES:,} passages, about 20 MB of text, can be read "
                    "through. Search instead, or attach less."
                )
            parts += await asyncio.to_thread(cut_into_parts, document, content, tokens)
        if not parts:
            raise ParlourError(f"The text of {sources.name} is not stored here. Attach it again.")
        return parts

    async def _from_prompt(self) -> Finished:
        """Answers from the passages found. The documents are measured while the model reads."""
        reply, characters = self._reply, 0
        answering = asyncio.create_task(self._answerer.answer(reply, self._load, self._sampling))
        try:
            if documents := self._history.documents():
                characters = await self._store.read(notes.characters_in, documents)
            return await answering
        finally:
            answering.cancel()
            await asyncio.wait([answering])
            if reply.fit or reply.message.parts:  # or else the model saw nothing
                self._cover_prompt(characters)

    def _cover_prompt(self, characters: int) -> None:
        reply = self._reply
        chat = reply.conversation.with_message(reply.message)
        forgotten = reply.fit.forgotten if reply.fit else 0
        reply.cover(coverage.of_prompt(chat, characters, forgotten))

    async def _from_notes(self, reader: PartReader, sources: Sources) -> Finished:
        taker = NoteTaker(reader, self._store, self._reply)
        parts = await self._parts(sources, note_taking.part_tokens(reader.context))
        taken = await taker.read(sources, parts)
        room = NOTES_SHARE_OF_CONTEXT * reader.context
        while True:
            if len(taken) == 1 or await asyncio.to_thread(taker.tokens_in, taken) <= room:
                self._reply.take(ReadingProgress("Answering from the notes", 1))
                shown = self._with_notes(notes_prompt(taken, sources.name))
                try:
                    return await self._answerer.answer(
                        self._reply, self._load, self._sampling, shown
                    )
                except TooLong:
                    if len(taken) == 1:
                        raise
            taken = await taker.condense(taken)

    def _with_notes(self, quoted: str) -> Conversation:
        """Gives the chat with notes in the place of the last question's passages and files."""
        question = self._history.messages[-1]
        parts = (*question.every(Picture), Text(quoted), Text(question.text))
        return self._history.with_message(structs.replace(question, parts=parts))
