"""What every conversion to GGUF shares. An architecture fills in its header and its tensors."""

import ctypes
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import gguf
import llama_cpp as ll
import numpy as np

from backend.engine.cores import usable_cores
from backend.engine.llama import native
from backend.errors import ParlourError
from backend.models.convert.source import Array, Source, Tensor, to_float32

QUANTS = ("Q8_0", "Q6_K", "Q5_K_M", "Q5_K_S", "Q5_0", "Q4_K_M", "Q4_K_S", "Q4_0", "F16", "BF16")
SAMPLING_KEYS = {
    "temperature": "temp",
    "top_p": "top_p",
    "min_p": "min_p",
    "repetition_penalty": "penalty_repeat",
}
STORED_AS = {
    np.dtype(np.uint16): gguf.GGMLQuantizationType.BF16,
    np.dtype(np.float16): gguf.GGMLQuantizationType.F16,
    np.dtype(np.float32): gguf.GGMLQuantizationType.F32,
}
OnStage = Callable[[str, float], None]


class GgufRecipe:
    """Writes one GGUF file. Constructing one reads no weights, and refuses what it cannot do."""

    architecture: ClassVar[gguf.MODEL_ARCH]
    quants: ClassVar[tuple[str, ...]] = QUANTS  # the first is the default
    suffix = ".gguf"
    projector: "GgufRecipe | None" = None  # a second file, for a model that sees

    def __init__(self, source: Source) -> None:
        self.source = source
        self.config = source.config
        self.writer = gguf.GGUFWriter(None, gguf.MODEL_ARCH_NAMES[self.architecture])
        self.writer.add_name(source.name.rpartition("/")[2])
        recommended = source.json("generation_config.json")
        for theirs, ours in SAMPLING_KEYS.items():
            if recommended.get(theirs) is not None:
                self.writer.add_float32(f"general.sampling.{ours}", recommended[theirs])
        if recommended.get("top_k") is not None:
            self.writer.add_int32("general.sampling.top_k", recommended["top_k"])
        self._names = gguf.get_tensor_name_map(self.architecture, self.describe())

    def describe(self) -> int:
        """Fills the header, and returns the number of layers."""
        raise NotImplementedError

    def tensors(self) -> Iterator[Tensor]:
        """Yields the tensors under their GGUF names. Views are copied only as they are written."""
        raise NotImplementedError

    def gguf_name(self, name: str) -> str:
        found = self._names.get_name(name, try_suffixes=(".weight", ".bias"))
        return found or self.source.refuse(f"a tensor called {name}")

    def arrange(self, name: str, values: Array) -> Array:
        """Reorders a tensor within its shape, which would cost memory if it were done ahead."""
        return values

    def stored_type(self, tensor: Tensor) -> np.dtype[Any]:
        """Says which type a tensor has before it is quantised."""
        if tensor.values.ndim == 1 or tensor.name.startswith(("position_embd", "token_types")):
            return np.dtype(np.float32)
        return tensor.values.dtype

    def write(self, target: Path, quant: str, on_stage: OnStage) -> None:
        full = target.with_name("unquantised.part")
        try:
            self._write_unquantised(full, on_stage)
            on_stage("Quantising", 0)
            native.start()
            params = ll.llama_model_quantize_default_params()
            params.nthread = usable_cores()
            params.ftype = getattr(ll, f"LLAMA_FTYPE_MOSTLY_{quant}")
            if ll.llama_model_quantize(
                str(full).encode(), str(target).encode(), ctypes.byref(params)
            ):
                detail = "".join(native.recent_errors).strip().rpartition(": ")[2]
                raise ParlourError(f"{self.source.name} could not be quantised ({detail}).")
        finally:
            full.unlink(missing_ok=True)

    def _write_unquantised(self, path: Path, on_stage: OnStage) -> None:
        tensors = list(self.tensors())
        for tensor in tensors:
            dtype = self.stored_type(tensor)
            size = tensor.values.size * dtype.itemsize
            self.writer.add_tensor_info(
                tensor.name, tensor.values.shape, dtype, size, STORED_AS[dtype]
            )
        self.writer.write_header_to_file(path)
        self.writer.write_kv_data_to_file()
        self.writer.write_ti_data_to_file()
        for index, tensor in enumerate(tensors):
            on_stage("Converting", index / len(tensors))
            values = self.arrange(tensor.name, tensor.values)
            if values.dtype != self.stored_type(tensor):
                values = to_float32(values).astype(self.stored_type(tensor), copy=False)
            self.writer.write_tensor_data(np.ascontiguousarray(values))
        self.writer.close()
