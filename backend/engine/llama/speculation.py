"""Guesses how a reply goes on from text that came before, and whether checking the guess pays."""

from collections.abc import Sequence

import numpy as np

# Batches of these sizes fill the CPU kernels' tiles. One slot is the token already chosen.
BATCH_SIZES = (4, 8, 12, 16, 24, 32, 48, 64)
LONGEST_MATCH = 32
# A guess must promise this much more than plain steps, since both estimates are rough.
MARGIN = 1.12
PRIOR_WEIGHT = 6.0
MEMORY = 0.99
# After a batch, CUDA records its graph afresh, and so many single steps are slow.
SETTLING_STEPS = 2


def first_belief(match_length: int) -> float:
    """Estimates the chance that the next token repeats too, after so many have."""
    return min(0.97, match_length / (match_length + 2.0) + 0.03)


def band(match_length: int) -> int:
    return min(match_length, LONGEST_MATCH).bit_length()


class BatchCosts:
    """Measured cost of a batch, in single steps: a ratio holds as the context grows."""

    def __init__(self) -> None:
        self.step_seconds = 0.0
        self._ratios: dict[int, float] = {}
        self._settling: list[float] = []  # the single steps since the last batch
        self._settling_cost = 0.0

    @property
    def switching(self) -> float:
        """What a batch adds to the steps after it. Straight after another, that is due anyway."""
        return max(0.0, self._settling_cost) * len(self._settling) / SETTLING_STEPS

    def note_batch(self) -> None:
        self._settling = []

    def record(self, size: int, seconds: float) -> None:
        # A stall, such as a pause for speech, must not poison the figures: rises are capped.
        if size == 1:
            known = self.step_seconds or seconds
            settled = len(self._settling) == SETTLING_STEPS
            if seconds < known / 1.5:
                known = seconds
            most = 1.5 * known if settled else known
            self.step_seconds = known + 0.3 * (min(seconds, most) - known)
            if not settled:
                self._settling.append(seconds)
                if len(self._settling) == SETTLING_STEPS:
                    extra = sum(self._settling) / self.step_seconds - SETTLING_STEPS
                    rise = min(extra - self._settling_cost, 2.0)
                    self._settling_cost += 0.5 * rise
            return
        self.note_batch()
        if self.step_seconds and size in BATCH_SIZES:
            ratio = seconds / self.step_seconds
            known = self._ratios.get(size, min(ratio, size))
            self._ratios[size] = known + 0.4 * (min(ratio, 1.3 * known) - known)

    def steps(self, size: int, read_seconds: float | None) -> float:
        if size in self._ratios:
            return self._ratios[size]
        if size == 1:
            return 1.0
        # Untried sizes are guessed from the nearest, and hopefully, or they would never be tried.
        rates = [(ratio - 1) / (tried - 1) for tried, ratio in self._ratios.items()]
        if read_seconds:
            rates.append(read_seconds / self.step_seconds)
        nearest = min(self._ratios, key=lambda tried: abs(tried - size), default=1)
        each = max(0.0, min(rates, default=0.4))
        return max(1.0, self._ratios.get(nearest, 1.0) + (size - nearest) * each)


class Speculator:
    """Scores its guess at every token, used or not, so learning the odds costs nothing."""

    def __init__(self, prompt: Sequence[int], capacity: int) -> None:
        words = [token for token in prompt if token >= 0]  # pictures cannot be written
        self._tokens = np.empty(capacity + 1, np.int32)
        self._tokens[: len(words)] = words
        self._length = len(words)
        self._source = 0  # where the guess is copied from
        self._matched = 0  # how many tokens before that agree with the newest ones
        self._tries = [0.0] * (band(LONGEST_MATCH) + 1)
        self._hits = self._tries.copy()

    def observe(self, token: int) -> None:
        self._tokens[self._length] = token
        self._length += 1
        if self._matched:
            hit = bool(self._tokens[self._source] == token)
            at = band(self._matched)
            self._tries[at] = self._tries[at] * MEMORY + 1
            self._hits[at] = self._hits[at] * MEMORY + hit
            if hit and self._matched >= 4:
                self._source, self._matched = self._source + 1, self._matched + 1
                return
        self._find_match()

    def propose(
        self, costs: BatchCosts, read_seconds: float | None, waiting: int, most: int, redo: bool
    ) -> list[int]:
        """Gives the guess that promises most, or none.

        `waiting` tokens share its batch. `redo`: a miss makes the model read the batch again.
        """
        if self._matched < 2 or not costs.step_seconds:
            return []
        best, best_gain = 0, MARGIN
        expected, survives, length = 1.0, 1.0, 0
        unavoidable = costs.steps(waiting, read_seconds) - 1
        for size in BATCH_SIZES:
            if size - waiting > min(most, self._length - self._source) or survives < 0.2:
                break
            while length < size - waiting:
                survives *= self._chance(self._matched + length)
                expected += survives
                length += 1
            cost = costs.steps(size, read_seconds) - unavoidable
            if redo:
                cost += (1 - survives) * cost * (waiting + expected / 2) / size
            if length and (gain := expected / max(cost + costs.switching, 1.0)) > best_gain:
                best, best_gain = length, gain
        return [int(token) for token in self._tokens[self._source : self._source + best]]

    def _chance(self, match_length: int) -> float:
        at = band(match_length)
        prior = PRIOR_WEIGHT * first_belief(match_length)
        return (self._hits[at] + prior) / (self._tries[at] + PRIOR_WEIGHT)

    def _find_match(self) -> None:
        tokens = self._tokens[: self._length]
        ends = np.flatnonzero(tokens[:-1] == tokens[-1])
        self._matched = 0
        while len(ends) and self._matched < LONGEST_MATCH:
            self._source, self._matched = int(ends[-1]) + 1, self._matched + 1
            ends = ends[ends >= self._matched]
            ends = ends[tokens[ends - self._matched] == tokens[-1 - self._matched]]
