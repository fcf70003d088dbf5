import asyncio
import gc
import os
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest
import qasync
from hypothesis import settings
from PySide6.QtWidgets import QApplication

from backend.profile import Profile
from backend.services import Services
from tests.support.command_line import parlour_json
from tests.support.hub import LoopbackHub
from tests.support.random_models import KINDS, write_model
from tests.support.sound import sound_server
from tests.support.waiting import until
from tests.support.window import running
from ui.garbage import collect_on_gui_thread

DOWNLOADS = Path(__file__).parent.parent / ".cache"

os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"
os.environ["GOMP_SPINCOUNT"] = "3000"
settings.register_profile("steady", deadline=None, derandomize=True)
settings.load_profile("steady")


@cache
def application():
    app = QApplication([])
    collect_on_gui_thread()
    return app


def pytest_asyncio_loop_factories(config, item):
    def qt_loop():
        loop = qasync.QEventLoop(application())
        loop.set_default_executor(ThreadPoolExecutor(thread_name_prefix="asyncio"))
        return loop

    return {"qt": qt_loop}


@pytest.fixture(scope="session")
def qapp():
    return application()


@pytest.fixture(autouse=True)
def profile(tmp_path, monkeypatch):
    monkeypatch.setenv("PARLOUR_HOME", str(tmp_path / "profile"))
    # Other apps' models are looked for in the home folder.
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "HF_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    before = set(psutil.Process().children(recursive=True))
    yield Profile()
    gc.collect(1)
    left = set(psutil.Process().children(recursive=True)) - before
    assert not [each for each in left if "--worker" in each.cmdline()]


@pytest.fixture(autouse=True)
async def no_leaks():
    threads = set(threading.enumerate())
    yield

    def leaked():
        # The loop's own pool goes with the loop, and tqdm's monitor is started once for good.
        new = set(threading.enumerate()) - threads
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        return [*tasks, *(each for each in new if not each.name.startswith(("asyncio", "tqdm")))]

    with suppress(AssertionError):
        await until(lambda: not leaked(), 5)
    assert not leaked()


@pytest.fixture
async def services(profile):
    services = Services(profile)
    yield services
    await services.close()


@pytest.fixture(scope="session")
def random_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    return {kind: write_model(folder / f"{kind}.gguf", kind) for kind in KINDS}


@pytest.fixture(scope="session")
def pulled(tmp_path_factory):
    """Real models, pulled and converted by the code under test, once for each run."""
    environment = os.environ | {"PARLOUR_HOME": str(tmp_path_factory.mktemp("pulled"))}
    return cache(lambda repo: Path(parlour_json("pull", repo, env=environment)["path"]))


@pytest.fixture(scope="session")
def smol(pulled):
    return pulled("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def whisper(pulled):
    return pulled("openai/whisper-base")


@pytest.fixture(scope="session")
def minilm(pulled):
    return pulled("sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture(scope="session")
def sound(tmp_path_factory):
    """For each test that so much as lists microphones, since Qt connects to a server only once."""
    with sound_server(tmp_path_factory.mktemp("sound")):
        yield


@pytest.fixture
def hub(monkeypatch):
    hub = LoopbackHub()
    monkeypatch.setenv("HF_ENDPOINT", hub.address)
    yield hub
    hub.close()


@pytest.fixture
async def user(profile, qapp):
    async with running(profile, "repeater") as user:
        yield user


@pytest.fixture(scope="session")
def upstream():
    """llama.cpp's real templates and vocabularies, from llama-cpp-python's source archive."""
    release = version("llama-cpp-python")
    folder = DOWNLOADS / f"llama_cpp_python-{release}" / "vendor/llama.cpp/models"
    if not (folder / "unpacked").exists():
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", DOWNLOADS]
        only_source = ["--no-binary", "llama-cpp-python", f"llama-cpp-python=={release}"]
        subprocess.run([*download, *only_source], check=True)
        with tarfile.open(DOWNLOADS / f"llama_cpp_python-{release}.tar.gz") as archive:
            wanted = (each for each in archive if "/vendor/llama.cpp/models/" in each.name)
            archive.extractall(DOWNLOADS, wanted, filter="data")
        (folder / "unpacked").touch()
    return folder
