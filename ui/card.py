"""One thing in a list: its name, a line about it, and what can be done with it."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame

from ui.parts import Elided, Item, button, column, label, named, row


class Card(QFrame):
    def __init__(self, title: str, about: str, *controls: Item) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title = title
        self.note = label()
        self.words = column(Elided(title, "strong"), label(about, "quiet"), self.note, gap=3)
        self.controls = row(*controls)
        layout = row(self.words, self.controls, gap=16, margins=(16, 14, 16, 14))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.note.hide()

    def add_button(self, verb: str, action: Callable[[], object], look: str = "") -> None:
        self.controls.addWidget(named(button(verb, action, look), f"{verb} {self.title}"))
