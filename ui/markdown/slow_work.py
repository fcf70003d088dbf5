"""Formulas and highlighting, worked out on a thread so that they never hold up a frame."""

import queue
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

T = TypeVar("T")
REMEMBERED = 2000
Key = tuple[Callable[..., Any], tuple[Hashable, ...]]


class SlowWork(QObject):
    finished = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._results: OrderedDict[Key, Any] = OrderedDict()
        self._waiting: queue.SimpleQueue[Key] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def result(self, work: Callable[..., T], *arguments: Hashable) -> T | None:
        """Gives the work's result. It is None until it is ready, and for good if the work fails."""
        with self._lock:
            if (key := (work, arguments)) not in self._results:
                self._results[key] = None
                if len(self._results) > REMEMBERED:
                    self._results.popitem(last=False)
                self._waiting.put(key)
                if self._thread is None:
                    self._thread = threading.Thread(target=self._work, daemon=True)
                    self._thread.start()
            found: T | None = self._results.get(key)
        return found

    def _work(self) -> None:
        while True:
            with self._lock:
                if self._waiting.empty():
                    self._thread = None
                    return
            work, arguments = key = self._waiting.get()
            # Unfinished LaTeX raises errors of every kind, as does a signal with no window.
            with suppress(Exception):
                result = work(*arguments)
                with self._lock:
                    self._results[key] = result
                self.finished.emit()
