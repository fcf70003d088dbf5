"""llama.cpp's start-up, its log, and the parts of ggml that the binding leaves out."""

import ctypes
import sys
from collections import deque

import llama_cpp as ll
from llama_cpp._ggml import libggml

LOG_ERROR = 4  # the binding's own table of levels is out of date
GPU_TYPES = (1, 2)  # ggml's discrete and integrated

recent_errors: deque[str] = deque(maxlen=20)


@ll.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == LOG_ERROR:
        recent_errors.append(line := text.decode(errors="replace"))
        sys.stderr.write(line)  # the parent explains a crash from these


def start() -> None:
    ll.llama_log_set(_keep_errors, ctypes.c_void_p())
    ll.llama_backend_init()


def gpu_name() -> str | None:
    if not ll.llama_supports_gpu_offload():
        return None
    find = libggml.ggml_backend_dev_by_type
    find.restype = ctypes.c_void_p
    device = next(filter(None, map(find, GPU_TYPES)), None)
    if device is None:
        return None
    # Windows does not look through one library into the next, so the name may be out of reach.
    if describe := getattr(libggml, "ggml_backend_dev_description", None):
        describe.restype = ctypes.c_char_p
        return str(describe(ctypes.c_void_p(device)).decode(errors="replace"))
    return "GPU"
