"""How many cores an engine should use."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

WATCHED_SECONDS = 0.2  # the system counts processor time in steps of 10 ms
PAUSE_SECONDS = 0.05


def usable_cores() -> int:
    """Counts the physical cores within this process's affinity and CPU quota."""
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        allowed = os.sched_getaffinity(0)
        cores = min(cores, len(allowed))
        with suppress(OSError):
            siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
            cores = len({Path(siblings.format(cpu)).read_text() for cpu in allowed})
    with suppress(OSError, ValueError):  # no such file, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, quota // period)
    return max(1, cores)


def seconds_used_by_others() -> float:
    used = psutil.cpu_times()
    return used.user + used.system + float(getattr(used, "nice", 0)) - time.process_time()


class FreeCores:
    """How many threads can run at once beside other programs.

    Threads spin while they wait for each other, hundreds of times for each token. Two that have
    to share a core are therefore far slower than one alone.
    """

    def __init__(self, most: int) -> None:
        self.count = self._most = most
        self._logical = os.cpu_count() or most
        self._since = self._taken = self._last_used = 0.0

    @contextmanager
    def watching(self) -> Iterator[int]:
        """Only what happens while the model computes is counted."""
        if (now := time.perf_counter()) > self._last_used + PAUSE_SECONDS:
            self._since, self._taken = now, seconds_used_by_others()
        yield self.count
        now = self._last_used = time.perf_counter()
        if now >= self._since + WATCHED_SECONDS:
            taken = seconds_used_by_others()
            free = round(self._logical - (taken - self._taken) / (now - self._since))
            self.count = max(1, min(self._most, free))
            self._since, self._taken = now, taken
