"""Loads a GGUF file where the plan puts it, and with less if that fails."""

import ctypes
import mmap
import sys
from collections.abc import Callable
from pathlib import Path

import llama_cpp as ll
import psutil

from backend.engine.contract import Load
from backend.engine.cores import FreeCores, usable_cores
from backend.engine.fit import BATCH, MOST_OUTPUTS, Plan, needs, plans
from backend.engine.llama import native
from backend.engine.llama.vocabulary import Vocabulary
from backend.errors import ParlourError
from backend.units import size_text

CACHE_TYPES = {"f16": ll.GGML_TYPE_F16, "q8_0": ll.GGML_TYPE_Q8_0, "q4_0": ll.GGML_TYPE_Q4_0}
EMBEDDED_AT_ONCE = 32
LARGE_BATCH = 256  # from here on, threads spend little of their time waiting for each other


class TensorPlacement(ctypes.Structure):
    _fields_ = (("pattern", ctypes.c_char_p), ("buffer_type", ctypes.c_void_p))


def release_file_pages(folder: Path) -> None:
    """Weights that were repacked or sent to a GPU would otherwise stay resident twice over.

    The pages that are still needed come back from the system's cache when they are touched.
    """
    if sys.platform == "linux":
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            if (fields := line.split())[1] == b"r--s" and bytes(folder.resolve()) in line:
                start, end = (int(edge, 16) for edge in fields[0].split(b"-"))
                ctypes.CDLL(None).madvise(
                    ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED
                )


def lacked_memory() -> bool:
    said = "".join(native.recent_errors).lower()
    return any(
        sign in said for sign in ("alloc", "out of memory", "outofdevicememory", "mmap failed")
    )


def explain_refusal(path: Path) -> str:
    said = "".join(native.recent_errors)
    if "unknown model architecture" in said or "unknown pre-tokenizer" in said:
        return f"{path.name} is a kind of model that this version of llama.cpp cannot run."
    if lacked_memory():
        return (
            f"There is not enough memory to load {path.name}. Close other apps, shorten the "
            "context or pick a smaller model."
        )
    detail = said.strip().partition("\n")[0].rpartition(": ")[2][:200]
    if path.name.startswith("sha256-"):
        return f"This Ollama model is in a form that only Ollama loads ({detail}). Get its GGUF."
    return f"{path.name} is damaged or incomplete ({detail}). Download it again."


class Model:
    def __init__(self, load: Load, on_progress: Callable[[float], bool]) -> None:
        self.path = Path(load.path)
        if not self.path.is_file():
            raise ParlourError(f"The model file {self.path} is gone. Add it again where it is now.")
        self.tuning = load.tuning
        self.threads = load.tuning.threads or usable_cores()
        self._cores = FreeCores(self.threads)
        self._load = load
        self._on_progress = ll.llama_progress_callback(lambda done, _: on_progress(done))
        self._gpus = {} if load.tuning.device == "CPU" else native.gpus()
        memory = psutil.virtual_memory()
        for attempt, plan in enumerate(
            plans(load.facts, load.tuning, memory.available, list(self._gpus))
        ):
            needed = needs(load.facts, plan, load.tuning.cache_type).on_cpu
            if needed > memory.total:
                raise ParlourError(
                    f"{self.path.name} needs {size_text(needed)} of memory, and this computer has "
                    f"{size_text(memory.total)}. Shorten the context or pick a smaller model."
                )
            native.recent_errors.clear()
            if self._try(plan):
                self.plan, self.fell_back = plan, attempt > 0
                self.context_length = plan.context
                self.gpu = plan.device.name if plan.device else None
                self.spare_bytes = max(0, memory.available - needed)
                self.vocabulary = Vocabulary(self.handle, load.tuning.template)
                return
            if not (plan.device or lacked_memory()):
                break
        raise ParlourError(explain_refusal(self.path))

    def metadata(self, key: str) -> str | None:
        value = ctypes.create_string_buffer(256)
        found = ll.llama_model_meta_val_str(self.handle, key.encode(), value, len(value))
        return value.value.decode(errors="replace") if found >= 0 else None

    def decode(self, batch: ll.llama_batch) -> int:
        with self._cores.watching() as free:
            threads = free if batch.n_tokens < LARGE_BATCH else self.threads
            ll.llama_set_n_threads(self.context, threads, threads)
            return int(ll.llama_decode(self.context, batch))

    def close(self) -> None:
        ll.llama_free(self.context)
        ll.llama_model_free(self.handle)

    def _try(self, plan: Plan) -> bool:
        params = ll.llama_model_default_params()
        params.progress_callback = self._on_progress
        params.n_gpu_layers = plan.gpu_layers
        # An empty list also keeps long prompts from being sent to a GPU that was not chosen.
        devices = (ctypes.c_void_p * 2)(self._gpus[plan.device] if plan.device else None, None)
        params.devices = ctypes.cast(devices, ctypes.c_void_p)
        if plan.cpu_expert_layers:
            layers = "|".join(map(str, range(plan.cpu_expert_layers)))
            on_cpu = native.ggml("ggml_backend_cpu_buffer_type", ctypes.c_void_p)
            self._placements = (TensorPlacement * 2)(
                TensorPlacement(rf"^blk\.({layers})\..*_exps".encode(), on_cpu)
            )
            params.tensor_buft_overrides = ctypes.cast(self._placements, ctypes.c_void_p)
        handle = ll.llama_model_load_from_file(self._load.path.encode(), params)
        if not handle:
            return False
        context = ll.llama_init_from_model(handle, self._context_params(plan))
        if not context:
            ll.llama_model_free(handle)
            return False
        release_file_pages(self.path.parent)
        self.handle: ll.llama_model_p = handle
        self.context: ll.llama_context_p = context
        return True

    def _context_params(self, plan: Plan) -> ll.llama_context_params:
        params = ll.llama_context_default_params()
        params.n_ctx = plan.context
        params.n_threads = params.n_threads_batch = self.threads
        params.swa_full = False
        params.no_perf = True
        params.type_k = params.type_v = CACHE_TYPES[self.tuning.cache_type or "f16"]
        if self._load.facts.kind == "embedding":
            params.embeddings = params.kv_unified = True
            params.n_seq_max = EMBEDDED_AT_ONCE
            params.n_batch = params.n_ubatch = plan.context
        else:
            params.n_batch = params.n_ubatch = BATCH
            params.n_outputs_max = MOST_OUTPUTS
        return params
