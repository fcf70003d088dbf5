"""The real window, used as a person would use it."""

import asyncio
from contextlib import asynccontextmanager

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QFileDialog,
    QLabel,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QTextBrowser,
    QWidget,
)

from app.instance import Instance
from app.window import Session
from tests.support.waiting import until, until_at_rest


def name_of(widget):
    return widget.accessibleName() or (widget.text() if isinstance(widget, QAbstractButton) else "")


class User:
    def __init__(self, session):
        self.window, self.services = session.window, session.services
        self.chat, self.editor = self.window.chat, self.window.pane.composer.editor

    def visible(self, kind=QWidget):
        found = (each for each in self.window.findChildren(kind) if each.isVisible())
        return sorted(found, key=lambda each: each.mapToGlobal(each.rect().topLeft()).y())

    def screen(self):
        """All the text that is shown."""
        texts = [each.text() for each in (*self.visible(QLabel), *self.visible(QAbstractButton))]
        return "\n".join(
            [
                *texts,
                *(
                    each.toPlainText()
                    for each in (*self.visible(QTextBrowser), *self.visible(QPlainTextEdit))
                ),
            ]
        )

    def chats_listed(self):
        listing = self.window.sidebar.list
        return [listing.item(at).text() for at in range(listing.count())]

    def replies(self):
        return [
            each.toPlainText() for each in self.visible(QTextBrowser) if name_of(each) == "Reply"
        ]

    async def sees(self, text, seconds=30):
        try:
            await until(lambda: text in self.screen(), seconds)
        except AssertionError:
            raise AssertionError(
                f"{text!r} is not "
                f"in:\n{' | '.join(each[:80] for each in self.screen().splitlines() if each)}"
            ) from None

    async def find(self, name, kind=QWidget, which=-1):
        """The lowest control on the screen whose name begins so, an exact match preferred."""

        def matches():
            enabled = [each for each in self.visible(kind) if each.isEnabled()]
            return [e for e in enabled if name_of(e) == name] or [
                e for e in enabled if name_of(e).startswith(name)
            ]

        return (await until(matches))[which]

    async def click(self, name, which=-1):
        QTest.mouseClick(await self.find(name, QAbstractButton, which), Qt.MouseButton.LeftButton)
        await asyncio.sleep(0.02)

    async def press(self, keys):
        QTest.keySequence(QApplication.focusWidget() or self.window, keys)
        await asyncio.sleep(0.02)

    async def fill(self, name, text, *, enter=True):
        field = await self.find(name, QLineEdit)
        field.setText(text)
        if enter:
            QTest.keyClick(field, Qt.Key.Key_Return)

    async def choose(self, *path):
        """From the menu that is open, or else from the menu bar."""
        menu = (
            await until(QApplication.activePopupWidget) if len(path) == 1 else self.window.menuBar()
        )
        for caption in path:
            action = next(
                each for each in menu.actions() if each.text().replace("&", "").startswith(caption)
            )
            if inner := next(
                (m for m in self.window.findChildren(QMenu) if m.menuAction() is action), None
            ):
                inner.aboutToShow.emit()
                menu = inner
        action.trigger()
        if len(path) == 1:
            menu.close()
        await asyncio.sleep(0.02)

    async def pick_file(self, path):
        (dialog,) = await until(lambda: self.visible(QFileDialog))
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        self.window.dropEvent(
            QDropEvent(
                QPointF(),
                Qt.DropAction.CopyAction,
                data,
                Qt.MouseButton.LeftButton,
                Qt.KeyboardModifier.NoModifier,
            )
        )

    async def close_dialogs(self):
        for dialog in self.visible(QDialog):
            dialog.close()
        await asyncio.sleep(0.02)

    async def begin(self, text):
        count = len(self.chat.conversation.messages)
        self.editor.insertPlainText(text)
        QTest.keyClick(self.editor, Qt.Key.Key_Return)
        await until(lambda: len(self.chat.conversation.messages) > count)

    async def say(self, text):
        await self.begin(text)
        return await self.answered()

    async def answered(self):
        await until(lambda: not self.services.chats.replies, 120)
        await asyncio.sleep(0.02)
        return self.chat.conversation.messages[-1]

    async def rests(self):
        await until_at_rest(self.services)

    async def use(self, model):
        if model != "repeater":
            model = (await self.services.manager.add(model))[0].name
        await self.chat.pick(await self.services.manager.resolve(model, "chat"))


@asynccontextmanager
async def running(profile, model=None):
    instance = Instance(profile)
    assert instance.claim()
    session = Session(QApplication.instance(), profile, instance)
    user = User(session)
    if model:
        await user.use(model)
    task = asyncio.create_task(session.run())
    try:
        await until(session.window.isVisible)
        session.window.activateWindow()
        await until(session.window.isActiveWindow)
        await asyncio.sleep(0.1)
        yield user
    finally:
        await user.close_dialogs()
        session.window.close()
        await task
        instance.release()
        session.window.deleteLater()
        await asyncio.sleep(0.01)
