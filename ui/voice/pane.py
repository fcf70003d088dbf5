"""The voice controls inside the composer. VoiceInput decides what happens; these show it."""

from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QFrame

from backend.chat.open_chat import OpenChat
from backend.chat.reply import Reply
from backend.tasks import Tasks
from backend.units import clock_text
from backend.voice.speech import Speech
from backend.voice.voice_input import OnSamples, Take, VoiceInput
from ui.editor import Editor
from ui.icons import IconButton
from ui.notices import Notices
from ui.parts import Elided, button, clear, column, frame, label, row
from ui.voice.insertion import Insertion
from ui.voice.level import LevelMeter, open_microphone
from ui.voice.speaker import Speaker

STATUS = {
    "idle": "",
    "opening": "Opening the microphone…",
    "listening": "Listening · {time} · Esc to cancel",
    "finishing": "Finishing…",
    "answering": "Answering · any key interrupts · Esc ends",
}


class VoicePane(QFrame):
    def __init__(
        self,
        chat: OpenChat,
        speech: Speech,
        tasks: Tasks,
        editor: Editor,
        notices: Notices,
        has_model: Callable[[], Awaitable[bool]],
    ) -> None:
        super().__init__()
        self._chat, self._settings, self._editor = chat, speech.settings, editor
        self._notices, self._has_model = notices, has_model
        self.input = VoiceInput(
            speech, tasks, self._open_microphone, partial(Insertion, editor), self._answer
        )
        self.speaker = Speaker(notices)
        self._level, self.status = LevelMeter(), Elided(look="quiet")
        self.microphone = IconButton("microphone", "Dictate")
        self.microphone.pressed.connect(self.press)
        self.microphone.released.connect(self.input.release)
        self._hands_free = IconButton("headphones", "Hands-free", self.toggle_hands_free)
        self._failures = column(margins=(6, 0, 0, 0))
        self.failures = frame(self._failures)  # for the composer to place
        self.failures.hide()
        self.setLayout(
            row(self._level, self.status, None, self._hands_free, self.microphone, gap=6)
        )
        self._level.hide()
        editor.installEventFilter(self)
        chat.leaving.append(self.input.finish)
        chat.reply_started.connect(self._reply_started)
        chat.reply_ended.connect(self.speaker.finish)
        self.input.changed.connect(self._refresh)
        self.input.heard.connect(self._show_level)
        self.input.discarded.connect(self._offer_undo)
        self.input.microphone_lost.connect(notices.warn)

    @property
    def active(self) -> bool:
        return self.input.phase != "idle" or not self.speaker.silent.is_set()

    def toggle(self) -> None:
        self._take_over()
        self.input.toggle()

    def press(self) -> None:
        self._take_over()
        self.input.press()

    def toggle_hands_free(self) -> None:
        self._take_over()
        self.input.toggle(hands_free=True)

    def cancel(self) -> None:
        self.speaker.stop()
        self.input.cancel()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.KeyPress and not self.speaker.silent.is_set():
            self.speaker.stop()
            if self.input.hands_free:
                self._chat.stop()
        return False

    def _take_over(self) -> None:
        self.speaker.stop()
        self._editor.setFocus()

    async def _open_microphone(
        self, on_samples: OnSamples, on_loss: Callable[[str], None]
    ) -> Callable[[], None] | None:
        if not await self._has_model():
            return None
        microphone = await open_microphone(self._settings.current.microphone)
        microphone.heard.connect(on_samples)
        microphone.lost.connect(on_loss)

        def close() -> None:
            microphone.close()
            microphone.deleteLater()

        return close

    async def _answer(self) -> None:
        if reply := await self._chat.send() or self._chat.reply:
            await reply.ended.wait()
            await self.speaker.silent.wait()

    def _reply_started(self, reply: Reply) -> None:
        reads_all = self._settings.current.read_aloud and self.input.phase == "idle"
        if (self.input.hands_free or reads_all) and reply is self._chat.reply:
            self.speaker.follow(reply)

    def _offer_undo(self, take: Take) -> None:
        self._notices.tell("Dictation discarded.", {"Undo": partial(self.input.restore, take)})

    def _show_level(self, level: float) -> None:
        self._level.add(level)
        self.status.setText(STATUS[self.input.phase].format(time=clock_text(self.input.seconds)))

    def _refresh(self) -> None:
        voice = self.input
        # Until the first samples come, what is said would not be heard.
        self.status.setText(STATUS["opening" if voice.phase == "listening" else voice.phase])
        self._level.setVisible(voice.phase == "listening")
        self.microphone.light(voice.phase in ("listening", "finishing"))
        self._hands_free.light(voice.hands_free)
        clear(self._failures)
        for take in voice.failed:
            line = row(
                label(f"{take.problem} What you said has been kept.", "bad"),
                button("Try again", partial(voice.restore, take)),
                button("Discard it", partial(voice.discard, take)),
            )
            line.setStretch(0, 1)
            self._failures.addLayout(line)
        self.failures.setVisible(bool(voice.failed))
