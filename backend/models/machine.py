"""What this computer has to offer a model. It is measured once, and remembered."""

import asyncio
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil
from psygnal import Signal

from backend.engine.contract import Machine, Survey
from backend.engine.facts import Facts
from backend.engine.fit import Forecast, forecast, useful_gpus
from backend.engine.registry import LLAMA
from backend.engine.tuning import Tuning
from backend.profile import write_file
from backend.workers.priorities import Priorities, Priority
from backend.workers.worker import call_once

BUSY_PERCENT = 40


class ThisMachine:
    changed = Signal()

    def __init__(self, path: Path, priorities: Priorities) -> None:
        self.known = Machine()
        self._path = path
        self._priorities = priorities
        self._surveying = asyncio.Lock()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self.known = msgspec.json.decode(path.read_bytes(), type=Machine)

    def forecast(self, facts: Facts, tuning: Tuning | None = None) -> Forecast:
        memory = psutil.virtual_memory()
        return forecast(facts, tuning or Tuning(), self.known, memory.available, memory.total)

    def measured_device(self) -> str | None:
        """Names a GPU with shared memory, if it is the best there is. The engine finds others."""
        useful = useful_gpus(self.known)
        return useful[0].name if useful and all(gpu.shared for gpu in useful) else None

    def hold(self, on: bool) -> None:
        """Does nothing: a measurement goes first, so it is never asked to wait."""

    async def survey(self) -> None:
        async with self._surveying:
            found, before = await call_once(LLAMA, Survey(measure=False)), self.known
            names = [[gpu.name for gpu in each.gpus] for each in (found, before)]
            unchanged = names[0] == names[1] and found.features == before.features
            if before.speeds and unchanged and not before.was_busy:
                self.known = msgspec.structs.replace(found, speeds=before.speeds)
            else:
                with self._priorities.claim(self, Priority.SPEECH):
                    busy = await asyncio.to_thread(psutil.cpu_percent, 0.1) > BUSY_PERCENT
                    found = await call_once(LLAMA, Survey(measure=True))
                self.known = msgspec.structs.replace(found, was_busy=busy)
                await asyncio.to_thread(write_file, self._path, msgspec.json.encode(self.known))
            self.changed.emit()
