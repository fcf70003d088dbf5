"""Ranks passages by their words, and merges that with their ranking by meaning."""

import re
from collections import defaultdict
from collections.abc import Sequence

import apsw

from backend.conversation.messages import Passage
from backend.documents.chunking import under_heading
from backend.store import passages
from backend.store.words import words_in

Scores = dict[int, float]  # by passage, best first

QUOTED = 5
FOLLOW_UP_WORDS = 4  # with no more telling words than this, a question probably leans on the last
CANDIDATES = 100
WORDS_WEIGHT = 0.5  # beside meaning, since people seldom ask in the document's own words
NEIGHBOUR_WEIGHT = 0.35  # the subject is often named a sentence away from the answer
MOST_QUERY_WORDS = 48
MOST_POSTINGS = 12_000  # ranking costs time for each passage that has a word
# Questions are full of these and manuals are not, so ranking would take them for rare and telling.
ASKING_WORDS = re.compile(
    "a|an|the|i|me|my|we|our|you|your|it|its|is|are|was|were|be|do|does|did|can|could|may|might|must"
    "|should|would|will|how|what|which|when|where|who|why|to|of|in|on|for|with|if|and|or|that|this"
    "|so|get|tell|show|please|about"
)


def telling_words(query: str) -> list[str]:
    words = [word for word in dict.fromkeys(words_in(query[:4000])) if word != "."]
    return [word for word in words if not ASKING_WORDS.fullmatch(word)] or words


def by_words(db: apsw.Connection, documents: Sequence[str], query: str) -> Scores:
    phrases = [f'"{word}"' for word in telling_words(query)[:MOST_QUERY_WORDS]]
    counts = {phrase: passages.frequency(db, phrase, MOST_POSTINGS) for phrase in phrases}
    chosen: list[str] = []
    for phrase in sorted(filter(counts.get, counts), key=counts.__getitem__):
        if not chosen or sum(counts[each] for each in (*chosen, phrase)) <= MOST_POSTINGS:
            chosen.append(phrase)
    return passages.matching(db, documents, chosen, CANDIDATES) if chosen else {}


def from_zero_to_one(scores: Scores, floor: float) -> Scores:
    span = max(scores.values(), default=floor) - floor or 1.0
    return {passage: (score - floor) / span for passage, score in scores.items()}


def merged(words: Scores, meaning: Scores) -> list[int]:
    """Ranks passages by both scores and by their neighbours', best first."""
    # If the list is short, everything that is not on it scored nothing.
    words = from_zero_to_one(words, min(words.values()) if len(words) == CANDIDATES else 0.0)
    meaning = from_zero_to_one(meaning, min(meaning.values(), default=0.0))
    own = {at: meaning.get(at, 0) + WORDS_WEIGHT * words.get(at, 0) for at in words | meaning}
    total = defaultdict(float, own)
    for at, score in own.items():
        total[at - 1] += NEIGHBOUR_WEIGHT * score
        total[at + 1] += NEIGHBOUR_WEIGHT * score
    return sorted(own, key=total.__getitem__, reverse=True)


def best_excerpts(
    db: apsw.Connection,
    words: Scores,
    meaning: Scores,
    in_context: Sequence[int] = (),
    is_follow_up: bool = False,
) -> list[Passage]:
    """Picks the best passages, each with the one before it and the one after.

    `in_context` ranks the question together with its conversation, and its best is always
    quoted. Even for a follow-up, the question alone keeps three places: it may be a new subject.
    """
    alone = merged(words, meaning)
    places = [alone] * QUOTED
    # Embeddings blur names and numbers, so the best match by words always has a place.
    places[-1] = [*list(words)[:1], *alone]
    if in_context and is_follow_up:
        places[0] = places[2] = [*in_context, *alone]
    elif in_context:
        places.append([in_context[0]])

    excerpts: list[Passage] = []
    quoted: set[int] = set()
    for ranking in places:
        best = next((at for at in ranking if at not in quoted), None)
        if best is not None:
            around = passages.around(db, best)
            if fresh := [each for near, each in around.items() if near not in quoted]:
                excerpts.append(under_heading(fresh))
            quoted |= around.keys()
    return excerpts
