"""Answers a request for each part of a document in turn, where notes would lose what it wants."""

from collections.abc import Sequence
from itertools import accumulate

from msgspec import structs

from backend.chat.coverage import Sources, of_parts
from backend.chat.part_reader import NO_ROOM, PartReader
from backend.chat.reading_plan import ReadingPlan
from backend.chat.reply import Reply
from backend.conversation.messages import Bookmark, Coverage
from backend.documents.chunking import rough_tokens
from backend.documents.parts import DocumentPart
from backend.engine.contract import Finished, FinishReason, Timings, Token, Turn, Usage
from backend.engine.sampling import Sampling
from backend.errors import ParlourError, TooLong

SHARE_OF_CONTEXT = 0.35  # a translation can take more tokens than its original
MOST_PART_TOKENS = 1500  # given more, small models begin to leave things out
MOST_GROWTH = 4  # an answer this many times a full part is going round in circles
CHANGED = "The document has changed since this reply began. Regenerate the reply."


def part_tokens(context: int) -> int:
    return min(int(context * SHARE_OF_CONTEXT), MOST_PART_TOKENS)


def heading(parts: Sequence[DocumentPart], at: int) -> str:
    first, last = parts[at].passages[0].page, parts[at].passages[-1].page
    pages = ""
    if first and last and first <= last:
        pages = f", page {first}" if first == last else f", pages {first}–{last}"
    return f"**Part {at + 1:,} of {len(parts):,}{pages}**\n\n"


class PartByPart:
    """Writes one reply. Its bookmark says where it stands, so that Continue can go on there."""

    def __init__(self, reader: PartReader, reply: Reply, question: str, sampling: Sampling) -> None:
        self._reader = reader
        self._reply = reply
        self._question = question
        self._sampling = sampling
        self._usage = Usage()
        self._speed = 0.0
        self._mark = Bookmark(part_tokens(reader.context))
        earlier = reply.message.details.coverage
        if earlier and earlier.bookmark:
            self._mark = earlier.bookmark
        self._coverage = Coverage("parts")

    @property
    def part_tokens(self) -> int:
        return self._mark.part_tokens

    async def write(self, sources: Sources, parts: Sequence[DocumentPart]) -> Finished:
        sizes = [part.characters for part in parts]
        starts = [0, *accumulate(len(part.passages) for part in parts)]
        if self._mark.characters not in (0, sum(sizes)):
            raise ParlourError(CHANGED)
        self._coverage = of_parts("parts", sources, sizes, self._mark.done)
        self._move(characters=sum(sizes))
        unread = [at for at in range(len(parts)) if starts[at + 1] > self._mark.passage]
        guess = self._reader.seconds_for(self.part_tokens, self.part_tokens // 2)
        for at in ReadingPlan(self._reply, unread, len(parts), guess):
            if self._mark.written is None:
                self._begin(heading(parts, at), starts[at])
            rest = parts[at].passages[self._mark.passage - starts[at] :]
            if not await self._answer(DocumentPart(parts[at].document, rest), at):
                return self._finished("length")
            done = (*self._mark.done, at)
            self._coverage = of_parts("parts", sources, sizes, done)
            self._move(done=done, written=None)
        return self._finished("stop")

    def _finished(self, reason: FinishReason) -> Finished:
        return Finished(reason, self._usage, Timings(0, self._speed))

    def _move(self, **changes: object) -> None:
        self._mark = structs.replace(self._mark, **changes)
        self._reply.cover(structs.replace(self._coverage, bookmark=self._mark))

    def _begin(self, title: str, passage: int) -> None:
        gap = "\n\n" if self._reply.message.text else ""
        self._reply.take(Token(None, gap + title))
        self._move(passage=passage, written=len(self._reply.message.text))

    async def _answer(self, part: DocumentPart, at: int) -> bool:
        """Writes a part's answer. Returns False if the reply reached the user's length limit."""
        most, limit = MOST_GROWTH * self.part_tokens, self._sampling.max_tokens
        if limit:
            most = min(most, limit - self._usage.completion_tokens)
        if most < 1:
            return False
        try:
            finished = await self._ask(part, most)
        except TooLong:  # its script takes this model more tokens than was guessed
            if len(part.passages) == 1:
                raise ParlourError(NO_ROOM) from None  # TooLong would take the reply back
            first, second = part.halves()
            if not await self._answer(first, at):
                return False
            self._begin("", self._mark.passage)
            return await self._answer(second, at)
        self._speed = finished.timings.tokens_per_s or self._speed
        self._usage = Usage(
            self._usage.prompt_tokens + finished.usage.prompt_tokens,
            self._usage.cached_tokens + finished.usage.cached_tokens,
            self._usage.completion_tokens + finished.usage.completion_tokens,
        )
        if finished.reason != "stop":
            if limit and self._usage.completion_tokens >= limit:
                return False
            self._reply.warn(f"The answer for part {at + 1:,} ran too long, and was cut short.")
        self._move(passage=self._mark.passage + len(part.passages))
        return True

    async def _ask(self, part: DocumentPart, most: int) -> Finished:
        system = self._reply.conversation.system
        turns = [Turn("system", system)] if system else []
        # With any instruction of ours between the two, a small model repeats that instead.
        turns.append(Turn("user", f"{part.prose}\n\n{self._question}"))
        begun = self._reply.message.text[self._mark.written :]
        room = min(self._reader.context // 2, 2 * rough_tokens(part.text))
        sampling = structs.replace(self._sampling, max_tokens=most)
        return await self._reader.ask(
            tuple(turns), sampling, self._reply.take, 1 if begun else room, begun
        )
