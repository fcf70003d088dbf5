"""Guesses which reading a question needs, from its wording and from what a search found for it.

The wording is scored by naive Bayes over runs of characters, learnt from the example questions.
The more of it the search found in the document, the likelier it is a look-up, in any language.
The chat model is not asked: that takes seconds, costs the chat its cache, and a small model calls
nearly every question one about the whole.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Literal

from backend.conversation.messages import Passage, Scope
from backend.documents import example_questions
from backend.store.words import UNSPACED, indexed_words, words_in

SMOOTHING = 1.0
CORRECTIONS = 3
YES_MARGIN, NO_MARGIN = 2.0, 1.0
# Above zero, since a needless reading costs minutes and a needless search one click.
WHOLE_ABOVE = 0.4
FOUND_WEIGHT = 1.5
WORD_WEIGHT = 0.3  # for the most telling word, which a polite sentence would drown
END_CHARACTERS = 200  # a long message has its request at one end

Wanted = Scope | Literal["whole"]  # "whole" leaves the choice of notes or parts to the question
Weights = dict[str, float]
Examples = list[list[str]]  # each question's runs


def runs_in(question: str) -> list[str]:
    """Lists the runs of 4 to 6 characters. In scripts without spaces they are of 2 or 3."""
    text = f" {' '.join(words_in(question))} "
    dense = "".join(re.findall(UNSPACED, text))
    runs = [text[at : at + size] for size in (4, 5, 6) for at in range(len(text) - size + 1)]
    runs += [dense[at : at + size] for size in (2, 3) for at in range(len(dense) - size + 1)]
    return list(dict.fromkeys(runs))


def score(weights: Weights, runs: Sequence[str]) -> float:
    return sum(weights.get(run, 0.0) for run in runs) / math.sqrt(len(runs) or 1)


def learn(yes: Examples, no: Examples) -> Weights:
    """Weighs each run by its log-odds, then corrects that for the examples that it gets wrong."""
    good, bad = Counter(chain(*yes)), Counter(chain(*no))
    scale = good.total() / bad.total()
    weights = {
        run: math.log((good[run] + SMOOTHING) / (scale * bad[run] + SMOOTHING))
        for run in good | bad
    }
    for _ in range(CORRECTIONS):
        for sign, examples, least in ((1, yes, YES_MARGIN), (-1, no, NO_MARGIN)):
            for runs in examples:
                shortfall = least - sign * score(weights, runs)
                for run in runs if shortfall > 0 else ():
                    weights[run] += sign * shortfall / math.sqrt(len(runs))
    return weights


@cache
def trained() -> tuple[Weights, Weights]:
    """Gives the weights for whole against look-up, and for parts against notes."""
    notes, parts, search = (
        [runs_in(question) for question in text.split("|")]
        for text in (example_questions.NOTES, example_questions.PARTS, example_questions.SEARCH)
    )
    return learn(notes + parts, search), learn(parts, notes)


def share_found(runs: Sequence[str], found: Sequence[Passage]) -> float:
    spaced = indexed_words(" ".join(each.text for each in found)) + " "
    text = spaced + "".join(re.findall(UNSPACED, spaced))
    return sum(run in text for run in runs) / (len(runs) or 1)


def scope_of(question: str, found: Sequence[Passage], wanted: Wanted | None = None) -> Scope:
    """Chooses the reading for a question, as far as the user has not."""
    if wanted and wanted != "whole":
        return wanted
    whole, every_word = trained()
    if len(question) > 2 * END_CHARACTERS:
        question = f"{question[:END_CHARACTERS]} {question[-END_CHARACTERS:]}"
    runs = runs_in(question)
    best_word = max((score(whole, runs_in(word)) for word in question.split()), default=0)
    needed = WHOLE_ABOVE + FOUND_WEIGHT * share_found(runs, found)
    if not wanted and score(whole, runs) + WORD_WEIGHT * best_word <= needed:
        return "search"
    return "parts" if score(every_word, runs) > 0 else "notes"
