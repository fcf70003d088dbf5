"""Finds the models that other apps keep. Their files are only ever read."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs
import yaml
from msgspec import Struct

from backend.errors import ParlourError
from backend.models.formats.inspection import glance_at_model
from backend.models.formats.naming import is_projector, model_stem, split_parts
from backend.models.requests import Discover, Discovered, FoundModel
from backend.workers.jobs import Handler, Job

MODEL_LAYER = "application/vnd.ollama.image.model"
# Ollama rewrites its own files of these families in memory as it loads them.
OLLAMA_ONLY = {
    *("gptoss", "gemma3", "gemma3n", "gemma4", "embeddinggemma", "lfm2", "olmo3", "mistral3"),
    *("qwen35", "qwen35moe", "qwen3next", "qwen25vl", "qwen3vl", "qwen3vlmoe", "mllama"),
}
ONLY_OLLAMA_LOADS = "Ollama stores this in a form that llama.cpp cannot load. Download its GGUF."
UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError)


class Candidate(NamedTuple):
    app: str
    name: str
    path: Path
    from_ollamas_library: bool = False


def files_in(app: str, folder: Path) -> Iterator[Candidate]:
    for parent, _, names in os.walk(folder):
        for name in names:
            wanted = name.lower().endswith(".gguf") or (
                name.startswith("ggml-") and name.endswith(".bin")
            )
            helper = is_projector(name) or name.startswith("incomplete-")
            if wanted and not helper and split_parts(name)[0] == name:
                yield Candidate(app, model_stem(name), Path(parent, name))


def lm_studio() -> Iterator[Candidate]:
    pointer, older = Path.home() / ".lmstudio-home-pointer", Path.home() / ".cache/lm-studio"
    home = older if older.is_dir() else Path.home() / ".lmstudio"
    with suppress(*UNREADABLE):
        home = Path(pointer.read_text("utf-8-sig").strip())
    folder = home / "models"
    with suppress(*UNREADABLE):
        folder = Path(json.loads((home / "settings.json").read_bytes())["downloadsFolder"])
    return files_in("LM Studio", folder)


def jan() -> Iterator[Candidate]:
    data = platformdirs.user_data_path("Jan", appauthor=False, roaming=True) / "data"
    for description in data.glob("llamacpp/models/**/model.yml"):
        with suppress(*UNREADABLE):
            entry = yaml.safe_load(description.read_bytes())
            name = str(entry.get("name") or description.parent.name)
            yield Candidate("Jan", name, data / entry["model_path"])


def gpt4all() -> Iterator[Candidate]:
    yield from files_in("GPT4All", platformdirs.user_data_path("nomic.ai", False) / "GPT4All")
    yield from files_in("GPT4All", Path.home() / ".cache/gpt4all")


def ollama() -> Iterator[Candidate]:
    folders = [Path(os.environ.get("OLLAMA_MODELS") or Path.home() / ".ollama/models")]
    if sys.platform == "linux":
        folders.append(Path("~ollama/.ollama/models"))
    for folder in (Path(os.path.expanduser(each)) for each in folders):  # noqa: PTH111 (no such user)
        for manifest in folder.glob("manifests/*/*/*/*"):
            with suppress(*UNREADABLE):
                for layer in json.loads(manifest.read_bytes())["layers"]:
                    if layer["mediaType"] == MODEL_LAYER:
                        blob = folder / "blobs" / Path(layer["digest"].replace(":", "-")).name
                        name = f"{manifest.parent.name}:{manifest.name}"
                        yield Candidate("Ollama", name, blob, manifest.parts[-3] == "library")


def hugging_face() -> Iterator[Candidate]:
    setting = os.environ.get
    cache = Path(setting("XDG_CACHE_HOME") or Path.home() / ".cache")
    usual = Path(setting("HF_HOME") or cache / "huggingface") / "hub"
    hub = Path(setting("HF_HUB_CACHE") or setting("HUGGINGFACE_HUB_CACHE") or usual)
    for snapshots in hub.glob("models--*/snapshots"):
        yield from files_in("the Hugging Face cache", snapshots)


def describe(candidate: Candidate) -> FoundModel | None:
    try:
        facts = glance_at_model(candidate.path)
    except (ParlourError, OSError):
        return None
    unusable = candidate.from_ollamas_library and facts.architecture in OLLAMA_ONLY
    problem = ONLY_OLLAMA_LOADS if unusable else ""
    return FoundModel(candidate.app, candidate.name, str(candidate.path), facts, problem)


def discover(folder: str | None) -> Discovered:
    candidates = list(files_in("", Path(folder))) if folder else []
    for app in () if folder else (lm_studio, jan, gpt4all, ollama, hugging_face):
        with suppress(OSError):
            candidates += app()
    distinct = {candidate.path.resolve(): candidate for candidate in reversed(candidates)}
    found = filter(None, map(describe, distinct.values()))
    return Discovered(sorted(found, key=lambda model: (model.app, model.name.lower())))


class Finder(Handler):
    def handle(self, job: Job) -> Struct:
        if isinstance(job.request, Discover):
            return discover(job.request.folder)
        return super().handle(job)
