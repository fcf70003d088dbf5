"""A model as a card: what it is, whether it fits, and the next thing to do with it."""

from collections.abc import Callable, Sequence

from shiboken6 import isValid

from backend.engine.facts import Facts
from backend.engine.fit import Forecast
from backend.models.catalogue import Entry
from backend.models.downloads import Download
from backend.models.library import LocalModel
from backend.units import size_text
from ui.card import Card
from ui.models.services import ModelServices
from ui.parts import clear, label, meter, row, say

WORDS_PER_TOKEN = 0.75
VERDICTS = {
    "easy": ("Fits easily", "good"),
    "fits": ("Fits", "good"),
    "tight": ("Tight: close other apps first", "warning"),
    "too big": ("Too big for this computer", "bad"),
}


def fit_line(forecast: Forecast, measured: float | None = None) -> tuple[str, str]:
    text, look = VERDICTS[forecast.verdict]
    text += f" · needs {size_text(forecast.needed)} of memory"
    if (speed := measured or forecast.tokens_per_s) and forecast.verdict != "too big":
        words = max(1, speed * WORDS_PER_TOKEN)
        text += f" · {'wrote' if measured else 'about'} {words:.0f} words a second here"
    return text, look


def progress_line(download: Download) -> str:
    if download.paused:
        return "Paused"
    if (progress := download.progress) is None:
        return "Waiting"
    if not progress.in_bytes:
        return f"{progress.stage}…"
    text = f"{size_text(progress.done)} of {size_text(progress.total)}"
    if speed := download.bytes_per_s:
        left = (progress.total - progress.done) / speed
        wait = f"{left / 60:.0f} min" if left > 90 else f"{left:.0f} s"
        text += f" · {speed / 1e6:.1f} MB/s · {wait} left"
    return text


class OfferCard(Card):
    """A model that can be downloaded. It follows its download."""

    def __init__(
        self,
        services: ModelServices,
        title: str,
        about: str,
        sources: tuple[str, ...],
        facts: Facts | None,
        have: Sequence[LocalModel],
        use: Callable[[LocalModel], object],
        *,
        primary: bool = False,
    ) -> None:
        super().__init__(title, about)
        self._services = services
        self._sources = sources
        self._facts = facts
        self._use = use
        self._primary = primary
        self._model = next((model for model in have if model.name in sources), None)
        self._state: object = None
        self._meter = meter("Download progress", 200)
        self._progress = label(look="quiet", wrap=False)
        self.words.addLayout(row(self._meter, self._progress, None))
        downloads = services.downloads
        for signal in (downloads.changed, downloads.progressed, services.machine.changed):
            signal.connect(self._refresh)
        self._refresh()

    @classmethod
    def of(
        cls,
        services: ModelServices,
        entry: Entry,
        have: Sequence[LocalModel],
        use: Callable[[LocalModel], object],
        *,
        primary: bool = False,
    ) -> "OfferCard":
        about = f"{entry.purpose} · {size_text(entry.facts.size)} · {entry.licence}"
        return cls(
            services, entry.title, about, entry.sources, entry.facts, have, use, primary=primary
        )

    def _refresh(self) -> None:
        if not isValid(self):
            return
        downloads, model = self._services.downloads, self._model
        download, start = downloads.find(self._sources), self._services.tasks.start
        state = (download and (download.paused, download.problem), self._services.machine.known)
        self._meter.setVisible(bool(download and not download.problem))
        say(self._progress, progress_line(download) if download and not download.problem else "")
        if download and download.progress:
            self._meter.setValue(int(1000 * download.progress.done / download.progress.total))
        if state == self._state:
            return
        self._state = state
        facts = model.facts if model else self._facts
        if download and download.problem:
            say(self.note, download.problem, "bad")
        elif facts:
            say(
                self.note,
                *fit_line(
                    self._services.machine.forecast(facts), model.tokens_per_s if model else None
                ),
            )
        clear(self.controls)
        if model:
            self.add_button(
                "Chat" if model.kind == "chat" else "Use", lambda: self._use(model), "primary"
            )
        elif download and not download.paused:
            self.add_button("Pause", lambda: start(downloads.pause(download)))
        else:
            verb = "Download"
            if download:
                verb = "Try again" if download.problem else "Resume"
            self.add_button(
                verb, lambda: downloads.start(self.title, self._sources), "primary" * self._primary
            )
        if download:
            self.add_button("Cancel", lambda: start(downloads.cancel(download)))
