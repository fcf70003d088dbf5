"""Models on this computer: Parlour's own, and those of other apps."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs
from PySide6.QtWidgets import QWidget

from backend.engine.tuning import Tuning
from backend.models.library import LocalModel
from backend.models.requests import FoundModel
from backend.settings import options
from backend.units import size_text
from ui.card import Card
from ui.dialogs import confirm, pick_files, show_beside
from ui.form import Form
from ui.models.cards import fit_line
from ui.models.services import ModelServices
from ui.notices import Notices
from ui.parts import column, label, say, scrolling

PURPOSES = {"speech": "Speech to text", "embedding": "Searches documents"}


async def add_paths(services: ModelServices, notices: Notices, paths: Sequence[Path]) -> None:
    for path in paths:
        with notices.progress(f"Adding {path.name}") as show:
            added = await services.manager.add(path, on_event=show)
        notices.tell(
            f"Added {added[0].title}." if len(added) == 1 else f"Added {len(added)} models."
        )


async def add_files(
    services: ModelServices, parent: QWidget, notices: Notices, *, folder: bool = False
) -> None:
    await add_paths(
        services,
        notices,
        await pick_files(
            parent, "Add a model", "Models (*.gguf *.bin);;All files (*)", folder=folder
        ),
    )


def summary(model: LocalModel) -> str:
    facts = model.facts
    purpose = PURPOSES.get(
        model.kind, "Chat" if facts.has_template else "A base model: it continues text"
    )
    sees = "sees pictures" if model.projector else ""
    place = "" if model.owned else "used where it lies"
    return " · ".join(
        filter(None, (purpose, sees, size_text(facts.size + facts.projector_size), place))
    )


def found_card(services: ModelServices, found: FoundModel) -> Card:
    card = Card(
        found.name, f"From {found.app} · {size_text(found.facts.size)} · no second download"
    )
    if found.problem:
        say(card.note, found.problem, "warning")
    else:
        card.add_button("Use", lambda: services.tasks.start(services.manager.adopt(found)))
    return card


def local_card(
    services: ModelServices,
    parent: QWidget,
    model: LocalModel,
    use: Callable[[LocalModel], object],
    *,
    present: bool,
) -> Card:
    async def remove() -> None:
        question = f"Delete {model.title} and free {size_text(model.facts.size)}?"
        if not model.owned or await confirm(parent, question, "Delete"):
            await services.inference.remove(model)

    card = Card(model.title, summary(model))
    if present:
        say(
            card.note,
            *fit_line(services.machine.forecast(model.facts, model.tuning), model.tokens_per_s),
        )
        card.add_button("Chat" if model.kind == "chat" else "Use", lambda: use(model), "primary")
    else:
        say(
            card.note,
            f"Its file is no longer at {model.path}. Add it again where it is now.",
            "bad",
        )
    card.add_button("Details", lambda: show_details(services, parent, model))
    card.add_button("Delete" if model.owned else "Forget", lambda: services.tasks.start(remove()))
    return card


def show_details(services: ModelServices, parent: QWidget, model: LocalModel) -> None:
    facts, tuning = model.facts, model.tuning

    async def tune(name: str, value: Any) -> None:
        nonlocal tuning
        await services.manager.tune(model, tuning := structs.replace(tuning, **{name: value}))

    size = f"{facts.parameters / 1e9:.2f} billion parameters"
    trained = f"trained on {facts.trained_context:,} tokens" if facts.trained_context else ""
    listed = " · ".join(filter(None, (facts.architecture, facts.quant, size, trained)))
    about = label(f"{listed}\n{model.path}", "quiet")
    gpus = {
        gpu.name: f"{gpu.name} ({size_text(gpu.free)} free)" for gpu in services.machine.known.gpus
    }
    shown = [each for each in options(Tuning) if model.kind == "chat" or each.name == "threads"]
    form = Form(shown, tuning, tune, services.tasks.start, {"devices": {"CPU": "CPU"} | gpus})
    show_beside(
        parent,
        model.title,
        scrolling(
            column(about, label("Advanced", "strong"), form, None, gap=16, margins=(0, 0, 12, 0))
        ),
    )
