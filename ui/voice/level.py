"""The bars that show what the microphone hears, and the test that settings offer."""

import asyncio
from collections import deque
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, QMicrophonePermission, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from backend.errors import ParlourError
from ui.theme import colours

if TYPE_CHECKING:
    from ui.voice.microphone import Microphone

BARS, PITCH = 28, 6
BLOCKS_PER_BAR = 3


async def open_microphone(name: str | None) -> "Microphone":
    app = QCoreApplication.instance()
    assert app
    if (
        app.checkPermission(permission := QMicrophonePermission())
        == Qt.PermissionStatus.Undetermined
    ):
        answered = asyncio.Event()
        app.requestPermission(permission, app, lambda _: answered.set())
        await answered.wait()
    try:
        from ui.voice.microphone import Microphone
    except ImportError as error:
        raise ParlourError(f"Dictation needs a system library that is missing: {error}") from None
    return Microphone(name)


class LevelMeter(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Microphone level")
        self._levels = deque([0.0] * BARS, BARS)
        self._gathered: list[float] = []
        self.setFixedSize(BARS * PITCH, 24)

    def add(self, level: float) -> None:
        self._gathered.append(level)
        if len(self._gathered) == BLOCKS_PER_BAR:
            self._levels.append(max(self._gathered))
            self._gathered.clear()
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(colours().accent), 3, c=Qt.PenCapStyle.RoundCap))
            for index, level in enumerate(self._levels):
                x, reach = 3 + index * PITCH, 0.5 + 10 * min(1, 1.6 * level**2)
                painter.drawLine(QPointF(x, 12 - reach), QPointF(x, 12 + reach))
