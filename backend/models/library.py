"""The models that Parlour knows by name. Every method touches the disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock

from backend.engine.facts import Facts, Kind
from backend.engine.registry import built_in_models, engine_for, engine_named
from backend.engine.tuning import Tuning
from backend.errors import ParlourError
from backend.models.formats.naming import model_stem, split_parts
from backend.profile import read_json, write_json
from backend.salvage import salvage, with_changes

CARRIED = Path(__file__).parents[2] / "carried-models"
KIND_NAMES = {"chat": "a chat model", "embedding": "an embedding model", "speech": "a speech model"}


class LocalModel(msgspec.Struct, frozen=True):
    name: str
    path: str
    facts: Facts
    owned: bool = False  # Parlour wrote the file, so Parlour may delete it
    projector: str | None = None
    tuning: Tuning = Tuning()
    tokens_per_s: float | None = None  # in its last long reply
    engine: str = ""  # its name in the registry; if empty, whichever suits its facts

    @property
    def kind(self) -> Kind:
        return self.facts.kind

    def require_kind(self, kind: Kind) -> "LocalModel":
        if self.kind != kind:
            raise ParlourError(
                f"{self.title} is {KIND_NAMES[self.kind]}. Pick {KIND_NAMES[kind]} for this."
            )
        return self

    @property
    def title(self) -> str:
        return self.name.rpartition("/")[2].replace("-GGUF", "").replace(":", " · ")


def read_model(path: Path, name: str | None = None, *, owned: bool = False) -> LocalModel:
    # These bring numpy, which start-up does without.
    from backend.models.formats.inspection import inspect_model
    from backend.models.formats.projectors import projector_beside

    facts = inspect_model(path)
    # Links stay as they are: the parts of a split model are found by their names.
    first = Path(os.path.abspath(path)).with_name(split_parts(path.name)[0])  # noqa: PTH100
    if projector := projector_beside(first, facts.width) if facts.kind == "chat" else None:
        facts = msgspec.structs.replace(facts, projector_size=projector.stat().st_size)
    return LocalModel(
        name or model_stem(path.name),
        str(first),
        facts,
        owned,
        str(projector) if projector else None,
        engine=engine_for(facts),
    )


class Library:
    def __init__(self, folder: Path) -> None:
        self._index = folder / "library.json"
        self._told: set[str] = set()
        self._problems: list[str] = []

    def new_problems(self) -> list[str]:
        """Takes what has been found wrong with the list. Each problem is given once."""
        found, self._problems = self._problems, []
        fresh = [problem for problem in dict.fromkeys(found) if problem not in self._told]
        self._told.update(fresh)
        return fresh

    def models(self, kind: Kind | None = None) -> list[LocalModel]:
        return [
            model for model in (*self._carried(), *self._listed()) if kind in (None, model.kind)
        ]

    def _carried(self) -> list[LocalModel]:
        """Lists an offline edition's models. Their paths are relative, as it may be moved."""
        carried = Library(CARRIED)._listed()
        return [
            msgspec.structs.replace(m, path=str(CARRIED / m.path), owned=False) for m in carried
        ]

    def _listed(self) -> list[LocalModel]:
        return [model for _, model in self._entries() if model]

    def _entries(self) -> list[tuple[Any, LocalModel | None]]:
        """Reads each stored entry, with the model that it describes if it is understood."""
        stored, problem = read_json(self._index, list[Any]())
        if problem:
            self._problems.append(f"{problem} The model files are untouched: add them again.")
        entries = []
        for number, entry in enumerate(stored, 1):
            name = entry.get("name", number) if isinstance(entry, dict) else number
            try:
                model, rejected = salvage(entry, LocalModel, ("name", "path", "facts"))
            except (msgspec.ValidationError, TypeError):
                model, rejected = None, ["all of it"]
            if rejected:
                self._problems.append(
                    f"In the list of models, entry {name} is not understood, so this is ignored: "
                    f"{', '.join(rejected)}. It is still in {self._index}."
                )
            entries.append((entry, model))
        return entries

    def resolve(self, wanted: str, kind: Kind) -> LocalModel:
        """Takes a model's name or a file's path."""
        if wanted in built_in_models():
            kinds = engine_named(wanted).kinds
            facts = Facts(kind if kind in kinds else kinds[0], wanted, 0, has_template=True)
            return LocalModel(wanted, wanted, facts, engine=wanted).require_kind(kind)
        model = next((each for each in self.models() if each.name == wanted), None)
        if model is None:
            if not Path(wanted).is_file():
                raise ParlourError(f"There is no model called {wanted}. See `parlour models`.")
            model = read_model(Path(wanted))
            model = msgspec.structs.replace(model, name=model.path)
        return model.require_kind(kind)

    def add(self, path: Path, name: str | None = None, *, owned: bool = False) -> LocalModel:
        model = read_model(path, name, owned=owned)
        if model.name in built_in_models() or not model.name.strip():
            raise ParlourError(f"A model cannot be called “{model.name}”. Give it another name.")
        with self._editing() as models:
            namesake = next((each for each in models if each.name == model.name), None)
            if namesake and namesake.path != model.path and Path(namesake.path).exists():
                raise ParlourError(f"There is already a model called {model.name}. Use --name.")
            if namesake:
                model = msgspec.structs.replace(model, tuning=namesake.tuning)
            if any(each.owned and each.path == model.path for each in models):
                model = msgspec.structs.replace(model, owned=True)
            models[:] = [*(each for each in models if each is not namesake), model]
        return model

    def remove(self, name: str) -> LocalModel:
        with self._editing() as models:
            model = next((each for each in models if each.name == name), None)
            if any(each.name == name for each in self._carried()):
                raise ParlourError(f"{name} is part of this edition of Parlour, and goes with it.")
            if model is None:
                raise ParlourError(f"There is no model called {name}. See `parlour models`.")
            models.remove(model)
            path = Path(model.path)
            if model.owned and all(each.path != model.path for each in models):
                for part in (*split_parts(path.name), Path(model.projector or path).name):
                    path.with_name(part).unlink(missing_ok=True)
                with suppress(OSError):  # other files are in it
                    path.parent.rmdir()
        return model

    def amend(self, name: str, **changes: object) -> None:
        with self._editing() as models:
            models[:] = [
                msgspec.structs.replace(m, **changes) if m.name == name else m for m in models
            ]

    @contextmanager
    def _editing(self) -> Iterator[list[LocalModel]]:
        self._index.parent.mkdir(exist_ok=True)
        with FileLock(self._index.with_suffix(".lock")):
            entries = self._entries()
            known = {model.name: (entry, model) for entry, model in entries if model}
            models = [model for _, model in entries if model]
            yield models
            stored = [entry for entry, model in entries if model is None]
            for model in models:
                entry, before = known.get(model.name, (None, None))
                stored.append(with_changes(entry, *msgspec.to_builtins((before, model))))
            write_json(self._index, stored)
