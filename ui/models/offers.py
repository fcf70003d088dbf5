"""Notices that offer a model at the moment when it is first needed."""

from backend.engine.cores import usable_cores
from backend.models.catalogue import Entry, catalogue, speech_offer
from backend.units import size_text
from ui.models.services import ModelServices
from ui.notices import Notices


class Offers:
    def __init__(self, services: ModelServices, notices: Notices) -> None:
        self._services = services
        self._notices = notices

    async def has_speech_model(self) -> bool:
        """Says whether there is a speech model, and offers one if there is not."""
        if await self._services.manager.models("speech"):
            return True
        entry = speech_offer(catalogue("speech"), usable_cores())
        self._offer(
            f"Speech needs a model, which then works offline. {entry.title} suits this computer.",
            entry,
        )
        return False

    async def suggest_embedding_model(self) -> None:
        if not await self._services.manager.models("embedding"):
            self._offer(
                "Long documents are searched by their words. A small extra model finds passages "
                "by meaning too.",
                catalogue("embedding")[0],
            )

    def _offer(self, text: str, entry: Entry) -> None:
        def download() -> None:
            self._services.downloads.start(entry.title, entry.sources)

        self._notices.offer(text, {f"Download ({size_text(entry.facts.size)})": download})
