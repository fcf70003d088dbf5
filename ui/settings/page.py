"""The settings page."""

import asyncio
from contextlib import suppress
from typing import Any

from msgspec import structs
from PySide6.QtCore import QLocale
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from backend.engine.sampling import Sampling
from backend.services import Services
from backend.settings import Settings, options
from backend.store import backups
from ui.dialogs import confirm
from ui.notices import Notices
from ui.page import TabbedPage
from ui.parts import button, column, frame, label, row
from ui.settings.form import Choices, Form
from ui.voice.level import LevelMeter, open_microphone

LANGUAGES = (
    "af ar az be bg bn bs ca cs cy da de el en es et eu fa fi fr gl gu he hi hr hu hy id "
    "is it ja ka kk "
    "kn ko lt lv mi mk ml mr ms ne nl no pa pl pt ro ru sk sl sq sr sv sw ta te th tl "
    "tr uk ur vi zh"
)
TEST_SECONDS = 8


class SettingsPage(TabbedPage):
    def __init__(self, services: Services, notices: Notices) -> None:
        self._services, self._notices = services, notices
        self._start = services.tasks.start
        self._options = list(options(Settings))
        super().__init__(
            "Settings", list(dict.fromkeys(each.section for each in self._options)), services.tasks
        )

    async def build(self, tab: str) -> list[QWidget]:
        settings = self._services.settings
        shown = [each for each in self._options if each.section == tab]
        widgets: list[QWidget] = [
            Form(shown, settings.current, self._change, self._start, await self._choices(tab))
        ]
        if tab == "General":
            about = label(
                f"Parlour keeps a copy of your chats from each of the last {backups.KEPT} "
                "days you used it.",
                "quiet",
            )
            widgets.append(
                frame(
                    column(
                        label("Backups"),
                        about,
                        row(
                            button(
                                "Delete the backups…", lambda: self._start(self._delete_backups())
                            ),
                            None,
                        ),
                        gap=4,
                    )
                )
            )
        if tab == "Voice":
            level = LevelMeter()
            widgets.insert(
                0,
                frame(
                    row(
                        button("Test the microphone", lambda: self._start(self._test(level))),
                        level,
                        None,
                        gap=16,
                    )
                ),
            )
        if tab == "Local API":
            address = label(
                "The address is http://127.0.0.1:PORT/v1, and every request needs the key.", "quiet"
            )
            widgets += [
                address,
                frame(row(button("Copy the key", lambda: self._start(self._copy_key())), None)),
            ]
        if tab == "Advanced":
            widgets += [
                label("Sampling, where a chat does not set its own", "strong"),
                Form(list(options(Sampling)), settings.current.sampling, self._sample, self._start),
            ]
        return widgets

    async def _choices(self, tab: str) -> Choices:
        models = await self._services.manager.models()
        choices = {
            kind: {m.name: m.title for m in models if m.kind == kind}
            for kind in ("speech", "embedding")
        }
        if tab == "Voice":
            names = {
                code: QLocale.languageToString(QLocale(code).language())
                for code in LANGUAGES.split()
            }
            choices["languages"] = dict(sorted(names.items(), key=lambda pair: pair[1]))
            with suppress(ImportError):  # pressing the microphone explains it
                from ui.voice.microphone import microphones

                choices["microphones"] = {name: name for name in microphones()}
        return choices

    async def _change(self, name: str, value: Any) -> None:
        await self._services.settings.update(**{name: value})

    async def _sample(self, name: str, value: Any) -> None:
        await self._change(
            "sampling", structs.replace(self._services.settings.current.sampling, **{name: value})
        )

    async def _test(self, level: LevelMeter) -> None:
        microphone = await open_microphone(self._services.settings.current.microphone)
        microphone.heard.connect(level.add)
        microphone.lost.connect(self._notices.warn)
        self._notices.tell("Say something: the bars should move.")
        try:
            await asyncio.sleep(TEST_SECONDS)
        finally:
            microphone.close()

    async def _copy_key(self) -> None:
        QGuiApplication.clipboard().setText(
            await asyncio.to_thread(self._services.profile.key_for_api)
        )
        self._notices.tell("The key is on the clipboard.")

    async def _delete_backups(self) -> None:
        if await confirm(self, "Delete every backup? Your chats themselves stay.", "Delete"):
            await asyncio.to_thread(backups.delete_backups, self._services.profile.database)
            self._notices.tell("The backups are deleted.")
