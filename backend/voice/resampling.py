"""From whatever a microphone or a file delivers to the mono 16 kHz that the engines take."""

import numpy as np
import soxr

from backend.engine.contract import SAMPLE_RATE

SAMPLE_TYPES = {"UInt8": "u1", "Int16": "i2", "Int32": "i4", "Float": "f4"}  # by Qt's names


class Resampler:
    def __init__(self, rate: int, channels: int, sample_type: str) -> None:
        self.level = 0.0  # of the last block, from 0 to 1 over 60 dB
        self._type = np.dtype(SAMPLE_TYPES[sample_type])
        self._channels = channels
        self._stream = soxr.ResampleStream(rate, SAMPLE_RATE, 1, quality="LQ")
        self._left_over = b""

    def convert(self, data: bytes, *, last: bool = False) -> bytes:
        data = self._left_over + data
        end = len(data) - len(data) % (self._type.itemsize * self._channels)
        self._left_over = data[end:]
        values = np.frombuffer(data[:end], self._type).astype(np.float32)
        if self._type.kind != "f":
            half_range = 2.0 ** (8 * self._type.itemsize - 1)
            values = values / half_range - (self._type.kind == "u")
        mono = values.reshape(-1, self._channels).mean(axis=1, dtype=np.float32)
        if len(mono):
            self.level = float(np.clip(1 + np.log10(mono.std() + 1e-6) / 3, 0, 1))
        return bytes(self._stream.resample_chunk(mono, last).tobytes())
