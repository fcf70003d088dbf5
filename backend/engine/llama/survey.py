"""Measures this machine's devices by running three small models of random weights on each."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

import gguf
import llama_cpp as ll
import numpy as np
from msgspec import structs

from backend.engine.contract import Load, Machine, Speed
from backend.engine.facts import Facts
from backend.engine.llama import native
from backend.engine.llama.cache import Cache
from backend.engine.llama.model import Model
from backend.engine.tuning import Tuning
from backend.errors import ParlourError

WIDTH, FEED_FORWARD, HEADS, VOCABULARY = 1024, 4096, 16, 32
Type = gguf.GGMLQuantizationType
# Layers, by how much their width is divided, and the type of weights. The first two outgrow any
# processor cache, and tell bandwidth from arithmetic. The third shows what a layer costs by itself.
PROBES = ((12, 1, Type.Q8_0), (12, 1, Type.Q4_0), (24, 8, Type.Q8_0))
SECONDS_EACH = 0.4


def write_probe(path: Path, layers: int, thinning: int, stored_as: Type) -> Facts:
    width, hidden = WIDTH // thinning, FEED_FORWARD // thinning
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(256)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_head_count(HEADS // thinning)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(VOCABULARY)
    writer.add_tokenizer_model("none")
    layer = {f"attn_{part}": (width, width) for part in ("q", "k", "v", "output")}
    layer |= {"ffn_gate": (hidden, width), "ffn_up": (hidden, width), "ffn_down": (width, hidden)}
    matrices = {f"blk.{at}.{name}": shape for at in range(layers) for name, shape in layer.items()}
    noise = np.random.default_rng(0).standard_normal(32 * 31, np.float32) / 64
    blocks = gguf.quantize(noise, stored_as)
    values = {
        shape: np.resize(blocks, gguf.quant_shape_to_byte_shape(shape, stored_as))
        for shape in {*layer.values(), (VOCABULARY, width)}
    }
    for name, shape in (matrices | {"token_embd": (VOCABULARY, width)}).items():
        writer.add_tensor(f"{name}.weight", values[shape], raw_dtype=stored_as)
    norms = (f"blk.{at}.{part}_norm" for at in range(layers) for part in ("attn", "ffn"))
    for name in ("output_norm", *norms):
        writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    weights = VOCABULARY * width + sum(rows * columns for rows, columns in matrices.values())
    size = path.stat().st_size
    return Facts("chat", "llama", size, parameters=weights, trained_context=256, layers=layers)


def step_seconds(load: Load, device: str) -> float:
    model = Model(structs.replace(load, tuning=Tuning(device=device)), lambda _: True)
    try:
        if (model.gpu or "CPU") != device:
            raise ParlourError(f"{device} cannot run a model.")
        cache, steps = Cache(model), list[float]()
        while len(steps) < 2 or (sum(steps[1:]) < SECONDS_EACH and len(steps) < 100):
            began = time.perf_counter()
            cache.append([1], outputs=1)
            cache.wait()
            steps.append(time.perf_counter() - began)
        return float(np.median(steps[1:]))
    finally:
        model.close()


def speed_of(device: str, loads: list[Load]) -> Speed:
    work = np.array(
        [(each.facts.size, each.facts.layers, each.facts.parameters) for each in loads], float
    )
    seconds = [step_seconds(load, device) for load in loads]
    costs = np.linalg.solve(work, seconds)
    if costs.min() < 0:  # one of the three is too small to tell from noise
        kept = costs > 0
        costs[~kept], costs[kept] = 0, np.linalg.lstsq(work[:, kept], seconds)[0]
    return Speed(*(max(float(cost), 1e-15) for cost in costs))


def survey(*, measure: bool) -> Machine:
    gpus = tuple(native.gpus())
    speeds = {}
    if measure:
        with tempfile.TemporaryDirectory() as folder:
            loads = []
            for index, probe in enumerate(PROBES):
                path = Path(folder, f"{index}.gguf")
                loads.append(Load("llama.cpp", str(path), write_probe(path, *probe)))
            for device in ("CPU", *(gpu.name for gpu in gpus)):
                with suppress(ParlourError):
                    speeds[device] = speed_of(device, loads)
    return Machine(gpus, speeds, ll.llama_print_system_info().decode(errors="replace"))
