"""The strip above the chat: the model, how it is doing, and this chat's settings."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from backend.chat.open_chat import OpenChat
from backend.engine.contract import Thinking
from backend.engine.slot import Status
from backend.inference import Inference
from backend.models.library import LocalModel
from backend.models.manager import ModelManager
from backend.tasks import Tasks
from ui.icons import IconButton, IconedButton
from ui.parts import (
    Action,
    Elided,
    add_action,
    as_caption,
    button,
    passing_menu,
    pop_below,
    row,
    set_look,
    set_tip,
)

THINKING: dict[str, dict[Thinking, str]] = {
    "switch": {"off": "off", "medium": "on"},
    "effort": {"off": "low", "medium": "medium", "high": "high"},
}


def describe(status: Status) -> str:
    if status.loaded is None:
        return {"loading": f"Loading… {status.progress:.0%}", "failed": status.problem}.get(
            status.phase, "Loads when you type"
        )
    share = status.loaded.share_on_gpu
    where = {0.0: "on the CPU", 1.0: "on the GPU"}.get(share, f"{share:.0%} on the GPU")
    return f"Ready · {where}. {status.loaded.notice}".rstrip(". ")


class Header(QFrame):
    def __init__(
        self,
        chat: OpenChat,
        manager: ModelManager,
        inference: Inference,
        tasks: Tasks,
        show_models: Action,
        show_setup: Action,
        toggle_sidebar: Action,
    ) -> None:
        super().__init__()
        self._chat, self._manager, self._inference = chat, manager, inference
        self._show_models, self._start = show_models, tasks.start
        self.picker = IconedButton("down", "", "plain")
        self.picker.setAccessibleName("Model")
        self.picker.clicked.connect(
            lambda: self.offer_models(self.picker, lambda model: self._start(chat.pick(model)))
        )
        self.status = Elided(look="quiet")
        self._load = button(
            "Load", lambda: chat.model and self._start(chat.pick(chat.model)), "link"
        )
        self.thinking = button("", self._offer_thinking, "link")
        sidebar = IconButton("sidebar", "Show or hide the sidebar", toggle_sidebar)
        setup = IconButton("sliders", "This chat's settings", show_setup)
        self.setLayout(
            row(
                sidebar,
                self.picker,
                self.status,
                self._load,
                None,
                self.thinking,
                setup,
                gap=4,
                margins=(12, 8, 16, 4),
            )
        )
        chat.model_changed.connect(self._refresh)
        chat.host.changed.connect(self._refresh)
        self._refresh()

    def offer_models(self, below: QWidget, choose: Callable[[LocalModel], object]) -> None:
        async def offer() -> None:
            menu, host = passing_menu(self), self._chat.host
            for model in await self._manager.models("chat"):
                chosen = self._chat.model is not None and model.name == self._chat.model.name
                kind = "" if model.facts.has_template else " (continues text)"
                add_action(menu, model.title + kind, partial(choose, model), checked=chosen)
            menu.addSeparator()
            if host.status.phase == "ready":
                add_action(
                    menu,
                    "Unload, to free memory",
                    lambda: self._start(self._inference.unload("chat")),
                )
            add_action(menu, "Get more models…", self._show_models)
            pop_below(menu, below)

        self._start(offer())

    def _levels(self) -> dict[Thinking, str]:
        return THINKING.get(self._chat.model.facts.thinking, {}) if self._chat.model else {}

    def _offer_thinking(self) -> None:
        menu = passing_menu(self)
        for level, name in self._levels().items():
            add_action(menu, f"Thinking: {name}", partial(self._think, level))
        pop_below(menu, self.thinking)

    def _think(self, level: Thinking) -> None:
        self._start(self._chat.set_up(thinking=level))

    def _refresh(self) -> None:
        chat, host = self._chat, self._chat.host
        model = chat.model
        self.picker.setText(
            as_caption(
                self.fontMetrics().elidedText(model.title, Qt.TextElideMode.ElideMiddle, 260)
            )
            if model
            else "No model"
        )
        status = host.status if model and host.holds(model.path) else Status("empty")
        troubled = bool(chat.held_back) or status.phase == "failed"
        self.status.setText(chat.held_back or describe(status) if model else "")
        set_look(self.status, "bad" if troubled else "quiet")
        set_tip(
            self.status,
            f"{self.status.text()} {status.loaded.device if status.loaded else ''}".strip(),
        )
        self._load.setVisible(troubled)
        self.thinking.setVisible(bool(levels := self._levels()))
        if model and levels:
            self.thinking.setText(f"Thinking: {levels.get(chat.thinking or 'off', 'on')}")
