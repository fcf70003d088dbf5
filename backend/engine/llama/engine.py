"""The llama.cpp engine."""

import threading
from importlib import import_module
from typing import TYPE_CHECKING

import llama_cpp as ll
from msgspec import Struct

from backend.engine.contract import (
    CountTokens,
    Embed,
    Forget,
    Generate,
    Load,
    Loaded,
    Prepare,
    Survey,
    TokenCount,
)
from backend.engine.fit import share_on_gpu
from backend.engine.llama import native
from backend.engine.llama.model import Model
from backend.engine.llama.vocabulary import Vocabulary
from backend.errors import ParlourError
from backend.workers.jobs import Handler, Job
from backend.workers.messages import Done, Progress

if TYPE_CHECKING:
    from backend.engine.llama.chat import ChatModel
    from backend.engine.llama.embedder import Embedder


def count_tokens(request: CountTokens) -> TokenCount:
    params = ll.llama_model_default_params()
    params.vocab_only = True
    if not (model := ll.llama_model_load_from_file(request.path.encode(), params)):
        raise ParlourError(f"The tokenizer in {request.path} cannot be read.")
    try:
        vocabulary = Vocabulary(model)
        counts = (len(vocabulary.tokenize(text, markers=False)) for text in request.texts)
        return TokenCount(sum(counts))
    finally:
        ll.llama_model_free(model)


class LlamaEngine(Handler):
    def __init__(self) -> None:
        native.start()
        self.chat: ChatModel | None = None
        self._embedder: Embedder | None = None

    def handle(self, job: Job) -> Struct:
        match request := job.request:
            case Load():
                return self._load(request, job)
            case Generate() if self.chat:
                return self.chat.generate(request, job)
            case Prepare() if self.chat:
                self.chat.prepare(request, job)
                return Done()
            case Forget() if self.chat:
                self.chat.snapshot.forget(request.chat)
                return Done()
            case Embed() if self._embedder:
                return self._embedder.embed(request.texts, job, cut=request.cut)
            case CountTokens():
                return count_tokens(request)
            case Survey():
                from backend.engine.llama.survey import survey  # slow to import, seldom used

                return survey(measure=request.measure)
        return super().handle(job)

    def rest(self) -> None:
        if self.chat:
            self.chat.snapshot.save()
            self.chat.snapshot.finish_writing()

    def _load(self, request: Load, job: Job) -> Loaded:
        shown = 0.0

        def show(done: float) -> bool:
            nonlocal shown
            if done >= shown + 0.05:
                job.emit(Progress("Loading", shown := done, 1))
            return not job.cancelled

        # Loading lets go of the interpreter, which meanwhile imports what is needed after it.
        importing = threading.Thread(target=import_module, args=("backend.engine.llama.chat",))
        importing.start()
        try:
            model = Model(request, show)
        finally:
            importing.join()
        from backend.engine.llama.chat import ChatModel
        from backend.engine.llama.embedder import Embedder

        if request.facts.kind == "embedding":
            self._embedder = Embedder(model)
        else:
            self.chat = ChatModel(model, request)
        notice = ""
        if model.fell_back:
            lesser = "less of it is on the GPU" if model.gpu else "it runs on the CPU"
            notice = (
                f"The first try at loading failed, so {lesser}, with a context of "
                f"{model.context_length:,}."
            )
        return Loaded(
            model.metadata("general.name") or model.path.stem,
            request.facts.kind,
            model.context_length,
            model.vocabulary.template_source,
            model.gpu or "CPU",
            share_on_gpu(request.facts, model.plan),
            notice,
            f"{model.plan} on {model.threads} threads",
        )
