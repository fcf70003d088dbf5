"""Builds the bundle and this system's installers into dist/."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import installers
from engine_wheel import BUILD, PACKAGING, engine_wheel

ROOT = PACKAGING.parent
TRIAL_MODELS = ["HuggingFaceTB/SmolLM2-360M-Instruct", "openai/whisper-base"]
DRAW_ICON = """
import sys
from PySide6.QtGui import QGuiApplication, QIcon
app = QGuiApplication(["", "-platform", "offscreen"])
QIcon(sys.argv[1]).pixmap(1024).save(sys.argv[2])
"""


def run(*command: object, **options: object) -> None:
    subprocess.run([str(part) for part in command], check=True, **options)


def build_environment() -> Path:
    """Apart from .venv, whose engine is compiled for this processor and must never be shipped."""
    uv = shutil.which("uv") or ROOT / ".tools/bin/uv"
    folder = BUILD / "venv"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    run(uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder)
    pins = (PACKAGING / "requirements-dev.txt").read_text()
    (BUILD / "pins.txt").write_text(re.sub(r"(?m)^llama-cpp-python==(.*\\\n)+.*\n", "", pins))
    install = (uv, "pip", "install", "--quiet", "--python", python, "--no-deps")
    run(*install, "--require-hashes", "-r", BUILD / "pins.txt")
    run(*install, "--reinstall", engine_wheel(python), ROOT)
    return python


def carry(models: list[str], program: Path, into: Path) -> None:
    home = BUILD / "offline-profile"
    pulled = subprocess.check_output
    names = [
        json.loads(
            pulled([program, "pull", "--json", m], env=os.environ | {"PARLOUR_HOME": str(home)})
        )["name"]
        for m in models
    ]
    library = [
        each
        for each in json.loads((home / "models/library.json").read_bytes())
        if each["name"] in names
    ]
    for model in library:
        folder = Path(model["path"]).parent
        shutil.copytree(folder, into / folder.name)
        for key in ("path", "projector"):
            model[key] = model[key] and f"{folder.name}/{Path(model[key]).name}"
    (into / "library.json").write_text(json.dumps(library))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--offline", nargs="*", metavar="MODEL", help="also build an edition that carries models"
    )
    offline = parser.parse_args().offline
    BUILD.mkdir(exist_ok=True)
    (dist := ROOT / "dist").mkdir(exist_ok=True)
    python, bundles = build_environment(), BUILD / "bundle"
    run(python, "-c", DRAW_ICON, ROOT / "resources/parlour.svg", BUILD / "parlour.png")
    folders = ("--distpath", bundles, "--workpath", BUILD / "pyinstaller")
    run(
        python,
        "-m",
        "PyInstaller",
        "--noconfirm",
        "--log-level=ERROR",
        *folders,
        PACKAGING / "parlour.spec",
    )

    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    package = {"linux": installers.linux, "darwin": installers.macos, "win32": installers.windows}[
        sys.platform
    ]
    package(bundles, dist, f"parlour-{version}-{platform.machine().lower()}", version)
    if offline is not None:
        inside = (
            "Parlour.app/Contents/Resources" if sys.platform == "darwin" else "parlour/_internal"
        )
        carry(
            offline or TRIAL_MODELS,
            bundles / "parlour/parlour",
            bundles / inside / "carried-models",
        )
        package(bundles, dist, f"parlour-offline-{version}-{platform.machine().lower()}", version)
    for file in sorted(dist.iterdir()):
        print(f"{file.stat().st_size / 1e6:6.0f} MB  {file}")


if __name__ == "__main__":
    main()
