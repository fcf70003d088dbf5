"""How many cores an engine should use."""

import os
from contextlib import suppress
from pathlib import Path

import psutil


def usable_cores() -> int:
    """Physical cores within this process's affinity and CPU quota."""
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
