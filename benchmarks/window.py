"""The window with 10,000 chats and 200,000 messages stored. Run it under a display."""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import qasync
from PySide6.QtCore import QEvent, QObject
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from app.commands import Refresh
from app.instance import Instance, relay
from backend.conversation.messages import Chat, Message, Text
from backend.engine.contract import Token
from backend.engine.sampling import Sampling
from backend.profile import Profile
from backend.store import chats
from backend.store.database import connect
from backend.store.migrations import MIGRATIONS
from benchmarks.harness import compare, heading, passage, row, spread
from tests.support.command_line import PARLOUR, parlour_json
from tests.support.waiting import until
from tests.support.window import running
from ui.garbage import collect_on_gui_thread

BARE = """
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QPlainTextEdit
app = QApplication([]); editor = QPlainTextEdit(); editor.resize(1200, 760); editor.show()
QTimer.singleShot(0, lambda: print(flush=True)); app.exec()
"""
CODE = "```python\nfor name in names:\n    print(f'{name}: {len(name)}')  # each\n```"


def reply_text(number):
    return (
        f"## Part {number}\n\n**Note:** {passage(number, 400)}\n\n- "
        f"{passage(number + 1, 60)}\n- and `more`\n\n{CODE}\n\n"
    )


def fill(profile):
    with closing(connect(profile.database, MIGRATIONS)) as db, db:
        for number in range(10_000):
            count = 2000 if number == 9_999 else 20
            texts = [
                reply_text(number + at) if count > 20 and at % 2 else passage(number * 20 + at, 200)
                for at in range(count)
            ]
            chat = Chat(f"c{number}", passage(number, 40))
            chats.insert_chat(db, chat)
            leaf = None
            for at, text in enumerate(texts):
                leaf = chats.insert_message(
                    db, chat.id, Message(("user", "assistant")[at % 2], (Text(text),), parent=leaf)
                )
            chats.show_branch(db, chat.id, leaf)


def start(profile, command):
    """Seconds until its event loop answers with the window shown, then memory and idle CPU."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if BARE in command:
            process.stdout.readline()
        else:
            while not (connection := Instance(profile).connect()):
                time.sleep(0.004)
            relay(connection, Refresh(), print)
        seconds = time.perf_counter() - began
        time.sleep(1.5)
        watched = psutil.Process(process.pid)
        figures = seconds, watched.memory_info().rss / 1e6, watched.cpu_percent(1)
        process.terminate()
    return figures


class Painted(QObject):
    def __init__(self, widget):
        super().__init__(widget)
        self.event_seen = asyncio.Event()
        widget.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Paint:
            self.event_seen.set()
        return False

    async def since(self, began):
        self.event_seen.clear()
        await asyncio.wait_for(self.event_seen.wait(), 5)
        return 1000 * (time.perf_counter() - began)


async def use(profile, model):
    async with running(profile, "repeater") as user:
        transcript = Painted(user.window.pane.transcript.viewport())
        listing = Painted(user.window.sidebar.list.viewport())
        opening, searching = [], []
        for word in ("exception", "the", "class attr", "s", "generator function"):
            await user.chat.open("c1")
            await asyncio.sleep(0.4)
            began = time.perf_counter()
            await user.chat.open("c9999")
            user.window.pane.transcript.viewport().update()
            opening.append(await transcript.since(began))
            await asyncio.sleep(0.6)
            began = time.perf_counter()
            user.window.sidebar.search.setText(word)
            await user.window.sidebar._listing
            user.window.sidebar.list.viewport().update()
            searching.append(await listing.since(began))
        row("opening a 2,000-message chat", spread(opening, " ms"), "", "")
        row("a search", spread(searching, " ms"), "", "")

        user.window.new_chat()
        await asyncio.sleep(0.5)
        user.services.hosts["chat"].worker.hold(True)  # the reply is fed from here, at a set pace
        await user.begin("Write.")
        text = "".join(map(reply_text, range(36)))
        editor = Painted(user.editor.viewport())
        lags = []

        async def stream():
            for at in range(0, 20_000, 4):
                user.chat.reply.take(Token(at, text[at : at + 4]))
                await asyncio.sleep(0.004)

        streaming = asyncio.create_task(stream())
        while not streaming.done():
            due = time.perf_counter() + 0.037
            await asyncio.sleep(0.037)
            QTest.keyClick(user.editor, "a" if len(lags) % 6 else " ")
            lags.append(await editor.since(due))
        row(
            "key to paint while 5,000 tokens stream",
            f"p95 {statistics.quantiles(lags, n=20)[-1]:.1f} ms, worst {max(lags):.0f} ms",
            "",
            "",
        )
        user.chat.stop()
        user.editor.clear()
        await user.answered()

        await user.use(Path(model))
        await user.services.settings.update(
            sampling=Sampling(max_tokens=100, ignore_eos=True, seed=1)
        )
    return await speeds(profile)


async def speeds(profile):
    shown, printed, question = [], [], "Write a story about a fox."
    for _ in range(9):
        async with running(profile) as user:
            await until(lambda: user.services.hosts["chat"].status.loaded)
            await asyncio.sleep(1.5)  # as if typing it
            await user.begin(question)
            await (reply := user.chat.reply).ended.wait()
            shown.append(reply.message.details.timings.tokens_per_s)
        printed.append(parlour_json("ask", question)["timings"]["tokens_per_s"])
    compare("writing speed, beside the command line's", shown, printed, "tokens/s")


def import_chatgpt(folder):
    """Real exports are mostly metadata, as this is."""
    with (path := Path(folder, "conversations.json")).open("w") as file:
        number = 0
        while file.tell() < 500_000_000:
            mapping = {
                str(at): {
                    "parent": str(at - 1),
                    "message": {
                        "author": {"role": ("user", "assistant")[at % 2]},
                        "content": {"parts": [passage(number + at, 1500)]},
                        "metadata": {"search_results": [passage(at, 900)] * 8},
                    },
                }
                for at in range(20)
            }
            file.write(
                ",["[not number] + json.dumps({"id": str(number := number + 1), "mapping": mapping})
            )
        file.write("]")
    began, peak = time.perf_counter(), 0
    with psutil.Popen(
        [PARLOUR, "import", path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as importing:
        while importing.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(each.memory_info().rss for each in (importing, *importing.children()))
                )
            time.sleep(0.1)
    assert importing.returncode == 0
    row(
        f"importing a 500 MB ChatGPT export ({number:,} chats)",
        f"{peak / 1e6:.0f} MB, {time.perf_counter() - began:.0f} s",
        "",
        "",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--bundle", help="the packaged program, to time its start too")
    parser.add_argument(
        "--keep", help="a folder for the filled profile, so that later runs start at once"
    )
    parser.add_argument("--parts", nargs="+", default=["start", "use", "import"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PARLOUR_HOME"] = options.keep or folder
        if not (profile := Profile()).database.exists():
            fill(profile)
        profile.settings.write_text('{"chat_model": "repeater"}')
        heading("Measure", "Parlour", "Beside", "Ratio")
        if "start" in options.parts:
            commands = [[PARLOUR], [sys.executable, "-c", BARE]]
            commands += [[options.bundle]] if options.bundle else []
            runs = [[start(profile, command) for command in commands] for _ in range(9)]
            ours, bare, *bundle = (
                list(zip(*side, strict=True)) for side in zip(*runs, strict=True)
            )
            compare("start to typing, beside a bare window", ours[0], bare[0], "s")
            compare("memory, beside a bare window", ours[1], bare[1], "MB")
            row("idle CPU", spread(ours[2], "%"), "", "")
            for packaged in bundle:
                compare("start of the package, beside the source's", packaged[0], ours[0], "s")
        if "use" in options.parts:
            sys.setswitchinterval(0.001)
            with qasync.QEventLoop(QApplication([])) as loop:
                collect_on_gui_thread()
                loop.run_until_complete(use(profile, options.model))
        if "import" in options.parts:
            os.environ["PARLOUR_HOME"] = f"{folder}/empty"
            import_chatgpt(folder)
