"""llama.cpp's start-up, its log, and the parts of ggml that the binding leaves out."""

import ctypes
import sys
from collections import deque
from functools import cache
from pathlib import Path
from typing import Any

import llama_cpp as ll
from llama_cpp._ctypes_extensions import load_shared_library

from backend.engine.contract import Device

LOG_ERROR = 4  # the binding's own table of levels is out of date
DISCRETE, INTEGRATED = 1, 2
LIBRARIES = Path(ll.__file__).parent / "lib"
# A portable build has a library for each kind of processor and GPU here.
BACK_ENDS = LIBRARIES.parent.parent / "bin"
POINTER = ctypes.c_void_p

recent_errors: deque[str] = deque(maxlen=20)


@ll.llama_log_callback  # type: ignore[untyped-decorator]
def keep_errors(level: int, text: bytes, _: object) -> None:
    if level == LOG_ERROR:
        recent_errors.append(line := text.decode(errors="replace"))
        sys.stderr.write(line)  # the parent explains a crash from these


@cache
def libraries() -> list[ctypes.CDLL]:
    if sys.platform == "win32":
        return [load_shared_library(name, LIBRARIES) for name in ("ggml-base", "ggml")]
    # Through llama's own handle. A wheel cannot hold links, so libggml.so is a second copy of the
    # library that llama uses, and would keep a list of devices of its own.
    return [load_shared_library("llama", LIBRARIES)]


def ggml(function: str, returns: Any, *arguments: Any) -> Any:
    holder = next(each for each in libraries() if hasattr(each, function))
    call = getattr(holder, function)
    call.restype = returns
    return call(*arguments)


@cache
def start() -> None:
    ll.llama_log_set(keep_errors, POINTER())
    if BACK_ENDS.is_dir():
        ggml("ggml_backend_load_all_from_path", None, str(BACK_ENDS).encode())
    ll.llama_backend_init()


def gpus() -> dict[Device, int]:
    """Maps each GPU to ggml's handle. ggml leaves software renderers out by default."""
    found = {}
    for index in range(ggml("ggml_backend_dev_count", ctypes.c_size_t)):
        handle = ggml("ggml_backend_dev_get", POINTER, ctypes.c_size_t(index))
        kind = ggml("ggml_backend_dev_type", ctypes.c_int, POINTER(handle))
        if kind in (DISCRETE, INTEGRATED):
            free, total = ctypes.c_size_t(), ctypes.c_size_t()
            ggml(
                "ggml_backend_dev_memory", None, POINTER(handle), *map(ctypes.byref, (free, total))
            )
            name = ggml("ggml_backend_dev_description", ctypes.c_char_p, POINTER(handle))
            shared = kind == INTEGRATED or sys.platform == "darwin"
            found[Device(name.decode(errors="replace"), free.value, total.value, shared)] = handle
    return found
