"""The window comes to rest, whatever text its self-sizing widgets hold and at whatever width."""

import random

import pytest
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication

from tests.support.direct import prose
from tests.support.stored import add_chat

LAYOUT_EVENTS = (QEvent.Type.Resize, QEvent.Type.LayoutRequest, QEvent.Type.Show)


class LayoutWatcher(QObject):
    count = 0

    def eventFilter(self, watched, event):
        self.count += event.type() in LAYOUT_EVENTS
        return False


@pytest.fixture
def settles(qapp):
    def settles():
        """Counts rounds of events, not seconds, so that a slow machine changes nothing."""
        for _ in range(40):
            watcher.count = 0
            QApplication.sendPostedEvents()
            if not watcher.count:
                return True
        return False

    qapp.installEventFilter(watcher := LayoutWatcher())
    yield settles
    qapp.removeEventFilter(watcher)


def sentences(first, count):
    return " ".join(f"This is sentence number {n}." for n in range(first, first + count))


async def test_the_composer_and_an_edit_box_settle(user, settles):
    rng = random.Random(0)
    await user.say("Hello")
    await user.click("Edit")
    for editor in (user.editor, await user.find("Edit your message")):
        for width in (1200, 480, 640, 777, 1440):
            user.window.resize(width, 760)
            texts = [sentences(rng.randrange(99), count) for count in (*range(1, 12), 45, 50)]
            for text in (
                sentences(31, 5),
                *texts,
                *(prose(length, width) for length in range(40, 260, 7)),
            ):
                editor.clear()
                editor.insertPlainText(text)
                assert settles(), (width, text)
                assert editor.verticalScrollBar().maximum() == 0 or editor.height() > 200


async def test_messages_notices_and_pages_settle(user, settles, sound):
    rng = random.Random(0)
    table = "| a | b | c |\n|---|---|---|\n" + f"| {prose(90)} | {'x' * 50} | {prose(30)} |\n" * 2
    for seed in range(8):
        reply = [prose(rng.randrange(400), seed), f"```\n{prose(60 + 9 * seed)}\n```", table]
        texts = (sentences(seed, seed + 1), "\n\n".join(rng.sample(reply, rng.randint(1, 3))))
        await user.chat.open((await user.services.database.write(add_chat, *texts)).chat.id)
        user.window.notices.tell(prose(40 * seed))
        user.window.show_page(("chat", "chat", "chat", "settings")[seed % 4])
        await user.rests()
        for _ in range(20):
            user.window.resize(size := rng.randrange(480, 1400), rng.randrange(420, 800))
            assert settles(), (seed, size)
