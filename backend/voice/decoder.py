"""The worker that decodes audio files, through Qt Multimedia. Each request gets the next block."""

from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEventLoop, QUrl
from PySide6.QtMultimedia import QAudioDecoder, QAudioFormat, QMediaDevices

from backend.engine.contract import SAMPLE_RATE, DecodeAudio, Finding, Probe, Result, Samples
from backend.engine.jobs import Engine, Job
from backend.errors import ParlourError
from backend.voice.phrases import BYTES_PER_SECOND

MOST_SECONDS = 8 * 3600
BLOCK_BYTES = 30 * BYTES_PER_SECOND


class Decoder(Engine):
    def __init__(self) -> None:
        self._app = QCoreApplication([])
        self._decoder: QAudioDecoder | None = None
        self._over = False
        self._seconds = 0.0

    def handle(self, job: Job) -> Result:
        if isinstance(job.request, Probe):
            return Finding(
                ", ".join(each.description() for each in QMediaDevices.audioInputs()) or "none"
            )
        if not isinstance(request := job.request, DecodeAudio):
            return super().handle(job)
        path = Path(request.path)
        decoder = self._decoder = self._decoder or self._open(path)
        block = bytearray()
        while len(block) < BLOCK_BYTES and not decoder.errorString():
            if decoder.bufferAvailable():
                block += decoder.read().constData()
            elif self._over:
                break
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

    def _open(self, path: Path) -> QAudioDecoder:
        if not path.is_file():
            raise ParlourError(f"There is no file at {path}.")
        wanted = QAudioFormat()
        wanted.setSampleRate(SAMPLE_RATE)
        wanted.setChannelCount(1)
        wanted.setSampleFormat(QAudioFormat.SampleFormat.Float)
        decoder = QAudioDecoder()
        decoder.setAudioFormat(wanted)
        decoder.setSource(QUrl.fromLocalFile(path))
        decoder.finished.connect(lambda: setattr(self, "_over", True))
        decoder.start()
        return decoder
