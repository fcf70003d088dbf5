"""Writes a reply token by token, checking guesses where that is quicker."""

import time
from collections.abc import Iterator

from backend.engine.llama.cache import Cache
from backend.engine.llama.reader import Reader
from backend.engine.llama.sampler import Sampler
from backend.engine.llama.speculation import BatchCosts, Speculator


class Writer:
    def __init__(self, cache: Cache, reader: Reader) -> None:
        self._cache = cache
        self._reader = reader
        self._costs = BatchCosts()

    def write(self, sampler: Sampler, most: int) -> Iterator[tuple[int, int]]:
        """Yields up to `most` tokens that follow the cache, each with its row of logits.

        Every token is sampled as usual. A guess only decides how many rows one batch provides,
        and a row is used only if all the tokens before it were in fact chosen.
        """
        cache = self._cache
        text = cache.tokens.copy()
        end = len(text) + most
        speculator = Speculator(text, end)
        guess: list[int] = []
        first_row = -1
        self._costs.note_batch()  # the prompt
        while len(text) < end:
            for row, guessed in enumerate([*guess, None], first_row):
                token = sampler.pick(row)
                yield token, row
                text.append(token)
                speculator.observe(token)
                if len(text) == end:
                    return
                if token != guessed:
                    break
            cache.cut(len(text) - 1)
            waiting = text[len(cache.tokens) :]
            guess = speculator.propose(
                self._costs,
                self._reader.seconds_per_token,
                len(waiting),
                end - len(text) - 1,
                cache.recurrent,
            )
            began = time.perf_counter()
            if guess and cache.recurrent:
                cache.checkpoint()
            cache.append(waiting + guess, outputs=len(guess) + 1)
            cache.wait()
            self._costs.record(len(waiting) + len(guess), time.perf_counter() - began)
            first_row = len(waiting) - 1
