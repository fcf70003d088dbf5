"""Getting, listing and removing models, for every front."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import structs
from psygnal import Signal

from backend.engine.contract import Load
from backend.engine.facts import Kind
from backend.engine.fit import plans
from backend.engine.registry import built_in_models, engine_for
from backend.engine.tuning import Tuning
from backend.errors import ParlourError
from backend.models.catalogue import catalogue
from backend.models.formats.naming import parse_repository, safe_name
from backend.models.hub.requests import FETCHER, Convert, Pull
from backend.models.library import KIND_NAMES, Library, LocalModel
from backend.models.machine import ThisMachine
from backend.models.requests import FINDER, Discover, FoundModel
from backend.profile import Profile
from backend.settings import SettingsFile
from backend.workers.messages import OnEvent, ignore
from backend.workers.worker import call_once


def pulled_name(wanted: str) -> str:
    return ":".join(filter(None, parse_repository(wanted)))


class ModelManager:
    changed = Signal()
    warned = Signal(str)

    def __init__(self, profile: Profile, settings: SettingsFile, machine: ThisMachine) -> None:
        self.library = Library(profile.models)
        self.machine = machine
        self._profile = profile
        self._settings = settings

    @property
    def folder(self) -> Path:
        """Where new models go. Those already downloaded stay where they are."""
        return Path(self._settings.current.models_folder or self._profile.models)

    async def models(self, kind: Kind | None = None) -> list[LocalModel]:
        found = await asyncio.to_thread(self.library.models, kind)
        for problem in self.library.new_problems():
            self.warned.emit(problem)
        return found

    async def resolve(self, wanted: str | None, kind: Kind) -> LocalModel:
        """Finds a model by name or path, or else the one last picked, or else the newest."""
        picked = getattr(self._settings.current, f"{kind}_model")
        if wanted or picked in built_in_models():
            return await asyncio.to_thread(self.library.resolve, wanted or picked, kind)
        if not (models := await self.models(kind)):
            example = catalogue(kind)[kind == "speech"].sources[-1]
            raise ParlourError(f"You need {KIND_NAMES[kind]} first. Try `parlour pull {example}`.")
        return next((model for model in models if model.name == picked), models[-1])

    async def chat_model(self, own: str | None) -> LocalModel:
        """Finds a chat's own model if it is still there, or else the usual one."""
        with suppress(ParlourError):
            return await self.resolve(own, "chat")
        return await self.resolve(None, "chat")

    def load_request(self, model: LocalModel, context: int | None = None) -> Load:
        settings, own = self._settings.current, model.tuning
        tuning = structs.replace(
            own,
            threads=own.threads or settings.threads,
            device=own.device or self.machine.measured_device(),
        )
        engine = model.engine or engine_for(model.facts)
        if model.kind != "chat":
            return Load(engine, model.path, model.facts, tuning)
        tuning = structs.replace(tuning, context=context or own.context or settings.context)
        snapshots = str(self._profile.snapshots)
        return Load(engine, model.path, model.facts, tuning, snapshots, model.projector)

    def likely_context(self, model: LocalModel, context: int | None = None) -> int:
        """Estimates the context that a model would get, without loading it."""
        tuning = self.load_request(model, context).tuning
        return next(plans(model.facts, tuning, psutil.virtual_memory().available, ())).context

    async def pull(self, wanted: str, on_event: OnEvent = ignore) -> LocalModel:
        name = pulled_name(wanted)
        for model in await self.models():
            if model.name == name and await asyncio.to_thread(Path(model.path).exists):
                return model
        offered = any(name in entry.sources for entry in catalogue())
        request = Pull(*parse_repository(wanted), str(self.folder / safe_name(name)), offered)
        obtained = await call_once(FETCHER, request, on_event)
        return await self._register(Path(obtained.path), name, owned=True)

    async def discard_partial(self, wanted: str) -> None:
        folder = self.folder / safe_name(pulled_name(wanted))

        def discard() -> None:
            shutil.rmtree(folder / "original", ignore_errors=True)
            for partial in folder.glob("*.part"):
                partial.unlink()
            with suppress(OSError):  # it is gone, or holds finished files
                folder.rmdir()

        await asyncio.to_thread(discard)

    async def add(
        self,
        path: Path,
        name: str | None = None,
        quant: str | None = None,
        on_event: OnEvent = ignore,
    ) -> list[LocalModel]:
        """Adds a file, a folder of safetensors, or every model file below a folder."""
        path = await asyncio.to_thread(path.absolute)
        if not await asyncio.to_thread(path.is_dir):
            return [await self._register(path, name, owned=False)]
        if not await asyncio.to_thread(lambda: any(path.glob("*.safetensors"))):
            if not (found := await self.discover(path)):
                raise ParlourError(f"There is no model in {path}. Pick a GGUF file or its folder.")
            return [await self.adopt(each, name if len(found) == 1 else None) for each in found]
        name = name or path.name
        if any(model.name == name for model in await self.models()):
            raise ParlourError(f"There is already a model called {name}. Use --name.")
        request = Convert(str(path), quant, str(self.folder / safe_name(name)))
        obtained = await call_once(FETCHER, request, on_event)
        return [await self._register(Path(obtained.path), name, owned=True)]

    async def discover(self, folder: Path | None = None) -> list[FoundModel]:
        """Finds the models in a folder, or else where other apps keep theirs."""
        return (await call_once(FINDER, Discover(str(folder) if folder else None))).models

    async def adopt(self, found: FoundModel, name: str | None = None) -> LocalModel:
        if found.problem:
            raise ParlourError(found.problem)
        name = name or found.name
        if any(each.name == name and each.path != found.path for each in await self.models()):
            name = f"{name} ({found.app or Path(found.path).parent.name})"
        return await self._register(Path(found.path), name, owned=False)

    async def remove(self, name: str) -> LocalModel:
        model = await asyncio.to_thread(self.library.remove, name)
        self.changed.emit()
        return model

    async def tune(self, model: LocalModel, tuning: Tuning) -> None:
        await asyncio.to_thread(self.library.amend, model.name, tuning=tuning)
        self.changed.emit()

    async def note_speed(self, model: LocalModel, tokens_per_s: float) -> None:
        with suppress(OSError):  # a figure is not worth an error
            await asyncio.to_thread(self.library.amend, model.name, tokens_per_s=tokens_per_s)

    def speed(self, model: LocalModel) -> float | None:
        return model.tokens_per_s or self.machine.forecast(model.facts, model.tuning).tokens_per_s

    async def _register(self, path: Path, name: str | None, *, owned: bool) -> LocalModel:
        model = await asyncio.to_thread(self.library.add, path, name, owned=owned)
        self.changed.emit()
        return model
