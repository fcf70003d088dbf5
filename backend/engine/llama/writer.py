"""Writes a reply token by token, checking drafts where that is quicker."""

import time
from collections.abc import Iterator

from backend.engine.drafting import BatchCosts, Drafter
from backend.engine.llama.cache import Cache
from backend.engine.llama.reader import Reader
from backend.engine.llama.sampler import Sampler


class Writer:
    def __init__(self, cache: Cache, reader: Reader) -> None:
        self._cache = cache
        self._reader = reader
        self._costs = BatchCosts()

    def write(self, sampler: Sampler, most: int) -> Iterator[tuple[int, int]]:
        """Yields up to `most` tokens that follow the cache, each with its row of logits.

        Every token is sampled as usual. A draft only decides how many rows one batch provides,
        and a row is used only if all the tokens before it were in fact chosen.
        """
        cache = self._cache
        text = cache.tokens.copy()
        end = len(text) + most
        drafter = Drafter(text, end)
        draft: list[int] = []
        first_row = -1
        self._costs.note_batch()  # the prompt
        while len(text) < end:
            for row, guess in enumerate([*draft, None], first_row):
                token = sampler.pick(row)
                yield token, row
                text.append(token)
                drafter.observe(token)
                if len(text) == end:
                    return
                if token != guess:
                    break
            cache.cut(len(text) - 1)
            waiting = text[len(cache.tokens) :]
            draft = drafter.propose(
                self._costs,
                self._reader.seconds_per_token,
                len(waiting),
                end - len(text) - 1,
                cache.recurrent,
            )
            began = time.perf_counter()
            if draft and cache.recurrent:
                cache.checkpoint()
            cache.append(waiting + draft, outputs=len(draft) + 1)
            cache.wait()
            self._costs.record(len(waiting) + len(draft), time.perf_counter() - began)
            first_row = len(waiting) - 1
