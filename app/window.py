"""Starts the window, and keeps what runs beside it: the command socket, the API and backups."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

import qasync
from msgspec import Struct
from PySide6.QtCore import QEvent
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from app.commands import Dictate, Raise, perform
from app.instance import Instance, relay
from backend.errors import ParlourError, explain
from backend.profile import Profile
from backend.services import Services
from backend.store.backups import back_up_if_due
from backend.store.database import Damaged
from backend.tasks import log_bug
from backend.workers.messages import OnEvent, Request, ignore
from ui.dialogs import confirm
from ui.garbage import collect_on_gui_thread
from ui.theme import Theme
from ui.window import MainWindow

FIRST_BACKUP_SECONDS = 60
BACKUP_CHECK_SECONDS = 3600
HANDOVER_SECONDS = 30


class Session:
    """One run of the window, from opening to everything being saved and closed."""

    def __init__(self, app: QApplication, profile: Profile, instance: Instance) -> None:
        self.services = services = Services(profile)
        self.theme = Theme(app, services.settings)
        self.window = MainWindow(services)
        self._instance = instance
        self._api: tuple[int, asyncio.Task[None]] | None = None

    async def run(self, files: Sequence[str] = ()) -> None:
        services, window = self.services, self.window
        window.show()
        try:
            self._instance.serve(self._handle, services.tasks)
            services.tasks.start(window.start())
            services.tasks.start(self._keep_backups())
            services.settings.changed.connect(self._switch_api)
            self._switch_api()
            window.take_files([Path(file) for file in files])
            while not await self._ready_to_close():
                window.close_wanted.clear()
            window.hide()
        finally:
            self._instance.stop_serving()
            await services.close()

    async def _ready_to_close(self) -> bool:
        await self.window.close_wanted.wait()
        try:
            await self.window.save()
        except (ParlourError, OSError) as error:
            if self.window.chat.draft.unsaved:
                return await confirm(
                    self.window,
                    f"What you typed could not be saved. {explain(error)}",
                    "Quit anyway",
                )
        return True

    async def _handle(self, command: Request[Any], on_event: OnEvent) -> Struct:
        window = self.window
        if isinstance(command, Raise | Dictate):
            window.showNormal() if window.isMinimized() else window.raise_()
            window.activateWindow()
        if isinstance(command, Raise):
            window.take_files([Path(file) for file in command.files])
        if isinstance(command, Dictate):
            window.show_page("Chat")
            window.pane.composer.voice.toggle()
        return await perform(self.services, command, on_event)

    def _switch_api(self) -> None:
        settings = self.services.settings.current
        port = settings.api_port if settings.api else None
        if port == (self._api and self._api[0]):
            return
        before = self._api[1] if self._api else None

        async def serve(port: int) -> None:
            from importlib import import_module

            if before:
                await asyncio.wait([before])
            server = await asyncio.to_thread(import_module, "app.api.server")  # slow to import
            key = await asyncio.to_thread(self.services.profile.key_for_api)
            await server.ApiServer(self.services.inference, key, port).run()

        if before:
            before.cancel()
        self._api = (port, self.services.tasks.start(serve(port))) if port else None

    async def _keep_backups(self) -> None:
        await asyncio.sleep(FIRST_BACKUP_SECONDS)
        while True:
            try:
                await asyncio.to_thread(back_up_if_due, self.services.profile.database)
            except Damaged:
                self.services.database.damaged.emit()
            except (ParlourError, OSError) as error:
                self.window.notices.warn(f"Today's backup failed. {explain(error)}")
            await asyncio.sleep(BACKUP_CHECK_SECONDS)


class Application(QApplication):
    window: MainWindow | None = None

    def event(self, event: QEvent) -> bool:
        if self.window and event.type() == QEvent.Type.Quit:
            self.window.close_wanted.set()  # the loop must outlive the saving
            return True
        if self.window and isinstance(event, QFileOpenEvent):
            self.window.take_files([Path(event.file())])
        return super().event(event)


def take_over(instance: Instance, files: Sequence[str]) -> bool:
    """False once the window that is already open has been raised instead."""
    deadline = time.monotonic() + HANDOVER_SECONDS
    while not instance.claim():  # its holder may be starting, or on its way out
        if connection := instance.connect():
            relay(connection, Raise(tuple(files)), ignore)
            return False
        if time.monotonic() > deadline:
            raise ParlourError(
                "Parlour is already running and does not answer. End it, then try again."
            )
        time.sleep(0.1)
    return True


def open_window(profile: Profile, files: Sequence[str]) -> None:
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise ParlourError(
            "There is no display to open a window on. See `parlour --help` for commands."
        )
    if not take_over(instance := Instance(profile), files):
        return
    sys.setswitchinterval(0.001)  # a thread at work must not keep a keystroke waiting
    app = Application(["parlour", "-style", "fusion"])  # setStyle would take 13 ms longer
    app.setApplicationName("Parlour")
    app.setDesktopFileName("parlour")
    app.setQuitOnLastWindowClosed(False)
    collect_on_gui_thread()

    async def run() -> None:
        session = Session(app, profile, instance)
        window = app.window = session.window

        def report(_: object, error: BaseException, __: TracebackType | None = None) -> None:
            log_bug(error)
            window.notices.warn(explain(error))

        sys.excepthook = report
        loop.set_exception_handler(
            lambda _, about: report(None, about.get("exception") or RuntimeError())
        )
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows
                loop.add_signal_handler(number, window.close_wanted.set)
        try:
            await session.run(files)
        finally:
            app.window = None

    try:
        with qasync.QEventLoop(app) as loop:
            asyncio.set_event_loop(loop)
            loop.set_default_executor(ThreadPoolExecutor())  # qasync's starts ten threads at once
            loop.run_until_complete(run())
    finally:
        instance.release()
