"""The first run: up to three models that suit this computer."""

from PySide6.QtWidgets import QPushButton, QScrollArea
from shiboken6 import isValid

from backend.models.catalogue import catalogue, first_offers
from ui.models.cards import OfferCard
from ui.models.local import add_files, found_card
from ui.models.services import ModelServices
from ui.notices import Notices
from ui.parts import button, clear, column, frame, label, reading_column, row, scrolling

INTRODUCTION = (
    "Pick a model to talk to. It is downloaded once; from then on everything stays on "
    "this computer."
)


class Welcome(QScrollArea):
    def __init__(self, services: ModelServices, notices: Notices) -> None:
        super().__init__()
        self._services = services
        self._offers = column(label("Seeing what suits this computer…", "quiet"))
        self._found = column()
        own = button(
            "I have a model file…",
            lambda: services.tasks.start(add_files(services, self, notices)),
            "link",
        )
        words = (label("Welcome to Parlour", "title"), label(INTRODUCTION))
        scrolling(
            reading_column(
                frame(column(None, *words, self._offers, self._found, row(own, None), None, gap=16))
            ),
            self,
        )
        services.tasks.start(self._offer())

    async def _offer(self) -> None:
        services = self._services
        try:
            await services.machine.survey()
        finally:
            if isValid(self):
                clear(self._offers)
                for index, entry in enumerate(
                    first_offers(catalogue("chat"), services.machine.forecast)
                ):
                    self._offers.addWidget(
                        card := OfferCard.of(services, entry, (), lambda _: None, primary=not index)
                    )
                    if not index and (first := card.findChild(QPushButton)):
                        first.setFocus()
        found = [
            each
            for each in await services.manager.discover()
            if each.facts.kind == "chat" and not each.problem
        ]
        for each in found[:3] if isValid(self) else ():
            self._found.addWidget(found_card(services, each))
