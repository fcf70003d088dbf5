"""Captures from a microphone. Importing this loads Qt Multimedia, so it is imported late."""

import sys
import time
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtMultimedia import QAudioSource, QMediaDevices, QtAudio
from shiboken6 import isValid

from backend.errors import ParlourError

if TYPE_CHECKING:
    from backend.voice.resampling import Resampler

BUFFER_MICROSECONDS = 10_000_000  # with the default, a stall of the window loses speech
POLL_MILLISECONDS = 20
DEAD_SECONDS = 3
PROBE_SECONDS = 1
REFUSED = "The microphone cannot be used. Check that it is plugged in, allowed, and not busy."
LOST = "The microphone stopped. Check that it is plugged in."


def microphones() -> list[str]:
    return [device.description() for device in QMediaDevices.audioInputs()]


class Microphone(QObject):
    heard = Signal(bytes, float)  # samples, and their level
    lost = Signal(str)

    def __init__(self, name: str | None) -> None:
        super().__init__()
        named = (each for each in QMediaDevices.audioInputs() if each.description() == name)
        device = next(named, None) if name else QMediaDevices.defaultAudioInput()
        if device is None or device.isNull():
            which = (
                f"The microphone “{name}” is not plugged in" if name else "No microphone was found"
            )
            raise ParlourError(f"{which}. Plug one in, or pick another in Settings.")
        self._device = device
        self._devices = QMediaDevices(self)  # the list is kept current only while one exists
        self._next_probe = time.monotonic() + PROBE_SECONDS
        self._format = self._device.preferredFormat()
        self._source = QAudioSource(self._device, self._format, self)
        self._source.setBufferSize(self._format.bytesForDuration(BUFFER_MICROSECONDS))
        self._stream = self._source.start()
        if self._stream is None or self._source.error() != QtAudio.Error.NoError:
            raise ParlourError(REFUSED)
        self._resampler: Resampler | None = None
        self._heard_at = time.monotonic()
        self._timer = QTimer(self, interval=POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    def close(self) -> None:
        """Delivers what is still in the buffer first."""
        if self._timer.isActive():
            self._timer.stop()
            self._deliver(last=True)
            self._source.stop()

    def _deliver(self, *, last: bool = False) -> None:
        from backend.voice.resampling import Resampler  # numpy loads while the buffer fills

        form = self._format
        self._resampler = self._resampler or Resampler(
            form.sampleRate(), form.channelCount(), form.sampleFormat().name
        )
        stopped = not isValid(self._stream)  # Qt deletes it when the device fails
        if (data := b"" if stopped else bytes(self._stream.readAll().data())) or last:
            self._heard_at = time.monotonic()
            self.heard.emit(self._resampler.convert(data, last=last), self._resampler.level)

    def _still_opens(self) -> bool:
        """Probes the device, since on PulseAudio Qt misses the removal of all but the default."""
        if (
            sys.platform != "linux"
            or self._device.isDefault()
            or time.monotonic() < self._next_probe
        ):
            return True
        self._next_probe = time.monotonic() + PROBE_SECONDS
        probe = QAudioSource(self._device, self._format)
        opened = probe.start() is not None and probe.error() == QtAudio.Error.NoError
        probe.stop()
        return opened

    def _poll(self) -> None:
        self._deliver()
        # Some sound servers quietly move the stream to another device when its own goes.
        gone = self._device not in QMediaDevices.audioInputs() or not self._still_opens()
        if (
            gone
            or self._source.error() != QtAudio.Error.NoError
            or time.monotonic() > self._heard_at + DEAD_SECONDS
        ):
            self.close()
            self.lost.emit(LOST)
