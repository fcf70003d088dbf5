"""The model manager."""

import asyncio
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import psutil
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from backend.engine.cores import usable_cores
from backend.models.catalogue import catalogue, first_offers
from backend.models.library import LocalModel
from backend.models.requests import FoundModel
from backend.units import size_text
from ui.card import Card
from ui.models.cards import OfferCard
from ui.models.local import add_files, found_card, local_card
from ui.models.search import HubSearch
from ui.models.services import ModelServices
from ui.notices import Notices
from ui.page import TabbedPage
from ui.parts import Elided, add_action, button, label, passing_menu, pop_below

RECOMMENDED, LOCAL, SPEECH, SEARCH = "recommended", "local", "speech", "search"
TABS = {
    RECOMMENDED: "Recommended",
    LOCAL: "On this computer",
    SPEECH: "Speech and documents",
    SEARCH: "Search Hugging Face",
}
AT_ONCE = 20


def free_space(folder: Path) -> int:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


class ModelsPage(TabbedPage):
    def __init__(
        self, services: ModelServices, notices: Notices, use: Callable[[LocalModel], object]
    ) -> None:
        self._services, self._notices, self._use = services, notices, use
        self._found: list[FoundModel] = []
        self._most = AT_ONCE
        self._machine = Elided(look="quiet")
        self._add = button("Add…", self._offer_adding)
        super().__init__("Models", TABS, services.tasks, self._machine, self._add)
        services.manager.changed.connect(self._models_changed)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not event.spontaneous():
            self._services.tasks.start(self._look_around())

    async def build(self, tab: str) -> list[QWidget]:
        services = self._services
        if tab == SEARCH:
            return [HubSearch(services, self._use)]
        have = await services.manager.models()
        paths = {model.path for model in have}
        found = [each for each in self._found if each.path not in paths]
        if tab == LOCAL:
            return await self._local(have, found)
        entries = (
            catalogue("chat")
            if tab == RECOMMENDED
            else [*catalogue("speech"), *catalogue("embedding")]
        )
        if tab == RECOMMENDED:
            best = first_offers(entries, services.machine.forecast)
            entries = [*best, *(entry for entry in entries if entry not in best)]
        cards: list[QWidget] = [OfferCard.of(services, entry, have, self._use) for entry in entries]
        if found and tab == RECOMMENDED:
            apps = " and ".join(dict.fromkeys(each.app for each in found))
            card = Card(
                f"Found {len(found)} in {apps}",
                "They can be used where they are, with no second download",
            )
            card.add_button("Show", lambda: self.tabs.setCurrentIndex(1))
            cards.insert(0, card)
        return cards

    async def _local(
        self, have: Sequence[LocalModel], found: Sequence[FoundModel]
    ) -> list[QWidget]:
        services = self._services
        present = await asyncio.to_thread(
            lambda: {model.path for model in have if Path(model.path).exists()}
        )
        makers: list[Callable[[], QWidget]] = [
            *(
                partial(OfferCard, services, d.title, d.sources[0], d.sources, None, (), self._use)
                for d in services.downloads.queue
            ),
            *(
                partial(local_card, services, self, m, self._use, present=m.path in present)
                for m in reversed(have)
            ),
            *(partial(found_card, services, each) for each in found),
        ]
        used = sum(model.facts.size + model.facts.projector_size for model in have if model.owned)
        head = (
            f"Parlour's own models take {size_text(used)}, in {services.manager.folder}."
            if makers
            else "There are no models here yet. Download one, or drop a GGUF file on this window."
        )
        widgets = [label(head, "quiet"), *(make() for make in makers[: self._most])]
        if len(makers) > self._most:
            widgets.append(button(f"Show more ({len(makers) - self._most})", self._show_more))
        return widgets

    def _show_more(self) -> None:
        self._most *= 3
        self.rebuild()

    def _models_changed(self) -> None:
        if self.tab != SEARCH:
            self.rebuild()

    def _offer_adding(self) -> None:
        services, menu = self._services, passing_menu(self)
        add_action(
            menu, "A file…", lambda: services.tasks.start(add_files(services, self, self._notices))
        )
        add_action(
            menu,
            "A folder…",
            lambda: services.tasks.start(add_files(services, self, self._notices, folder=True)),
        )
        pop_below(menu, self._add)

    async def _look_around(self) -> None:
        services = self._services
        free = await asyncio.to_thread(free_space, services.manager.folder)
        facts = [
            f"{psutil.virtual_memory().total / 2**30:.0f} GB memory",
            f"{usable_cores()} cores",
            f"{size_text(free)} free",
        ]
        self._machine.setText(" · ".join(facts))
        before = (self._found, services.machine.known.speeds)
        self._found = await services.manager.discover()
        if self._found != before[0]:
            self._models_changed()
        await services.machine.survey()
        self._machine.setText(
            " · ".join((*(gpu.name for gpu in services.machine.known.gpus), *facts))
        )
        if services.machine.known.speeds != before[1]:
            self._models_changed()
