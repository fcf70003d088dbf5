"""Getting, listing and removing models, for the window and the command line alike."""

import asyncio
from contextlib import suppress
from pathlib import Path

from psygnal import Signal

from backend.engine.contract import Convert, Kind, Load, Pull
from backend.engine.worker import OnEvent, call_once, ignore
from backend.errors import ParlourError
from backend.models.library import KIND_NAMES, Library, LocalModel
from backend.models.naming import parse_repository, safe_name
from backend.profile import Profile
from backend.settings import SettingsFile

FETCHER = "backend.models.fetcher:Fetcher"
FIRST_MODELS = {
    "chat": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "speech": "openai/whisper-base",
    "embedding": "sentence-transformers/all-MiniLM-L6-v2",
}


class Shelf:
    changed = Signal()

    def __init__(self, profile: Profile, settings: SettingsFile) -> None:
        self.library = Library(profile.models)
        self._profile = profile
        self._settings = settings

    async def models(self, kind: Kind | None = None) -> list[LocalModel]:
        return await asyncio.to_thread(self.library.models, kind)

    async def resolve(self, wanted: str | None, kind: Kind) -> LocalModel:
        """With no name: the model that was last picked, or else the newest."""
        if wanted:
            return await asyncio.to_thread(self.library.resolve, wanted, kind)
        if not (models := await self.models(kind)):
            raise ParlourError(
                f"You need {KIND_NAMES[kind]} first. Try `parlour pull {FIRST_MODELS[kind]}`."
            )
        picked = getattr(self._settings.current, f"{kind}_model", None)
        return next((model for model in models if model.name == picked), models[-1])

    async def chat_model(self, own: str | None) -> LocalModel:
        """A chat's own model if it is still there, or else the usual one."""
        with suppress(ParlourError):
            return await self.resolve(own, "chat")
        return await self.resolve(None, "chat")

    def load_request(self, model: LocalModel, context: int | None = None) -> Load:
        settings = self._settings.current
        if model.kind != "chat":
            return Load(model.path, model.kind, threads=settings.threads)
        return Load(
            model.path,
            model.kind,
            context or settings.context,
            settings.threads,
            model.facts.cache_per_token,
            str(self._profile.snapshots),
        )

    async def pull(self, wanted: str, on_event: OnEvent = ignore) -> LocalModel:
        repo, quant = parse_repository(wanted)
        name = f"{repo}:{quant}" if quant else repo
        for model in await self.models():
            if model.name == name and await asyncio.to_thread(Path(model.path).exists):
                return model
        obtained = await call_once(FETCHER, Pull(repo, quant, self._folder_for(name)), on_event)
        return await self._register(Path(obtained.path), name, owned=True)

    async def add(
        self,
        path: Path,
        name: str | None = None,
        quant: str | None = None,
        on_event: OnEvent = ignore,
    ) -> LocalModel:
        path = await asyncio.to_thread(path.absolute)
        if not await asyncio.to_thread(path.is_dir):
            return await self._register(path, name, owned=False)
        name = name or path.name
        if any(model.name == name for model in await self.models()):
            raise ParlourError(f"There is already a model called {name}. Use --name.")
        obtained = await call_once(
            FETCHER, Convert(str(path), quant, self._folder_for(name)), on_event
        )
        return await self._register(Path(obtained.path), name, owned=True)

    async def remove(self, name: str) -> LocalModel:
        model = await asyncio.to_thread(self.library.remove, name)
        self.changed.emit()
        return model

    def _folder_for(self, name: str) -> str:
        return str(self._profile.models / safe_name(name))

    async def _register(self, path: Path, name: str | None, *, owned: bool) -> LocalModel:
        model = await asyncio.to_thread(self.library.add, path, name, owned=owned)
        self.changed.emit()
        return model
