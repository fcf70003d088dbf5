"""Dialogs as coroutines. None calls `exec`, which would stall every other task."""

import asyncio
import re
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QPlainTextEdit, QWidget

from ui.parts import Item, button, column, label, named, row

LONGEST_LINE = 2000  # Qt lays a line out all at once


async def accepted(dialog: QDialog) -> bool:
    outcome: asyncio.Future[int] = asyncio.get_running_loop().create_future()
    dialog.finished.connect(lambda code: None if outcome.done() else outcome.set_result(code))
    dialog.open()
    try:
        return await outcome == QDialog.DialogCode.Accepted
    finally:
        dialog.hide()
        dialog.deleteLater()


def dialog_with(parent: QWidget, title: str, *items: Item) -> QDialog:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setLayout(column(*items, gap=16, margins=(24, 24, 24, 24)))
    return dialog


async def pick_files(
    parent: QWidget, title: str, kinds: str = "", *, folder: bool = False
) -> list[Path]:
    dialog = QFileDialog(parent, title, "", kinds)
    dialog.setFileMode(
        QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFiles
    )
    return [Path(name) for name in dialog.selectedFiles()] if await accepted(dialog) else []


async def pick_target(parent: QWidget, name: str, suffix: str) -> Path | None:
    dialog = QFileDialog(parent, "Save as", "", f"*.{suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    dialog.selectFile(re.sub(r'[\\/:*?"<>|]', " ", name))
    return Path(dialog.selectedFiles()[0]) if await accepted(dialog) else None


async def ask_text(
    parent: QWidget, question: str, text: str = "", *, secret: bool = False
) -> str | None:
    field = named(QLineEdit(text), question)
    field.setMinimumWidth(360)
    field.setEchoMode(QLineEdit.EchoMode.Password if secret else QLineEdit.EchoMode.Normal)
    field.selectAll()
    save = button("Save", lambda: dialog.accept(), "primary")
    buttons = row(None, button("Cancel", lambda: dialog.reject()), save)
    dialog: QDialog = dialog_with(parent, "Parlour", label(question, "strong"), field, buttons)
    save.setDefault(True)
    return field.text().strip() if await accepted(dialog) else None


async def confirm(parent: QWidget, question: str, verb: str) -> bool:
    buttons = row(
        None,
        button("Cancel", lambda: dialog.reject()),
        button(verb, lambda: dialog.accept(), "primary"),
    )
    dialog: QDialog = dialog_with(parent, "Parlour", label(question), buttons)
    dialog.setMinimumWidth(420)
    return await accepted(dialog)


def show_beside(parent: QWidget, title: str, content: QWidget, *extra: Item) -> QDialog:
    """Opens a dialog for reading, which blocks nothing."""
    buttons = row(*extra, None, button("Close", lambda: dialog.close()))
    dialog: QDialog = dialog_with(parent.window(), title, label(title, "strong"), content, buttons)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.resize(720, 560)
    dialog.show()
    return dialog


def show_text(parent: QWidget, title: str, text: str, *extra: Item) -> QDialog:
    view = named(QPlainTextEdit(readOnly=True), title)
    lines = text.split("\n")
    pieces = (
        line[at : at + LONGEST_LINE]
        for line in lines
        for at in range(0, len(line) or 1, LONGEST_LINE)
    )
    view.setPlainText("\n".join(pieces))
    return show_beside(
        parent,
        title,
        view,
        button("Copy", lambda: QGuiApplication.clipboard().setText(text)),
        *extra,
    )
