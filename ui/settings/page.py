"""The settings page."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import structs
from PySide6.QtCore import QLocale
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from backend.engine.sampling import Sampling
from backend.models.manager import ModelManager
from backend.settings import Settings, SettingsFile, options
from backend.tasks import Tasks
from ui.backups import BackupActions
from ui.form import Choices, Form
from ui.notices import Notices
from ui.page import TabbedPage
from ui.parts import button, frame, label, row
from ui.voice.level import LevelMeter, open_microphone

LANGUAGES = (
    "af ar az be bg bn bs ca cs cy da de el en es et eu fa fi fr gl gu he hi hr hu hy id "
    "is it ja ka kk "
    "kn ko lt lv mi mk ml mr ms ne nl no pa pl pt ro ru sk sl sq sr sv sw ta te th tl "
    "tr uk ur vi zh"
)
TEST_SECONDS = 8
TABS = {
    "general": "General",
    "voice": "Voice",
    "tools": "Tools",
    "api": "Local API",
    "backups": "Backups",
    "advanced": "Advanced",
}


class SettingsPage(TabbedPage):
    def __init__(
        self,
        settings: SettingsFile,
        manager: ModelManager,
        backups: BackupActions,
        api_key: Callable[[], str],
        tasks: Tasks,
        notices: Notices,
    ) -> None:
        self._settings, self._manager, self._backups = settings, manager, backups
        self._api_key, self._notices, self._start = api_key, notices, tasks.start
        self._options = list(options(Settings))
        super().__init__("Settings", TABS, tasks)

    async def build(self, tab: str) -> list[QWidget]:
        if tab == "backups":
            return await self._backups.listing(self.rebuild)
        settings = self._settings
        shown = [each for each in self._options if each.section == tab]
        widgets: list[QWidget] = [
            Form(shown, settings.current, self._change, self._start, await self._choices(tab))
        ]
        if tab == "voice":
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
        if tab == "api":
            address = label(
                "The address is http://127.0.0.1:PORT/v1, and every request needs the key.", "quiet"
            )
            widgets += [
                address,
                frame(row(button("Copy the key", lambda: self._start(self._copy_key())), None)),
            ]
        if tab == "advanced":
            widgets += [
                label("Sampling, where a chat does not set its own", "strong"),
                Form(list(options(Sampling)), settings.current.sampling, self._sample, self._start),
            ]
        return widgets

    async def _choices(self, tab: str) -> Choices:
        models = await self._manager.models()
        choices = {
            kind: {m.name: m.title for m in models if m.kind == kind}
            for kind in ("speech", "embedding")
        }
        if tab == "voice":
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
        await self._settings.update(**{name: value})

    async def _sample(self, name: str, value: Any) -> None:
        await self._change(
            "sampling", structs.replace(self._settings.current.sampling, **{name: value})
        )

    async def _test(self, level: LevelMeter) -> None:
        microphone = await open_microphone(self._settings.current.microphone)
        microphone.heard.connect(lambda _, loudness: level.add(loudness))
        microphone.lost.connect(self._notices.warn)
        self._notices.tell("Say something: the bars should move.")
        try:
            await asyncio.sleep(TEST_SECONDS)
        finally:
            microphone.close()

    async def _copy_key(self) -> None:
        QGuiApplication.clipboard().setText(await asyncio.to_thread(self._api_key))
        self._notices.tell("The key is on the clipboard.")
