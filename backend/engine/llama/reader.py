"""Reads a prompt in batches that are sized by time."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from backend.engine.fit import BATCH
from backend.engine.llama.cache import Cache
from backend.engine.prompting.builder import Built

# The CPU's fast attention kernel works on this many tokens at once, and is not used for fewer.
TILE = 64
# A CPU batch can be abandoned after any operation, and the longest is a small share of it.
CPU_BATCH_SECONDS = 8.0
GPU_BATCH_SECONDS = 0.15


class Reader:
    def __init__(self, cache: Cache, *, on_gpu: bool) -> None:
        self.seconds_per_token: float | None = None
        self._cache = cache
        self._on_gpu = on_gpu

    def read(self, prompt: Built, interrupt: Callable[[int, int], bool]) -> Iterator[int]:
        """Yields the length reached before each batch. `interrupt` is given the batch's range."""
        cache, tokens = self._cache, prompt.tokens
        while (start := len(cache.tokens)) < len(tokens):
            yield start
            # The newest checkpoint is also where an abandoned batch falls back to.
            if start == prompt.settled or not self._on_gpu or start % (4 * BATCH) < BATCH:
                cache.checkpoint()
            interrupt_until = None if self._on_gpu else partial(interrupt, start)
            if tokens[start] < 0:
                if not cache.append_tile(tokens[start], prompt.pictures, interrupt_until):
                    return
                continue
            stop_early = cache.needs_checkpoints and start < prompt.settled
            end = self._batch_end(start, prompt.settled if stop_early else len(tokens))
            end = next((at for at in range(start, end) if tokens[at] < 0), end)
            began = time.perf_counter()
            should_stop = partial(interrupt_until, end) if interrupt_until else None
            if not cache.append(tokens[start:end], int(end == len(tokens)), should_stop):
                return
            if end - start < BATCH:  # a GPU works on a full one while the next is set up
                cache.wait()
            if end - start >= TILE:
                self.seconds_per_token = (time.perf_counter() - began) / (end - start)

    def _batch_end(self, start: int, goal: int) -> int:
        size = TILE
        if self.seconds_per_token:
            allowed = GPU_BATCH_SECONDS if self._on_gpu else CPU_BATCH_SECONDS
            size = min(BATCH, max(TILE, int(allowed / self.seconds_per_token) // TILE * TILE))
        left = goal - start
        if left >= size + TILE:
            return start + size
        # A remainder below one tile would be slow, so it joins a full batch.
        return goal if left <= BATCH else goal - TILE
