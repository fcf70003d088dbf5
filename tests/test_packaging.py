"""What can be checked of the packages in seconds. Building one is too slow for here."""

import runpy
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_the_spec_names_only_what_exists_and_every_engine(tmp_path, monkeypatch, platform):
    import PyInstaller.utils.hooks  # noqa: F401 (before the platform is changed)

    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    steps = {
        name: Mock(return_value=SimpleNamespace(binaries=[], datas=[], pure=[], scripts=[]))
        for name in ("Analysis", "PYZ", "EXE", "COLLECT", "BUNDLE")
    }
    runpy.run_path(
        str(ROOT / "packaging/parlour.spec"),
        steps | {"SPECPATH": str(ROOT / "packaging"), "workpath": str(tmp_path)},
    )
    (scripts,), given = steps["Analysis"].call_args
    sources = [*scripts, *(source for source, _ in given["binaries"] + given["datas"])]
    assert all(Path(source).exists() for source in sources)
    for needed in ("libllama", "style.qss", "catalogue.json", "silero", "third-party-licences"):
        assert any(needed in source for source in sources)
    assert {"backend.engine.whisper", "backend.voice.decoder", "app.api.server"} <= set(
        given["hiddenimports"]
    )
    assert (steps["EXE"].call_count, steps["BUNDLE"].called) == (
        1 + (platform != "linux"),
        platform == "darwin",
    )


def test_the_wheel_carries_the_resources(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
    )
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {
        f"resources/{each.name}" for each in (ROOT / "resources").iterdir() if each.is_file()
    } <= set(names)
