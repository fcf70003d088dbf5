"""The worker that decodes audio files, through Qt Multimedia. Each request gets the next block."""

from pathlib import Path

from msgspec import Struct
from PySide6.QtCore import QCoreApplication, QEventLoop, QTimer, QUrl
from PySide6.QtMultimedia import QAudioBuffer, QAudioDecoder, QMediaDevices

from backend.errors import ParlourError
from backend.voice.phrases import BYTES_PER_SECOND
from backend.voice.requests import DecodeAudio, Samples
from backend.voice.resampling import Resampler
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Finding, Probe

MOST_SECONDS = 8 * 3600
SILENCE_MILLISECONDS = 15_000
BLOCK_BYTES = 30 * BYTES_PER_SECOND


class Decoder(Handler):
    def __init__(self) -> None:
        self._app = QCoreApplication([])
        self._decoder: QAudioDecoder | None = None
        self._resampler: Resampler | None = None
        self._silence = QTimer(singleShot=True, interval=SILENCE_MILLISECONDS)
        self._over = False
        self._seconds = 0.0

    def handle(self, job: Job) -> Struct:
        if isinstance(job.request, Probe):
            return Finding(
                ", ".join(each.description() for each in QMediaDevices.audioInputs()) or "none"
            )
        if not isinstance(request := job.request, DecodeAudio):
            return super().handle(job)
        path = Path(request.path)
        decoder = self._decoder = self._decoder or self._open(path)
        block = bytearray()
        self._silence.start()
        while len(block) < BLOCK_BYTES and not decoder.errorString():
            if decoder.bufferAvailable():
                block += self._convert(decoder.read())
                self._silence.start()
            elif self._over:
                if resampler := self._resampler:
                    self._resampler = None
                    block += resampler.convert(b"", last=True)
                break
            elif not self._silence.isActive():
                raise ParlourError(f"{path.name} is damaged: its audio stops decoding.")
            else:
                self._app.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        self._seconds += len(block) / BYTES_PER_SECOND
        stated = decoder.duration() / 1000
        if max(stated, self._seconds) > MOST_SECONDS:
            raise ParlourError(f"{path.name} is longer than the limit of 8 hours. Split it.")
        if decoder.errorString() or not self._seconds:
            silent = "audio" in decoder.errorString().lower() or not decoder.errorString()
            why = "has no audio in it" if silent else "is damaged, or is not an audio file"
            raise ParlourError(f"{path.name} {why}.")
        return Samples(bytes(block), max(stated, self._seconds))

    def _convert(self, buffer: QAudioBuffer) -> bytes:
        form = buffer.format()
        self._resampler = self._resampler or Resampler(
            form.sampleRate(), form.channelCount(), form.sampleFormat().name
        )
        return self._resampler.convert(bytes(buffer.constData()))

    def _open(self, path: Path) -> QAudioDecoder:
        if not path.is_file():
            raise ParlourError(f"There is no file at {path}.")
        # No format is asked for: Qt's resampler turns an MP3's short first frame into an empty
        # buffer, and the decoder then waits for ever.
        decoder = QAudioDecoder()
        decoder.setSource(QUrl.fromLocalFile(path))
        decoder.finished.connect(lambda: setattr(self, "_over", True))
        decoder.start()
        return decoder
