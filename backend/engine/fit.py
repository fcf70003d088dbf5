"""How much memory a model needs, where its parts should go, and how fast it will write."""

import sys
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import structs

from backend.engine.contract import Device, Machine
from backend.engine.facts import Facts
from backend.engine.tuning import Tuning

WANTED_CONTEXT = 16_384
LEAST_CONTEXT = 2_048
BATCH = 512
MOST_OUTPUTS = 64  # logits are large, and only a guess needs more than one row
MOST_CHECKPOINTS = 48
CHECKPOINT_BYTES = 1_000_000_000
USUAL_CHECKPOINTS = 3
CACHE_SCALES = {None: 1.0, "f16": 1.0, "q8_0": 34 / 64, "q4_0": 18 / 64}
WORKER_BYTES = 60_000_000  # Python and the libraries
BYTES_PER_VOCABULARY_ENTRY = 350
USUAL_MODEL = (2e9, 32, 1.65)  # bytes, layers, and weights in each byte at Q4_K_M
GPU_MARGIN = 600_000_000  # for the driver and the desktop
SYSTEM_BYTES = 2_500_000_000  # what a desktop needs with every other app closed


class Plan(NamedTuple):
    context: int
    device: Device | None = None
    gpu_layers: int = 0  # one more than the model's layers includes the output layer
    cpu_expert_layers: int = 0  # these layers' experts stay on the CPU


class Needs(NamedTuple):
    on_cpu: int  # a GPU that shares memory is counted here, once
    on_gpu: int


class Forecast(NamedTuple):
    verdict: Literal["easy", "fits", "tight", "too big"]
    needed: int
    tokens_per_s: float | None


def share_on_gpu(facts: Facts, plan: Plan) -> float:
    if not plan.device:
        return 0.0
    experts = facts.experts_size * plan.cpu_expert_layers / max(1, facts.layers)
    return min(1, plan.gpu_layers / (facts.layers + 1)) * (1 - experts / max(1, facts.size))


def needs(facts: Facts, plan: Plan, cache_type: str | None = None) -> Needs:
    if facts.kind == "speech":
        return Needs(int(facts.size + WORKER_BYTES + 250_000 * facts.width), 0)
    scale = CACHE_SCALES[cache_type]
    window_cells = min(plan.context, facts.window + BATCH)
    cache = plan.context * facts.cache_per_token + window_cells * facts.window_cache_per_token
    cache = int(cache * scale) * (facts.kind == "chat") + facts.recurrent_state
    checkpoint = facts.recurrent_state + facts.window * facts.window_cache_per_token * scale
    activations = 4 * BATCH * (3 * facts.feed_forward + 6 * facts.width)
    working = activations + 2 * BATCH * plan.context + 4 * MOST_OUTPUTS * facts.vocabulary
    host = WORKER_BYTES + BYTES_PER_VOCABULARY_ENTRY * facts.vocabulary + facts.projector_size
    host += int(min(CHECKPOINT_BYTES, USUAL_CHECKPOINTS * checkpoint))
    total = facts.size + cache + working + host
    if not plan.device:
        return Needs(total, 0)
    layers = min(1, plan.gpu_layers / max(1, facts.layers))
    on_gpu = int(facts.size * share_on_gpu(facts, plan) + cache * layers + working)
    return Needs(total if plan.device.shared else total - on_gpu, on_gpu)


def contexts(facts: Facts, tuning: Tuning) -> list[int]:
    """Lists the context lengths to try, longest first. One that the user chose stands alone."""
    trained = facts.trained_context or WANTED_CONTEXT
    if tuning.context:
        return [min(tuning.context, trained)]
    lengths = [min(LEAST_CONTEXT if facts.kind == "embedding" else WANTED_CONTEXT, trained)]
    while lengths[-1] // 2 >= LEAST_CONTEXT:
        lengths.append(lengths[-1] // 2)
    return lengths


def offloads(facts: Facts, context: int, device: Device) -> Iterator[Plan]:
    """Lists plans from most on the GPU to least. Experts leave first: a token uses few of them."""
    everything = facts.layers + 1
    expert_layers = facts.layers if facts.experts_size else 0
    yield from (Plan(context, device, everything, left) for left in range(expert_layers + 1))
    yield from (Plan(context, device, kept, expert_layers) for kept in range(facts.layers, 0, -1))


def choose_device(tuning: Tuning, gpus: Sequence[Device]) -> Device | None:
    if tuning.device == "CPU" or tuning.gpu_layers == 0:
        return None
    named = [gpu for gpu in gpus if gpu.name == tuning.device]
    unasked = [gpu for gpu in gpus if not gpu.shared or sys.platform == "darwin"]
    return max(named or unasked, key=lambda gpu: gpu.free, default=None)


def plans(facts: Facts, tuning: Tuning, available: int, gpus: Sequence[Device]) -> Iterator[Plan]:
    """Gives the best plan, then those to try if it fails: once with less, then the CPU."""
    lengths = contexts(facts, tuning)

    def fits(plan: Plan, gpu_room: float = 0) -> bool:
        needed = needs(facts, plan, tuning.cache_type)
        roomy = needed.on_cpu <= available or plan.context == lengths[-1]
        return needed.on_gpu <= gpu_room and roomy

    if device := choose_device(tuning, gpus):
        room = float(device.free - GPU_MARGIN)
        for attempt in range(2):
            if tuning.gpu_layers and not attempt:
                plan: Plan | None = Plan(lengths[0], device, tuning.gpu_layers)
            else:
                # Half the context is a smaller loss than layers on the CPU.
                whole = (Plan(length, device, facts.layers + 1) for length in lengths[:2])
                parts = (each for length in lengths for each in offloads(facts, length, device))
                plan = next((each for each in (*whole, *parts) if fits(each, room)), None)
            if plan is None:
                break
            yield plan
            room = 0.6 * needs(facts, plan, tuning.cache_type).on_gpu
    on_cpu = [plan for plan in map(Plan, lengths) if fits(plan)]
    yield from on_cpu[:2]


def useful_gpus(machine: Machine) -> list[Device]:
    """Lists the GPUs worth using. One with shared memory must have measured faster than the CPU."""
    cpu = machine.speeds.get("CPU")

    def is_faster(gpu: Device) -> bool:
        own = machine.speeds.get(gpu.name)
        return bool(own and cpu and own.seconds(*USUAL_MODEL) < cpu.seconds(*USUAL_MODEL))

    return [gpu for gpu in machine.gpus if not gpu.shared or is_faster(gpu)]


def forecast(
    facts: Facts, tuning: Tuning, machine: Machine, available: int, total: int
) -> Forecast:
    gpus = useful_gpus(machine)
    if gpus and not tuning.device and all(gpu.shared for gpu in gpus):
        tuning = structs.replace(tuning, device=gpus[0].name)
    plan = next(plans(facts, tuning, max(available, total - SYSTEM_BYTES), list(machine.gpus)))
    needed = needs(facts, plan, tuning.cache_type)
    verdict: Literal["easy", "fits", "tight", "too big"] = "too big"
    if needed.on_cpu <= available:
        verdict = "easy" if needed.on_cpu <= total / 3 else "fits"
    elif needed.on_cpu <= total - SYSTEM_BYTES:
        verdict = "tight"
    speed = None
    if (cpu := machine.speeds.get("CPU")) and facts.kind == "chat" and facts.read_per_token:
        gpu = machine.speeds.get(plan.device.name, cpu) if plan.device else cpu
        density = facts.parameters / facts.size or USUAL_MODEL[2]
        active_experts = max(0, facts.read_per_token - (facts.size - facts.experts_size))
        left = active_experts * plan.cpu_expert_layers / max(1, facts.layers)
        share = min(1, plan.gpu_layers / (facts.layers + 1))
        read = (facts.read_per_token - left) * share
        seconds = gpu.seconds(read, facts.layers * share, density)
        speed = 1 / (
            seconds + cpu.seconds(facts.read_per_token - read, facts.layers * (1 - share), density)
        )
    shared = plan.device is None or plan.device.shared
    return Forecast(verdict, needed.on_cpu + (0 if shared else needed.on_gpu), speed)
