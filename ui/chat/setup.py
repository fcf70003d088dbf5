"""One chat's instructions and sampling, and the assistants that are named sets of them."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec import structs
from PySide6.QtWidgets import QFrame, QPlainTextEdit

from backend.chat.open_chat import OpenChat
from backend.conversation.messages import Setup
from backend.engine.sampling import Sampling
from backend.settings import SettingsFile, options
from backend.tasks import Tasks
from ui.dialogs import ask_text
from ui.form import Form
from ui.icons import IconButton
from ui.parts import button, clear, column, label, row, scrolling


class SetupPanel(QFrame):
    def __init__(self, chat: OpenChat, settings: SettingsFile, tasks: Tasks) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._settings, self._chat = settings, chat
        self._start = tasks.start
        self._shown: str | None = None  # the chat
        self._content = column(gap=12, margins=(16, 16, 16, 16))
        self.setLayout(row(scrolling(self._content)))
        self.setFixedWidth(320)
        self.hide()
        chat.changed.connect(self._refresh)

    def toggle(self) -> None:
        self.setVisible(self.isHidden())
        self._shown = None
        self._refresh()

    def _refresh(self) -> None:
        chat, assistants = self._chat.conversation.chat, self._settings.current.assistants
        if self.isHidden() or self._shown == chat.id:
            return
        self._shown = chat.id
        clear(content := self._content)
        instructions = QPlainTextEdit(chat.setup.system, tabChangesFocus=True)
        instructions.setAccessibleName("Instructions for this chat")
        instructions.setFixedHeight(140)
        instructions.textChanged.connect(
            lambda: self._start(self._chat.set_up(system=instructions.toPlainText()))
        )
        for widget in (
            label("This chat", "strong"),
            label("Instructions", "quiet"),
            instructions,
            label("Assistants", "strong"),
        ):
            content.addWidget(widget)
        for name in assistants:
            forget = IconButton(
                "trash", f"Delete {name}", partial(self._act, self._save, name, None)
            )
            content.addLayout(
                row(button(f"Use {name[:24]}", partial(self._act, self._use, name)), None, forget)
            )
        content.addWidget(button("Save as an assistant…", partial(self._act, self._save_as)))
        content.addWidget(label("Advanced", "strong"))
        content.addWidget(
            Form(
                list(options(Sampling)), chat.setup.sampling, self._sample, self._start, narrow=True
            )
        )
        content.addStretch(1)

    def _act(self, work: Callable[..., Awaitable[None]], *arguments: object) -> None:
        async def then_refresh() -> None:
            await work(*arguments)
            self._shown = None
            self._refresh()

        self._start(then_refresh())

    async def _sample(self, name: str, value: Any) -> None:
        await self._chat.set_up(
            sampling=structs.replace(self._chat.conversation.chat.setup.sampling, **{name: value})
        )

    async def _use(self, name: str) -> None:
        await self._chat.set_up(**structs.asdict(self._settings.current.assistants[name]))
        await self._chat.find_model()

    async def _save_as(self) -> None:
        if name := await ask_text(self, "The assistant's name"):
            model = self._chat.model.name if self._chat.model else None
            await self._save(name, structs.replace(self._chat.conversation.chat.setup, model=model))

    async def _save(self, name: str, setup: Setup | None) -> None:
        others = {
            key: each for key, each in self._settings.current.assistants.items() if key != name
        }
        await self._settings.update(assistants=others | ({name: setup} if setup else {}))
