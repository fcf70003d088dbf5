"""The models that Parlour knows by name. Every method touches the disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from backend.engine.contract import Kind
from backend.engine.host import REPEATER
from backend.errors import ParlourError
from backend.models.facts import Facts
from backend.models.naming import model_stem, split_parts
from backend.profile import replacing

KIND_NAMES = {"chat": "a chat model", "embedding": "an embedding model", "speech": "a speech model"}


class LocalModel(msgspec.Struct, frozen=True):
    name: str
    path: str
    facts: Facts
    owned: bool = False  # Parlour wrote the file, so Parlour may delete it

    @property
    def kind(self) -> Kind:
        return self.facts.kind

    @property
    def title(self) -> str:
        return self.name.rpartition("/")[2].replace("-GGUF", "").replace(":", " · ")


def read_model(path: Path, name: str | None = None, *, owned: bool = False) -> LocalModel:
    from backend.models.inspection import inspect_model  # brings numpy, which start-up avoids

    facts = inspect_model(path)
    # Links stay as they are: the parts of a split model are found by their names.
    first = Path(os.path.abspath(path)).with_name(split_parts(path.name)[0])  # noqa: PTH100
    return LocalModel(name or model_stem(path.name), str(first), facts, owned)


class Library:
    def __init__(self, folder: Path) -> None:
        self._index = folder / "library.json"

    def models(self, kind: Kind | None = None) -> list[LocalModel]:
        try:
            models = msgspec.json.decode(self._index.read_bytes(), type=list[LocalModel])
        except FileNotFoundError:
            return []
        except msgspec.DecodeError:
            self._index.replace(aside := self._index.with_suffix(".damaged"))
            raise ParlourError(
                f"The list of models was damaged, and is now at {aside}. The model files are "
                "untouched: add them again."
            ) from None
        return [model for model in models if kind in (None, model.kind)]

    def resolve(self, wanted: str, kind: Kind) -> LocalModel:
        """Takes a model's name or a file's path."""
        if wanted == REPEATER:
            return LocalModel(REPEATER, REPEATER, Facts(kind, REPEATER, 0, has_template=True))
        model = next((each for each in self.models() if each.name == wanted), None)
        if model is None:
            if not Path(wanted).is_file():
                raise ParlourError(f"There is no model called {wanted}. See `parlour models`.")
            model = read_model(Path(wanted))
            model = msgspec.structs.replace(model, name=model.path)
        if model.kind != kind:
            raise ParlourError(
                f"{model.title} is {KIND_NAMES[model.kind]}. Pick {KIND_NAMES[kind]} for this."
            )
        return model

    def add(self, path: Path, name: str | None = None, *, owned: bool = False) -> LocalModel:
        model = read_model(path, name, owned=owned)
        if model.name == REPEATER or not model.name.strip():
            raise ParlourError(f"A model cannot be called “{model.name}”. Give it another name.")
        with self._editing() as models:
            namesake = next((each for each in models if each.name == model.name), None)
            if namesake and namesake.path != model.path and Path(namesake.path).exists():
                raise ParlourError(f"There is already a model called {model.name}. Use --name.")
            if any(each.owned and each.path == model.path for each in models):
                model = msgspec.structs.replace(model, owned=True)
            models[:] = [*(each for each in models if each is not namesake), model]
        return model

    def remove(self, name: str) -> LocalModel:
        with self._editing() as models:
            model = next((each for each in models if each.name == name), None)
            if model is None:
                raise ParlourError(f"There is no model called {name}. See `parlour models`.")
            models.remove(model)
            path = Path(model.path)
            if model.owned and all(each.path != model.path for each in models):
                for part in split_parts(path.name):
                    path.with_name(part).unlink(missing_ok=True)
                with suppress(OSError):  # other files are in it
                    path.parent.rmdir()
        return model

    @contextmanager
    def _editing(self) -> Iterator[list[LocalModel]]:
        self._index.parent.mkdir(exist_ok=True)
        with FileLock(self._index.with_suffix(".lock")):
            yield (models := self.models())
            with replacing(self._index) as file:
                file.write(msgspec.json.format(msgspec.json.encode(models)))
