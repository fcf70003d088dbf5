"""The speech model and the listener, as dictation and recordings use them."""

from backend.engine.contract import Load, Transcribe, Transcript
from backend.engine.host import ModelHost
from backend.errors import WorkerDied
from backend.models.manager import ModelManager
from backend.settings import SettingsFile
from backend.voice.requests import LISTENER, DetectSpeech
from backend.workers.priorities import Priority
from backend.workers.worker import Worker

CONTEXT_CHARACTERS = 160


class Speech:
    def __init__(self, host: ModelHost, manager: ModelManager, settings: SettingsFile) -> None:
        self.host = host
        self.settings = settings
        self.last_language: str | None = None  # a first guess, until there is enough to detect
        self._manager = manager
        self._listener: Worker | None = None

    async def load_request(self, model: str | None = None) -> Load:
        return self._manager.load_request(await self._manager.resolve(model, "speech"))

    async def detect(self, samples: bytes, *, restart: bool) -> list[float]:
        for last_try in (False, True):
            if not (self._listener and self._listener.alive):
                self._listener = Worker(LISTENER)
            try:
                chances = await self._listener.call(DetectSpeech(samples, restart))
                break
            except WorkerDied:
                if last_try:
                    raise
        return chances.frames

    def context(self, earlier: str) -> str:
        words = ", ".join(
            filter(None, map(str.strip, self.settings.current.vocabulary.splitlines()))
        )
        recent = earlier[-CONTEXT_CHARACTERS:]
        if len(earlier) > CONTEXT_CHARACTERS:
            recent = recent.partition(" ")[2] or recent
        return f"{words}. {recent.strip()}".strip() if words else recent.strip()

    async def transcribe(self, load: Load, request: Transcribe) -> Transcript:
        priority = Priority.BACKGROUND if request.mode == "recording" else Priority.SPEECH
        try:
            return await self.host.call(load, request, priority=priority)
        except WorkerDied:
            return await self.host.call(load, request, priority=priority)

    async def close(self) -> None:
        if self._listener:
            await self._listener.close(at_once=True)
        await self.host.close()
