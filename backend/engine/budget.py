"""The memory that all loaded models share."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import psutil

from backend.engine.contract import Load
from backend.engine.fit import SYSTEM_BYTES, needs, plans
from backend.units import size_text

log = logging.getLogger(__name__)

# A model this small fits in what is left for the system. Were it to push a chat model out, every
# dictation or search would cost a reload.
SMALL_BYTES = 500_000_000


class Holder(Protocol):
    async def unload(self) -> None: ...


def memory_for_models() -> int:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # no such file, or a limit of "max"
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(total - SYSTEM_BYTES, total // 2)


class MemoryBudget:
    def __init__(self) -> None:
        self.size = memory_for_models()
        self._held: dict[Holder, float] = {}  # the least recently used first

    async def reserve(self, holder: Holder, load: Load) -> None:
        """Unloads other models until this one fits. One that is at work finishes first."""
        plan = next(plans(load.facts, load.tuning, self.size, ()))
        needed = needs(load.facts, plan, load.tuning.cache_type).on_cpu
        while needed > SMALL_BYTES and self._held and sum(self._held.values()) + needed > self.size:
            log.info("Making room for %s of %s", size_text(needed), size_text(self.size))
            await next(iter(self._held)).unload()
        self._held[holder] = needed

    def note_use(self, holder: Holder) -> None:
        if holder in self._held:
            self._held[holder] = self._held.pop(holder)

    def note_offloaded(self, holder: Holder, share: float) -> None:
        if holder in self._held:
            self._held[holder] *= 1 - share

    def release(self, holder: Holder) -> None:
        self._held.pop(holder, None)
