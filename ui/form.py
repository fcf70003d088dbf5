"""A form that is derived from a declaration. An empty field means automatic."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, inspect
from PySide6.QtGui import QFocusEvent, QHideEvent
from PySide6.QtWidgets import QFrame, QLabel, QLineEdit, QPlainTextEdit, QWidget

from backend.settings import Option
from ui.dialogs import pick_files
from ui.parts import Choice, Switch, button, column, frame, label, named, row, say, set_tip

Change = Callable[[str, Any], Awaitable[None]]
Start = Callable[[Coroutine[Any, Any, None]], object]
Choices = Mapping[str, Mapping[str, str]]  # for each list that is named: values and their captions


class Lines(QPlainTextEdit):
    def __init__(self, text: str, finished: Callable[[str], None]) -> None:
        super().__init__(text, tabChangesFocus=True)
        self._finished = finished
        self.setFixedHeight(88)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self._finish()

    def hideEvent(self, event: QHideEvent) -> None:
        self._finish()

    def _finish(self) -> None:
        if self.document().isModified():
            self.document().setModified(False)
            self._finished(self.toPlainText())


class Form(QFrame):
    def __init__(
        self,
        shown: Sequence[Option],
        values: Struct,
        change: Change,
        start: Start,
        choices: Choices | None = None,
        *,
        narrow: bool = False,
    ) -> None:
        super().__init__()
        self._change, self._start, self._choices = change, start, choices or {}
        self.setLayout(layout := column(gap=12 if narrow else 16))
        for option in shown:
            problem = label(look="bad")
            field = named(self._field(option, getattr(values, option.name), problem), option.title)
            words = column(label(option.title), problem, gap=2)
            if narrow:
                set_tip(field, option.description)
            else:
                words.insertWidget(1, label(option.description, "quiet"))
            if isinstance(field, Lines):
                layout.addLayout(column(words, field))
            else:
                if not isinstance(field, Switch):
                    field.setFixedWidth(116 if narrow else 240)
                layout.addLayout(line := row(words, field, gap=16))
                line.setStretch(0, 1)
            problem.hide()

    def _set(self, option: Option, value: object) -> None:
        async def change() -> None:
            await self._change(option.name, value)

        self._start(change())

    def _field(self, option: Option, value: Any, problem: QLabel) -> QWidget:
        match option.type:
            case inspect.BoolType():
                box = Switch()
                box.setChecked(bool(value))
                box.toggled.connect(lambda on: self._set(option, on or option.default))
                return box
            case inspect.LiteralType(values=values):
                return self._choice(
                    option, value, {str(each): str(each).capitalize() for each in values}
                )
            case inspect.IntType(ge=least, le=most) | inspect.FloatType(ge=least, le=most):
                return self._number(option, value, problem, least, most)
            case inspect.VarTupleType():
                return Lines(
                    "\n".join(value or ()),
                    lambda text: self._set(
                        option, tuple(filter(None, text.split("\n"))) or option.default
                    ),
                )
        if option.choices == "folder":
            return self._folder(option, value)
        if option.choices == "lines":
            return Lines(value or "", lambda text: self._set(option, text or option.default))
        return self._choice(option, value, self._choices.get(option.choices, {}))

    def _choice(self, option: Option, value: str | None, choices: Mapping[str, str]) -> QWidget:
        box = Choice()
        listed: dict[str | None, str] = {None: "Automatic"} if option.default is None else {}
        listed.update(choices.items())
        listed.setdefault(value, f"{value} (missing)")
        for each, caption in listed.items():
            box.addItem(caption, each)
        box.setCurrentIndex(list(listed).index(value))
        box.currentIndexChanged.connect(lambda index: self._set(option, list(listed)[index]))
        return box

    def _number(
        self, option: Option, value: float | None, problem: QLabel, least: Any, most: Any
    ) -> QWidget:
        whole = isinstance(option.type, inspect.IntType)
        field = QLineEdit(
            "" if value is None else str(value), placeholderText=str(option.default or "Automatic")
        )

        def finish() -> None:
            # Where a comma is the decimal point, people type one.
            text = field.text().strip().replace(",", "" if whole else ".")
            try:
                allowed: Any = Annotated[int if whole else float, Meta(ge=least, le=most)]
                number = (
                    msgspec.convert(float(text), allowed, strict=False) if text else option.default
                )
            except ValueError:
                say(problem, f"Enter a {'whole ' * whole}number from {least:,} to {most:,}.")
                return
            say(problem, "")
            self._set(option, number)

        field.editingFinished.connect(finish)
        return field

    def _folder(self, option: Option, value: str | None) -> QWidget:
        async def choose() -> None:
            for folder in await pick_files(self, option.title, folder=True):
                field.setText(str(folder))
                self._set(option, str(folder))

        def finish() -> None:
            self._set(
                option,
                str(Path(text).expanduser().absolute()) if (text := field.text().strip()) else None,
            )

        field = QLineEdit(value or "", placeholderText="Automatic")
        field.setAccessibleName(option.title)
        field.editingFinished.connect(finish)
        return frame(
            row(field, named(button("…", lambda: self._start(choose())), "Choose a folder"))
        )
