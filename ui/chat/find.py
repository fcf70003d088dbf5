"""Find within the open chat."""

from PySide6.QtWidgets import QFrame, QLineEdit

from backend.chat.open_chat import OpenChat
from ui.chat.transcript import Transcript
from ui.icons import IconButton
from ui.parts import label, row


class FindBar(QFrame):
    def __init__(self, chat: OpenChat, transcript: Transcript) -> None:
        super().__init__()
        self._chat, self._transcript = chat, transcript
        self._matches: list[tuple[int, int]] = []  # a message, and which occurrence in it
        self._at = 0
        self._field = QLineEdit(placeholderText="Find in this chat")
        self._field.setAccessibleName("Find in this chat")
        self._field.textChanged.connect(self._search)
        self._field.returnPressed.connect(lambda: self._step(-1))
        self.count = label(look="quiet", wrap=False)
        earlier = IconButton("up", "Earlier match", lambda: self._step(-1))
        later = IconButton("down", "Later match", lambda: self._step(1))
        self.setLayout(
            row(
                self._field,
                self.count,
                earlier,
                later,
                IconButton("close", "Close find", self.hide),
            )
        )
        self.hide()

    def begin(self) -> None:
        self.show()
        self._field.setFocus()
        self._field.selectAll()
        self._search()

    def _search(self) -> None:
        wanted = self._field.text().lower()
        self._matches = [
            (message.id, occurrence)
            for message in (self._chat.conversation.messages if wanted else ())
            for occurrence in range(min(500, message.text.lower().count(wanted)))
        ]
        self._at = 0
        self._step(-1)

    def _step(self, by: int) -> None:
        if not self._matches:
            self.count.setText("No matches" if self._field.text() else "")
            return
        self._at = (self._at + by) % len(self._matches)
        self.count.setText(f"{self._at + 1} of {len(self._matches)}")
        message, occurrence = self._matches[self._at]
        self._transcript.reveal(message, self._field.text(), occurrence)
