"""The engines, and what each can do. A new one is a module and an entry here."""

from typing import NamedTuple

from backend.engine.facts import Facts, Kind
from backend.errors import ParlourError
from backend.workers.worker import Program

REPEATER = "repeater"


class Engine(NamedTuple):
    program: Program
    kinds: tuple[Kind, ...]
    architectures: tuple[str, ...] = ()  # the only ones that it loads; empty for any
    built_in: bool = False  # it has no weights, and is a model under its own name
    local: bool = True  # it uses this computer's memory and cores
    reads_ahead: bool = False  # it takes Prepare and Forget
    resumes: bool = False  # it takes Generate with `written`, so it can be paused
    concurrent: bool = False  # it runs several requests together


LLAMA = Program(
    "backend.engine.llama.engine:LlamaEngine",
    # The usual short spin would cost llama.cpp 5% of its speed. It gives up threads instead.
    environment={"GOMP_SPINCOUNT": "150000"},
    last_words={
        "Timeout (": "The model's chat template ran for over 5 seconds. Try another model."
    },
)
WHISPER = Program("backend.engine.whisper:WhisperEngine")
ECHO = Program("backend.engine.repeater:Repeater")

ENGINES = {
    "llama.cpp": Engine(LLAMA, ("chat", "embedding"), reads_ahead=True, resumes=True),
    "whisper.cpp": Engine(WHISPER, ("speech",), architectures=("whisper",)),
    REPEATER: Engine(
        ECHO, ("chat", "embedding", "speech"), built_in=True, reads_ahead=True, resumes=True
    ),
}


def engine_named(name: str) -> Engine:
    if name not in ENGINES:
        raise ParlourError(f"This model needs the engine {name}. Update Parlour to use it.")
    return ENGINES[name]


def built_in_models() -> list[str]:
    return [name for name, engine in ENGINES.items() if engine.built_in]


def engine_for(facts: Facts) -> str:
    """Names the engine for a model file. One that lists its architecture comes first."""
    able = [
        name
        for name, engine in ENGINES.items()
        if not engine.built_in
        and facts.kind in engine.kinds
        and facts.architecture in (engine.architectures or (facts.architecture,))
    ]
    if not able:
        raise ParlourError(f"Parlour has no engine for {facts.architecture} models.")
    return max(able, key=lambda name: bool(ENGINES[name].architectures))
