"""Cuts speech into phrases at pauses, and joins their texts again. Times are in frames."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from backend.engine.contract import SAMPLE_RATE

FRAME = 512  # samples: what the detector takes at once
FRAME_BYTES = 4 * FRAME
BYTES_PER_SECOND = 4 * SAMPLE_RATE
FRAMES_PER_SECOND = SAMPLE_RATE / FRAME
STARTS_ABOVE, GOES_ON_ABOVE = 0.5, 0.3
OVERLAP_WORDS = 12


def frames(seconds: float) -> int:
    return round(seconds * FRAMES_PER_SECOND)


LEAD_IN, TAIL = frames(0.35), frames(0.13)
LEAST_SPEECH = frames(0.13)  # a key click is shorter
BREATH = frames(0.13)  # the shortest silence that may be the end
PAUSE = frames(0.7)  # ends any phrase
RIPE = frames(5.0)  # a phrase this long ends at a mere breath
LONGEST = frames(14.0)
OVERLAP = frames(2.5)


class Span(NamedTuple):
    start: int
    end: int
    overlaps: bool = False  # it was cut from the one before in mid-speech, and repeats its end


class Phrases:
    def __init__(self) -> None:
        self.closed: list[Span] = []
        self.now = 0
        self.last_speech: int | None = None
        self._start: int | None = None
        self._overlaps = False
        self._voiced = 0

    @property
    def silence(self) -> int:
        return self.now - (self.last_speech or 0)

    @property
    def open(self) -> Span | None:
        """The phrase being spoken. It stays the same for as long as the speaker is silent."""
        if self._start is None or self._voiced < LEAST_SPEECH:
            return None
        return Span(self._start, min(self.now, (self.last_speech or 0) + TAIL), self._overlaps)

    @property
    def needed_from(self) -> int:
        """No later phrase will begin before this."""
        return max(0, self.now - LEAD_IN) if self._start is None else self._start

    def hear(self, chances: Iterable[float]) -> None:
        for chance in chances:
            speaking = self._start is not None and self.silence < BREATH
            self.now += 1
            if chance >= (GOES_ON_ABOVE if speaking else STARTS_ABOVE):
                if self._start is None:
                    self._start = max(
                        self.closed[-1].end if self.closed else 0, self.now - 1 - LEAD_IN
                    )
                self._voiced += 1
                self.last_speech = self.now
            if self._start is None:
                continue
            length = self.now - self._start
            if self.silence >= (BREATH if length >= RIPE else PAUSE):
                self.close()
            elif length >= LONGEST:
                self.close()
                self._start, self._overlaps, self._voiced = self.now - OVERLAP, True, LEAST_SPEECH

    def close(self) -> None:
        if span := self.open:
            self.closed.append(span)
        self._start, self._overlaps, self._voiced = None, False, 0


def recording_window(chances: Sequence[float], most: int, *, last: bool) -> tuple[Span | None, int]:
    """Picks the next stretch of speech, if any, and says how many frames that uses up."""
    voiced = [at for at, chance in enumerate(chances[:most]) if chance >= STARTS_ABOVE]
    if len(voiced) < LEAST_SPEECH:
        return None, len(chances) if last and len(chances) <= most else most - LEAD_IN
    if (start := max(0, voiced[0] - LEAD_IN)) > LEAD_IN:
        return None, start
    end = min(len(chances), most)
    if not (last and len(chances) <= most):
        # Every window costs the same, so it ends at its last pause, or else where it is quietest.
        def loudness(at: int) -> tuple[float, int]:
            return max(GOES_ON_ABOVE, *chances[at - 2 : at + 2]), -at

        end = min(range(2 * most // 3, most - 4), key=loudness)
    spoken = [at for at in voiced if at < end]
    return Span(start, min(end, spoken[-1] + LEAD_IN)), end


def words_of(text: str) -> list[str]:
    """Splits a text into words, each with its leading space. Unspaced scripts go by character."""
    return re.findall(r"\s*(?:[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+)", text)


def join(earlier: str, later: str, *, overlaps: bool) -> str:
    """Joins two texts. If they share some speech, it splices them where they agree."""
    if overlaps:
        first, second = words_of(earlier), words_of(later)
        offset = max(0, len(first) - OVERLAP_WORDS)
        bare = [
            [re.sub(r"\W", "", word).lower() for word in each]
            for each in (first[offset:], second[:OVERLAP_WORDS])
        ]
        match = SequenceMatcher(None, bare[0], bare[1], autojunk=False).find_longest_match()
        if match.size >= 2:
            half = (match.size + 1) // 2
            return "".join(first[: offset + match.a + half] + second[match.b + half :])
    return earlier + later
