"""The llama.cpp engine."""

from pathlib import Path

import llama_cpp as ll
import numpy as np

from backend.engine.contract import (
    Done,
    Embed,
    Forget,
    Generate,
    Load,
    Loaded,
    Prepare,
    Progress,
    Result,
    Vectors,
)
from backend.engine.jobs import Engine, Job
from backend.engine.llama import native
from backend.engine.llama.chat import ChatModel
from backend.engine.llama.model import Model
from backend.errors import ParlourError, TooLong


def embed(model: Model, text: str) -> list[float]:
    tokens = model.vocabulary.tokenize(text, add_special=True) or model.vocabulary.with_bos([])
    if len(tokens) > model.context_length:
        raise TooLong(f"This model embeds at most {model.context_length:,} tokens at a time.")
    if memory := ll.llama_get_memory(model.context):
        ll.llama_memory_clear(memory, False)
    ids = (ll.llama_token * len(tokens))(*tokens)
    status = ll.llama_decode(model.context, ll.llama_batch_get_one(ids, len(ids)))
    pooled = None if status else ll.llama_get_embeddings_seq(model.context, 0)
    if not pooled:
        raise ParlourError(f"{model.path.name} gave no embedding. Try another model.")
    vector = np.array(pooled[: ll.llama_model_n_embd_out(model.handle)])
    return list(map(float, vector / np.linalg.norm(vector)))


class LlamaEngine(Engine):
    def __init__(self) -> None:
        native.start()
        self.chat: ChatModel | None = None
        self._embedder: Model | None = None

    def handle(self, job: Job) -> Result:
        match request := job.request:
            case Load():
                return self._load(request, job)
            case Generate() if self.chat:
                return self.chat.generate(request, job)
            case Prepare() if self.chat:
                self.chat.prepare(request, job)
                return Done()
            case Forget() if self.chat:
                self.chat.keeper.forget(request.chat)
                return Done()
            case Embed() if self._embedder:
                return Vectors([embed(self._embedder, text) for text in request.texts])
        return super().handle(job)

    def rest(self) -> None:
        if self.chat:
            self.chat.keeper.save()
            self.chat.keeper.finish_writing()

    def _load(self, request: Load, job: Job) -> Loaded:
        shown = 0.0

        def show(done: float) -> bool:
            nonlocal shown
            if done >= shown + 0.05:
                job.emit(Progress("Loading", shown := done, 1))
            return not job.cancelled

        model = Model(request, show)
        if request.kind == "embedding":
            self._embedder = model
        else:
            self.chat = ChatModel(model, Path(request.snapshots) if request.snapshots else None)
        return Loaded(
            model.metadata("general.name") or model.path.stem,
            request.kind,
            model.context_length,
            model.vocabulary.template_source,
            model.gpu or "CPU",
        )
