"""Which parts of a document are still to be read, and how long that will take."""

import time
from collections import deque
from collections.abc import Iterable, Iterator

from backend.chat.reply import ReadingProgress, Reply
from backend.documents.parts import spread

OFFER_ABOVE_SECONDS = 120
QUICK_SECONDS = 60
FEWEST_PARTS = 3  # the beginning, the middle and the end


class ReadingPlan:
    """Hands out parts by their index, reports progress, and thins them out on request."""

    def __init__(
        self, reply: Reply, unread: Iterable[int], total: int, guess: float, closing: float = 0
    ) -> None:
        """`guess` is a part's time in seconds, and `closing` the work after the last, in parts."""
        self._reply = reply
        self._unread = deque(unread)
        self._total = total
        self._seconds_each = guess
        self._closing = closing

    def __iter__(self) -> Iterator[int]:
        began, done, thinned = time.monotonic(), 0, False
        while self._unread:
            if self._reply.quick and not thinned:
                self._unread, thinned = deque(spread(self._unread, self._quick_count())), True
            self._report(done)
            yield self._unread.popleft()
            done += 1
            self._seconds_each = (time.monotonic() - began) / done

    def _seconds_for(self, parts: int) -> float:
        return (parts + self._closing) * self._seconds_each

    def _quick_count(self) -> int:
        in_time = int(QUICK_SECONDS / max(self._seconds_each, 0.001))
        return max(FEWEST_PARTS, min(in_time, len(self._unread) // 3))

    def _report(self, done: int) -> None:
        left = len(self._unread)
        fewer = self._quick_count() + 1  # the part in hand is finished first
        quicker = None
        if self._seconds_for(left) > OFFER_ABOVE_SECONDS and 2 * fewer <= left + 1:
            quicker = self._seconds_for(fewer)
        stage = f"Reading part {self._unread[0] + 1:,} of {self._total:,}"
        share = done / (done + left + self._closing)
        self._reply.take(ReadingProgress(stage, share, self._seconds_for(left), quicker))
