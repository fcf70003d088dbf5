"""Loads a GGUF file and makes a context that suits this machine."""

import ctypes
from collections.abc import Callable
from pathlib import Path

import llama_cpp as ll
import psutil

from backend.engine.contract import Load
from backend.engine.cores import usable_cores
from backend.engine.llama import native
from backend.engine.llama.vocabulary import Vocabulary
from backend.errors import ParlourError
from backend.units import size_text

WANTED_CONTEXT = 16_384
LEAST_CONTEXT = 2_048
BATCH = 512
MOST_OUTPUTS = 64  # logits are large, and only a draft needs more than one row
WORKING_BYTES = 400_000_000
NO_MEMORY = "Close other apps, shorten the context or pick a smaller model."


def choose_context(load: Load, trained: int, spare_bytes: int) -> int:
    if load.context:
        context = min(load.context, trained)
    else:
        context = min(WANTED_CONTEXT, trained)
        while context > LEAST_CONTEXT and context * load.cache_per_token > spare_bytes:
            context = max(LEAST_CONTEXT, context // 2)
    return context


def explain_refusal(path: Path) -> str:
    said = "".join(native.recent_errors)
    if "unknown model architecture" in said or "unknown pre-tokenizer" in said:
        return f"{path.name} is a kind of model that this version of llama.cpp cannot run."
    if any(sign in said for sign in ("alloc", "out of memory", "mmap failed")):
        return f"There is not enough memory to load {path.name}. {NO_MEMORY}"
    detail = said.strip().partition("\n")[0].rpartition(": ")[2][:200]
    return f"{path.name} is damaged or incomplete ({detail}). Download it again."


class Model:
    def __init__(self, load: Load, on_progress: Callable[[float], bool]) -> None:
        self.path = Path(load.path)
        if not self.path.is_file():
            raise ParlourError(f"The model file {self.path} is gone. Add it again where it is now.")
        self.gpu = native.gpu_name()
        self.threads = load.threads or usable_cores()
        memory = psutil.virtual_memory()
        self._refuse_above(self.path.stat().st_size, memory.total)

        params = ll.llama_model_default_params()
        params.n_gpu_layers = -1
        params.progress_callback = ll.llama_progress_callback(lambda done, _: on_progress(done))
        handle = ll.llama_model_load_from_file(load.path.encode(), params)
        if not handle:
            raise ParlourError(explain_refusal(self.path))
        self.handle = handle
        self.vocabulary = Vocabulary(handle)

        weights = ll.llama_model_size(handle)
        spare = memory.available - WORKING_BYTES - (0 if self.gpu else weights)
        trained = ll.llama_model_n_ctx_train(handle) or WANTED_CONTEXT
        self.context_length = choose_context(load, trained, spare)
        cache_bytes = self.context_length * load.cache_per_token
        self._refuse_above(weights + cache_bytes, memory.total)
        self.spare_bytes = max(0, spare - cache_bytes)
        self.context = self._make_context(load)

    def metadata(self, key: str) -> str | None:
        value = ctypes.create_string_buffer(256)
        found = ll.llama_model_meta_val_str(self.handle, key.encode(), value, len(value))  # type: ignore[arg-type]
        return value.value.decode(errors="replace") if found >= 0 else None

    def _refuse_above(self, needed: int, total: int) -> None:
        if not self.gpu and needed > total:
            raise ParlourError(
                f"{self.path.name} needs {size_text(needed)} of memory, and this computer has "
                f"{size_text(total)}. Shorten the context or pick a smaller model."
            )

    def _make_context(self, load: Load) -> ll.llama_context_p:
        params = ll.llama_context_default_params()
        params.n_threads = params.n_threads_batch = self.threads
        params.swa_full = False
        params.no_perf = True
        if load.kind == "embedding":
            params.embeddings = True
            self.context_length = min(self.context_length, LEAST_CONTEXT)
            params.n_batch = params.n_ubatch = self.context_length
        else:
            params.n_batch = params.n_ubatch = BATCH
            params.n_outputs_max = MOST_OUTPUTS
        while True:
            params.n_ctx = self.context_length
            if context := ll.llama_init_from_model(self.handle, params):
                return context
            # A length that the user chose is never changed behind their back.
            if load.context or self.context_length <= LEAST_CONTEXT:
                raise ParlourError(explain_refusal(self.path))
            self.context_length //= 2
