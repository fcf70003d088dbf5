"""The models that Parlour recommends, and which of them suit this machine."""

from collections.abc import Callable, Sequence
from importlib.resources import files

import msgspec

from backend.engine.facts import Facts, Kind
from backend.engine.fit import Forecast

COMFORTABLE_TOKENS_PER_S = 8


class Entry(msgspec.Struct, frozen=True):
    title: str
    purpose: str
    licence: str
    sources: tuple[str, ...]  # tried in order
    facts: Facts  # rough, so that it can be offered without touching the network


def catalogue(kind: Kind | None = None) -> list[Entry]:
    """Lists the entries. Within a kind they run from the least able to the most."""
    entries = msgspec.json.decode(
        (files("resources") / "catalogue.json").read_bytes(), type=list[Entry]
    )
    return [entry for entry in entries if kind in (None, entry.facts.kind)]


def first_offers(entries: Sequence[Entry], judge: Callable[[Facts], Forecast]) -> list[Entry]:
    """Picks the best model for this machine, a smaller one, and the quick trial."""
    trial, *rest = entries
    # A first model should leave most of the memory to other apps, and not take hours to fetch.
    easy = [entry for entry in rest if judge(entry.facts).verdict == "easy"]
    fitting = easy or [entry for entry in rest if judge(entry.facts).verdict == "fits"]
    quick = [e for e in fitting if (judge(e.facts).tokens_per_s or 0) >= COMFORTABLE_TOKENS_PER_S]
    if not fitting:
        return [trial]
    best = quick[-1] if quick else fitting[0]
    smaller = [entry for entry in quick if entry.facts.size < 0.6 * best.facts.size]
    return [best, *smaller[-1:], trial]


def speech_offer(entries: Sequence[Entry], cores: int) -> Entry:
    """Picks the largest speech model that keeps up with a speaker on this many cores."""
    if cores >= 8:
        return entries[2]
    return entries[1] if cores >= 2 else entries[0]
