"""Searching Hugging Face. Nothing is sent until the user asks."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from PySide6.QtWidgets import QFrame, QLineEdit, QWidget
from shiboken6 import isValid

from backend.errors import ParlourError
from backend.models.formats.naming import REPOSITORY, parse_repository
from backend.models.hub.requests import BROWSER, Describe, KeepToken, SearchHub
from backend.models.library import LocalModel
from backend.units import size_text
from backend.workers.worker import call_once
from ui.card import Card
from ui.dialogs import ask_text
from ui.markdown.body import MarkdownBody
from ui.markdown.slow_work import SlowWork
from ui.models.cards import OfferCard
from ui.models.services import ModelServices
from ui.parts import button, clear, column, label, row, say


class HubSearch(QFrame):
    def __init__(self, services: ModelServices, use: Callable[[LocalModel], object]) -> None:
        super().__init__()
        self._services, self._use = services, use
        self._asking: asyncio.Task[None] | None = None
        self._slow = SlowWork(self)
        self._field = QLineEdit(placeholderText="A name, owner/repository, or a link")
        self._field.setAccessibleName("Search Hugging Face")
        self._field.returnPressed.connect(self._search)
        self.status, self._results = label(look="quiet"), column()
        token = button("Token…", lambda: services.tasks.start(self._keep_token()))
        self.setLayout(
            column(
                row(self._field, button("Search", self._search, "primary"), token),
                self.status,
                self._results,
                gap=12,
            )
        )
        self.setFocusProxy(self._field)

    def _search(self) -> None:
        if text := self._field.text().strip():
            self._ask(
                partial(self._describe, *parse_repository(text))
                if REPOSITORY.fullmatch(text)
                else partial(self._find, text)
            )

    def _ask(self, fetch: Callable[[], Awaitable[list[QWidget]]]) -> None:
        async def show() -> None:
            clear(self._results)
            say(self.status, "Asking Hugging Face…", "quiet")
            try:
                widgets, problem = await fetch(), ""
            except ParlourError as error:
                widgets, problem = [], str(error)
            if isValid(self):
                say(
                    self.status,
                    problem or ("" if widgets else "Nothing was found. Try fewer words."),
                    "bad" if problem else "quiet",
                )
                for widget in widgets:
                    self._results.addWidget(widget)

        if self._asking:
            self._asking.cancel()
        self._asking = self._services.tasks.start(show())

    async def _find(self, text: str) -> list[QWidget]:
        cards: list[QWidget] = []
        for each in (await call_once(BROWSER, SearchHub(text))).found:
            cards.append(
                card := Card(
                    each.repo, f"{each.downloads:,} downloads{' · needs a token' * each.gated}"
                )
            )
            card.add_button("Show", partial(self._ask, partial(self._describe, each.repo, None)))
        return cards

    async def _describe(self, repo: str, quant: str | None) -> list[QWidget]:
        found, have = (
            await call_once(BROWSER, Describe(repo)),
            await self._services.manager.models(),
        )
        if not isValid(self):
            return []
        widgets: list[QWidget] = [
            label(repo, "strong"),
            *([label(found.problem, "bad")] if found.problem else ()),
        ]
        wanted = next(
            (v for v in found.variants if v.label.lower() == (quant or "?").lower()), None
        )
        for variant in sorted(
            found.variants, key=lambda each: (each is not wanted, not each.recommended)
        ):
            source = f"{repo}:{variant.label}" if variant.label else repo
            kind = "Recommended" if variant.recommended else ""
            if not variant.label:
                kind = "Converted on this computer"
            about = " · ".join(filter(None, (size_text(variant.download_size), kind)))
            title = f"{repo.partition('/')[2]} {variant.label}".strip()
            widgets.append(
                OfferCard(
                    self._services,
                    title,
                    about,
                    (source,),
                    variant.facts,
                    have,
                    self._use,
                    primary=variant.recommended,
                )
            )
        widgets.append(card := MarkdownBody(self._slow))
        card.show_text(found.card, complete=True)
        return widgets

    async def _keep_token(self) -> None:
        question = "A Hugging Face token, for gated models. Leave it empty to forget yours."
        if (token := await ask_text(self, question, secret=True)) is not None:
            await call_once(BROWSER, KeepToken(token))
            say(
                self.status,
                "The token is in your system's keyring." if token else "The token is forgotten.",
                "quiet",
            )
