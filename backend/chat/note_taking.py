"""Takes notes on every part of a document, and condenses them until they fit one prompt.

The model never sees the question here. So the notes serve any later question, and hold no words
of one that is deleted.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from backend.chat.coverage import Sources, of_parts
from backend.chat.part_reader import NO_ROOM, PartReader
from backend.chat.reading_plan import ReadingPlan
from backend.chat.reply import ReadingProgress, Reply
from backend.documents.chunking import rough_tokens
from backend.documents.parts import DocumentPart
from backend.engine.contract import Token, Turn
from backend.engine.sampling import Sampling
from backend.errors import TooLong
from backend.store import notes
from backend.store.database import Database

SHARE_OF_CONTEXT = 0.65
MOST_PART_TOKENS = 3000  # in a longer part a small model passes over the middle
NOTE_ROLE = (
    "Provide a concise, objective summary of the input text in up to {sentences} sentences, "
    "naming its main subjects from first to last. Write in the language of the text."
)
NOTE_REQUEST = "Summarise the text above."
NOTES_OPENING = "These are notes on {name}, from its beginning to its end."
ANSWER_REQUEST = (
    "Use the notes for the request below. Answer in your own words, and take in the subjects of "
    "every part, from Part 1 to Part {count}."
)
LABEL_TOKENS = 8
SHORTEST_NOTE = 24  # characters; less is a model's failure, such as "None"
WHOLE_SENTENCES = re.compile(r".*(?:[.!?](?=\s)|[。\n])", re.DOTALL)


class Note(NamedTuple):
    document: str | None  # what it is kept with; None if it is not kept
    text: str


def part_tokens(context: int) -> int:
    return min(int(context * SHARE_OF_CONTEXT), MOST_PART_TOKENS)


def quote_notes(taken: Sequence[Note]) -> str:
    return "\n\n".join(note.text for note in taken)


def notes_prompt(taken: Sequence[Note], name: str) -> str:
    """Numbers the notes, without which a small model stops at the first few."""
    numbered = [f"Part {number}: {note.text}" for number, note in enumerate(taken, 1)]
    opening, closing = NOTES_OPENING.format(name=name), ANSWER_REQUEST.format(count=len(taken))
    return "\n\n".join((opening, *numbered, closing))


class NoteTaker:
    def __init__(self, reader: PartReader, store: Database, reply: Reply) -> None:
        self._reader = reader
        self._store = store
        self._reply = reply
        self._part_tokens = part_tokens(reader.context)
        self._note_tokens = max(24, self._part_tokens // 12)
        self._role = NOTE_ROLE.format(sentences=max(1, self._note_tokens // 35))
        load = reader.load
        self._writer = f"{load.engine} {load.path} {load.facts.size} {self._role} {NOTE_REQUEST}"
        self._kept: dict[str, str] = {}

    async def read(self, sources: Sources, parts: Sequence[DocumentPart]) -> list[Note]:
        """Gives the parts' notes in order, and takes those that were not kept from before."""
        keys = [notes.key_for(self._writer, part.text) for part in parts]
        for document in sources.documents:
            own = [at for at, part in enumerate(parts) if part.document == document]
            content = notes.digest("".join(each.text for at in own for each in parts[at].passages))
            await self._store.write(notes.drop_outdated, document, content, set(keys))
            self._kept |= await self._store.read(notes.of, document)
        taken = {at: self._kept[key] for at, key in enumerate(keys) if key in self._kept}
        sizes = [part.characters for part in parts]
        unread = [at for at in range(len(parts)) if at not in taken]
        if taken and self._reply.message.parts:  # an answer goes on from the notes it began with
            unread = []
        guess = self._reader.seconds_for(self._part_tokens, self._note_tokens)
        self._reply.cover(of_parts("notes", sources, sizes, taken))
        for at in ReadingPlan(self._reply, unread, len(parts), guess, closing=1):
            taken[at] = await self._note_on(parts[at])
            await self._keep(parts[at].document, keys[at], taken[at])
            self._reply.cover(of_parts("notes", sources, sizes, taken))
        several = len({part.passages[0].file for part in parts}) > 1
        labels = [f"({part.passages[0].file}) " if several else "" for part in parts]
        return [Note(parts[at].document, labels[at] + taken[at]) for at in sorted(taken)]

    def tokens_in(self, taken: Sequence[Note]) -> int:
        """Estimates the notes' size. Their limit corrects a guess that is high for their script."""
        return sum(min(rough_tokens(note.text), self._note_tokens) + LABEL_TOKENS for note in taken)

    async def condense(self, taken: Sequence[Note]) -> list[Note]:
        """Makes fewer notes, each of a run of neighbours."""
        if len(taken) == 1:
            raise TooLong(NO_ROOM)
        # Gently, since each round loses detail.
        size = 2 if self.tokens_in(taken) < 2 * self._part_tokens else 4
        fewer = []
        for at in range(0, len(taken), size):
            self._reply.take(ReadingProgress("Condensing the notes", at / len(taken)))
            fewer.append(await self._merge(taken[at : at + size]))
        return fewer

    async def _merge(self, run: Sequence[Note]) -> Note:
        if len(run) == 1:
            return run[0]
        document = run[0].document if run[0].document == run[-1].document else None
        key = notes.key_for(self._writer, quote_notes(run))
        if key not in self._kept:
            await self._keep(document, key, await self._summarise(quote_notes(run)))
        return Note(document, self._kept[key])

    async def _keep(self, document: str | None, key: str, text: str) -> None:
        self._kept[key] = text
        if document:
            await self._store.write(notes.add, document, key, text)

    async def _note_on(self, part: DocumentPart) -> str:
        try:
            return await self._summarise(part.prose)
        except TooLong:  # its script takes this model more tokens than was guessed
            if len(part.passages) == 1:
                raise
        return "\n".join([await self._note_on(half) for half in part.halves()])

    async def _summarise(self, text: str) -> str:
        tokens: list[Token] = []
        turns = (Turn("system", self._role), Turn("user", f"{text}\n\n{NOTE_REQUEST}"))
        sampling = Sampling(temperature=0, max_tokens=self._note_tokens)
        finished = await self._reader.ask(turns, sampling, tokens.append, self._note_tokens)
        note = "".join(token.text for token in tokens).strip()
        whole = WHOLE_SENTENCES.match(note)
        if finished.reason != "stop" and whole and whole.end() > len(note) // 2:
            note = whole[0].strip()
        return note if len(note) >= SHORTEST_NOTE else text[: 3 * self._note_tokens]
