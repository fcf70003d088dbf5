"""A report on this computer and on Parlour's workers. It holds no chat text."""

import platform
import shutil
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import apsw
import psutil

from backend.engine.contract import Generate, Prompt, Survey
from backend.engine.cores import usable_cores
from backend.engine.registry import ECHO, LLAMA, WHISPER
from backend.errors import explain
from backend.services import Services
from backend.units import size_text
from backend.voice.phrases import FRAME_BYTES
from backend.voice.requests import DECODER, LISTENER, DetectSpeech
from backend.workers.messages import Probe
from backend.workers.worker import Program, call_once

PACKAGES = ("parlour", "llama-cpp-python", "pywhispercpp", "PySide6-Essentials")


class Report(NamedTuple):
    findings: dict[str, object]
    healthy: bool

    @property
    def text(self) -> str:
        lines = "".join(f"{name}: {finding}\n" for name, finding in self.findings.items())
        return lines.replace(str(Path.home()), "~")


async def examine(services: Services) -> Report:
    async def chat_engine() -> str:
        machine = await call_once(LLAMA, Survey(measure=False))
        gpus = [
            f"{g.name} ({size_text(g.free)} of {size_text(g.total)} free)" for g in machine.gpus
        ]
        findings["GPUs"] = ", ".join(gpus) or "none that this build can use"
        return machine.features

    async def workers() -> str:
        return f"ok ({(await call_once(ECHO, Generate(Prompt('one two')))).reason})"

    async def listener() -> str:
        chances = await call_once(LISTENER, DetectSpeech(bytes(FRAME_BYTES)))
        return f"ok (silence scores {chances.frames[0]:.2f})"

    async def probed(program: Program) -> str:
        return (await call_once(program, Probe())).text

    async def models() -> str:
        found = await services.manager.models()
        return (
            ", ".join(
                f"{m.facts.architecture} {m.facts.quant} {size_text(m.facts.size)}" for m in found
            )
            or "none"
        )

    root, memory = services.profile.root, psutil.virtual_memory()
    findings: dict[str, object] = {name: version(name) for name in PACKAGES}
    findings |= {
        "Python": platform.python_version(),
        "SQLite": apsw.sqlite_lib_version(),
        "System": platform.platform(),
        "Cores in use": usable_cores(),
        "Memory": f"{size_text(memory.available)} of {size_text(memory.total)} free",
        "Data folder": f"{root} ({size_text(shutil.disk_usage(root).free)} free)",
        "Models folder": str(services.manager.folder),
    }
    tests: dict[str, Callable[[], Awaitable[str]]] = {
        "Models": models,
        "Database": services.backups.check,
        "Workers": workers,
        "Chat engine": chat_engine,
        "Speech engine": lambda: probed(WHISPER),
        "Voice detection": listener,
        "Microphones": lambda: probed(DECODER),
    }
    healthy = True
    for name, test in tests.items():
        try:
            findings[name] = await test()
        except Exception as error:
            findings[name], healthy = f"FAILED. {explain(error)}", False
    return Report(findings, healthy and findings["Database"] == "ok")
