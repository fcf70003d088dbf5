"""Starts the window, and keeps what runs beside it: the command socket, the API and backups."""

import asyncio
import logging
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

from app.commands import Dictate, Raise, Refresh, perform
from app.instance import Instance, relay
from backend.errors import ParlourError, explain
from backend.profile import Profile
from backend.services import Services
from backend.tasks import log_bug
from backend.workers.messages import OnEvent, Request, ignore
from ui.dialogs import confirm
from ui.garbage import collect_on_gui_thread
from ui.theme import Theme
from ui.window import MainWindow

log = logging.getLogger(__name__)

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
        log.info("The window is open")
        try:
            self._instance.serve(self._handle, services.tasks)
            services.tasks.start(window.start())
            services.tasks.start(self._look_after_store())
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
        window, loss = self.window, ""
        await window.close_wanted.wait()
        try:
            await window.save()
        except (ParlourError, OSError) as error:
            if window.chat.unsaved:
                loss = f"What you typed could not be saved. {explain(error)}"
        if window.pane.composer.voice.input.failed:
            loss = "Something that you dictated has not become text, and quitting drops it."
        if not loss:
            return True
        window.close_wanted.clear()
        asking = asyncio.create_task(confirm(window, loss, "Quit anyway"))
        insisting = asyncio.create_task(window.close_wanted.wait())  # a second Quit, or a signal
        await asyncio.wait([asking, insisting], return_when="FIRST_COMPLETED")
        insisting.cancel()
        asking.cancel()
        return window.close_wanted.is_set() or asking.result()

    async def _handle(self, command: Request[Any], on_event: OnEvent) -> Struct:
        window = self.window
        if isinstance(command, Raise | Dictate):
            if window.isMinimized():
                window.showNormal()
            window.raise_()
            window.activateWindow()
        if isinstance(command, Raise):
            window.take_files([Path(file) for file in command.files])
        if isinstance(command, Dictate):
            window.show_page("chat")
            window.pane.composer.voice.toggle()
        if isinstance(command, Refresh):
            self.services.tasks.start(window.chat.reload())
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

    async def _look_after_store(self) -> None:
        services, wait = self.services, FIRST_BACKUP_SECONDS
        while True:
            try:
                await services.bin.tidy()
            except (ParlourError, OSError) as error:
                log.warning("The bin could not be tidied: %s", explain(error))
            await asyncio.sleep(wait)
            wait = BACKUP_CHECK_SECONDS
            try:
                await services.backups.make_if_due()
            except (ParlourError, OSError) as error:
                self.window.notices.warn(f"Today's backup failed. {explain(error)}")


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
    """Claims the profile. Returns False once it has raised a window that is open instead."""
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
