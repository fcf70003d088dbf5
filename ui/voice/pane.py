"""The voice pane inside the composer: dictation, and the hands-free mode that is built on it."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QFrame

from backend.chat.open_chat import OpenChat
from backend.chat.reply import Reply
from backend.engine.cores import usable_cores
from backend.errors import ParlourError
from backend.models.catalogue import catalogue, speech_offer
from backend.services import Services
from backend.units import clock_text, size_text
from backend.voice.dictation import Dictation
from backend.voice.phrases import BYTES_PER_SECOND
from ui.chat.editor import Editor
from ui.icons import IconButton
from ui.notices import Notices
from ui.parts import Elided, row
from ui.voice.insertion import Insertion
from ui.voice.level import LevelMeter, open_microphone
from ui.voice.speaker import Speaker

HELD_SECONDS = 0.5  # a press that lasts longer is hold-to-talk
ECHO_SECONDS = 0.5  # for the room and the sound card to fall silent


async def has_speech_model(services: Services, notices: Notices) -> bool:
    """Offers one that suits the machine if there is none."""
    if await services.manager.models("speech"):
        return True
    offer = speech_offer(catalogue("speech"), usable_cores())
    download = {
        f"Download ({size_text(offer.facts.size)})": lambda: services.downloads.start(
            offer.title, offer.sources
        )
    }
    notices.tell(
        f"Speech needs a model, which then works offline. {offer.title} suits this computer.",
        download,
        lasting=True,
    )
    return False


class VoicePane(QFrame):
    def __init__(
        self, services: Services, chat: OpenChat, editor: Editor, notices: Notices
    ) -> None:
        super().__init__()
        self._services, self._chat, self._editor, self._notices = services, chat, editor, notices
        self._task: asyncio.Task[object] | None = None
        self._stop = asyncio.Event()
        self._landed = asyncio.Event()
        self._landed.set()
        self._pressed_at = 0.0
        self.speaker = Speaker(notices)
        self._level, self.status = LevelMeter(), Elided(look="quiet")
        self.microphone = IconButton("microphone", "Dictate")
        self.microphone.pressed.connect(self.press)
        self.microphone.released.connect(self.release)
        self._hands_free = IconButton("headphones", "Hands-free", self.toggle_hands_free)
        self.setLayout(
            row(self._level, self.status, None, self._hands_free, self.microphone, gap=6)
        )
        self._level.hide()
        editor.installEventFilter(self)
        chat.leaving.append(self.finish)
        services.chats.reply_started.connect(self._reply_started)
        services.chats.reply_ended.connect(self.speaker.finish)

    @property
    def active(self) -> bool:
        return self._task is not None or not self.speaker.silent.is_set()

    def toggle(self) -> None:
        if self._task is None:
            self._begin(self._dictate())
        else:
            self._hands_free.light(False)
            self.speaker.stop()
            self._stop.set()

    def press(self) -> None:
        self._pressed_at = time.monotonic() if self._task is None else 0.0
        self.toggle()

    def release(self) -> None:
        if self._pressed_at and time.monotonic() > self._pressed_at + HELD_SECONDS:
            self._stop.set()
        self._pressed_at = 0.0

    def toggle_hands_free(self) -> None:
        if self._task is None:
            self._hands_free.light(True)
            self._begin(self._converse())
        else:
            self.toggle()

    def cancel(self) -> None:
        self.speaker.stop()
        if self._task:
            self._task.cancel()

    async def finish(self) -> None:
        """Returns once everything that was said is in the draft."""
        if not self._landed.is_set():
            self._stop.set()
            await self._landed.wait()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.KeyPress and not self.speaker.silent.is_set():
            self.speaker.stop()
            if self._hands_free.lit:
                self._chat.stop()
        return False

    def _begin(self, work: Coroutine[Any, Any, object]) -> None:
        def ended(_: object) -> None:
            self._task = None
            self._hands_free.light(False)
            self.status.clear()

        self.speaker.stop()
        self._stop.clear()
        self._task = self._services.tasks.start(work)
        self._task.add_done_callback(ended)
        self._editor.setFocus()

    def _reply_started(self, reply: Reply) -> None:
        wanted = self._hands_free.lit or (
            self._services.settings.current.read_aloud and self._task is None
        )
        if wanted and reply is self._chat.reply:
            self.speaker.follow(reply)

    async def _converse(self) -> None:
        """The microphone is closed while a reply is read, so Parlour never hears itself."""
        while self._hands_free.lit and await self._dictate() and self._hands_free.lit:
            self._stop.clear()
            if reply := await self._chat.send() or self._chat.reply:
                self.status.setText("Answering · any key interrupts · Esc ends")
                await reply.ended.wait()
                await self.speaker.silent.wait()
                await asyncio.sleep(ECHO_SECONDS)

    async def _dictate(self) -> bool:
        """False if the microphone or the model was missing, or went."""
        services = self._services
        if not await has_speech_model(services, self._notices):
            return False
        self.status.setText("Opening the microphone…")
        microphone = await open_microphone(services.settings.current.microphone)
        dictation, insertion = Dictation(services.speech), Insertion(self._editor)
        heard, troubles = 0, list[str]()

        def take(samples: bytes, level: float) -> None:
            nonlocal heard
            heard += len(samples)
            dictation.feed(samples)
            self._level.add(samples, level)
            self._level.show()
            self.status.setText(
                f"Listening · {clock_text(heard / BYTES_PER_SECOND)} · Esc to cancel"
            )

        def lose(problem: str) -> None:
            troubles.append(problem)
            self._notices.warn(problem)
            self._stop.set()

        async def stop_when_asked() -> None:
            await self._stop.wait()
            microphone.close()
            dictation.stop()
            self._level.hide()
            self.status.setText("Finishing…")

        microphone.heard.connect(take)
        microphone.lost.connect(lose)
        dictation.changed.connect(insertion.show)
        dictation.fell_silent.connect(lambda: self._stop.set() if self._hands_free.lit else None)
        stopping = asyncio.create_task(stop_when_asked())
        self._landed.clear()
        self.microphone.light(True)
        try:
            insertion.show(await self._transcribe(dictation))
        except asyncio.CancelledError:
            insertion.show("")
            raise
        finally:
            stopping.cancel()
            microphone.close()
            microphone.deleteLater()
            self._level.hide()
            self.microphone.light(False)
            self._landed.set()
        return not troubles

    async def _transcribe(self, dictation: Dictation) -> str:
        """What was said is kept through any failure, until it is text or the user gives up."""
        while True:
            try:
                return await dictation.run()
            except ParlourError as problem:
                self._stop.set()
                again = asyncio.Event()
                actions = {"Try again": again.set, "Discard it": self.cancel}
                self._notices.tell(f"{problem} What you said has been kept.", actions, lasting=True)
                await again.wait()
