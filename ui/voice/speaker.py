"""Reads replies aloud with the system's voices, a sentence at a time."""

import asyncio
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Qt

from backend.chat.reply import Reply
from backend.voice.sentences import Sentences
from ui.notices import Notices

if TYPE_CHECKING:
    from PySide6.QtTextToSpeech import QTextToSpeech

NO_VOICE = "This computer has no voice to read with. On Linux, install speech-dispatcher."


class Speaker(QObject):
    def __init__(self, notices: Notices) -> None:
        super().__init__(notices)
        self.silent = asyncio.Event()
        self.silent.set()
        self._notices = notices
        self._voice: QTextToSpeech | None = None
        self._waiting: list[str] = []
        self._reply: Reply | None = None
        self._sentences: Sentences

    def toggle(self, text: str) -> None:
        was_silent = self.silent.is_set()
        self.stop()
        if was_silent:
            self._say(Sentences().take(text, complete=True))

    def follow(self, reply: Reply) -> None:
        self.stop()
        self._reply, self._sentences = reply, Sentences()
        self._sentences.take(reply.message.text, complete=False)  # said before it was continued
        reply.happened.connect(self._catch_up)

    def finish(self, reply: Reply) -> None:
        if reply is self._reply:
            self._say(self._sentences.take(reply.message.text, complete=True))
            self._reply = None

    def stop(self) -> None:
        self._reply = None
        self._waiting.clear()
        if self._voice and not self.silent.is_set():
            self._voice.stop()
        self.silent.set()

    def _catch_up(self, event: object) -> None:
        if self._reply and any(mark in getattr(event, "text", "") for mark in " \n。！？"):
            self._say(self._sentences.take(self._reply.message.text, complete=False))

    def _say(self, sentences: list[str]) -> None:
        # Some voices take angle brackets for markup.
        self._waiting += (each.replace("<", " ").replace(">", " ") for each in sentences)
        if self._waiting and self.silent.is_set():
            self._advance()

    def _advance(self) -> None:
        try:
            from PySide6.QtTextToSpeech import QTextToSpeech
        except ImportError:
            self._fail()
            return
        if self._voice is None:
            self._voice = QTextToSpeech(self)
            self._voice.stateChanged.connect(
                self._state_changed, Qt.ConnectionType.QueuedConnection
            )
        if self._voice.state() == QTextToSpeech.State.Error:
            self._fail()
        elif self._waiting:
            self.silent.clear()
            self._voice.say(self._waiting.pop(0))
        else:
            self.silent.set()

    def _state_changed(self, state: "QTextToSpeech.State") -> None:
        if state.name in ("Ready", "Error") and not self.silent.is_set():
            self._advance()

    def _fail(self) -> None:
        self.stop()
        self._voice = None
        self._notices.warn(NO_VOICE)
