"""A line of news or trouble, in place, with the next step beside it."""

from collections.abc import Mapping

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame

from ui.icons import IconButton
from ui.parts import Action, button, clear, label, row

NEWS_MILLISECONDS = 12_000


class Notices(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("toast")
        self.message = label()
        self._actions = row()
        self._timer = QTimer(self, singleShot=True, interval=NEWS_MILLISECONDS)
        self._timer.timeout.connect(self.hide)
        layout = row(
            self._actions, IconButton("close", "Dismiss", self.hide), margins=(16, 8, 8, 8)
        )
        layout.insertWidget(0, self.message, 1)
        self.setLayout(layout)
        self.hide()

    def tell(
        self, text: str, actions: Mapping[str, Action] | None = None, *, lasting: bool = False
    ) -> None:
        self.message.setText(text)
        clear(self._actions)
        for caption, action in (actions or {}).items():

            def take(action: Action = action) -> None:
                self.hide()
                action()

            self._actions.addWidget(button(caption, take))
        self._timer.stop() if lasting else self._timer.start()
        self.show()

    def warn(self, text: str) -> None:
        self.tell(text, lasting=True)
