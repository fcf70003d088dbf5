"""Searches a chat's documents as the question is typed, so that passages can be read ahead."""

import asyncio
from contextlib import suppress

from psygnal import Signal

from backend.conversation.messages import Conversation, Draft, Excerpts
from backend.documents.retrieval import Retrieval
from backend.errors import ParlourError
from backend.tasks import Tasks

# Half a word would find other passages and spoil those already read, so it needs a longer pause.
AFTER_WORD_SECONDS, WITHIN_WORD_SECONDS = 0.03, 0.7


class SearchAhead:
    """Only a guess: Send searches again, and the cache keeps what the two have in common."""

    found = Signal()

    def __init__(self, retrieval: Retrieval, tasks: Tasks) -> None:
        self._retrieval = retrieval
        self._tasks = tasks
        self._place: object = None
        self._text = ""
        self._excerpts: list[Excerpts] = []

    def excerpts_for(self, conversation: Conversation, draft: Draft) -> list[Excerpts]:
        """Gives the last search's excerpts, and starts a new search. `found` says when it ends."""
        documents = conversation.documents(draft.as_message())
        place = (conversation.chat.id, conversation.leaf, documents)
        if place != self._place or not draft.text.strip():
            self._place, self._text, self._excerpts = place, "", []
        if documents and draft.text.strip() and draft.text != self._text:
            self._text = draft.text
            self._tasks.start(self._search(conversation, draft, place))
        return self._excerpts

    def drop(self) -> None:
        self._place = None

    async def _search(self, conversation: Conversation, draft: Draft, place: object) -> None:
        await asyncio.sleep(WITHIN_WORD_SECONDS if draft.text[-1].isalnum() else AFTER_WORD_SECONDS)
        if (place, draft.text) == (self._place, self._text):
            with suppress(ParlourError):  # Send will meet the same failure, and can show it
                excerpts = await self._retrieval.excerpts_for(conversation, draft)
                if place == self._place:
                    self._excerpts = excerpts
                    self.found.emit()
