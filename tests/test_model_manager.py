"""The model manager, in the real window, against a Hub on loopback."""

import json
import socket
import time
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from backend.engine.contract import Device, Generate, Machine, Speed
from backend.engine.fit import Plan, forecast, needs, plans
from backend.engine.sampling import Sampling
from backend.engine.tuning import Tuning
from backend.models.catalogue import catalogue, first_offers
from backend.models.formats.inspection import inspect_model
from tests.support.command_line import parlour_json, refusal
from tests.support.direct import chat, loading, prose
from tests.support.random_models import Shape, write_model, write_projector
from tests.support.waiting import until
from tests.support.window import running

REPO = "maker/Tiny-GGUF"
GB = 10**9
FACTS = {entry.title: entry.facts for entry in catalogue("chat")}


@pytest.fixture
def weights(hub, random_models):
    data = random_models["dense"].read_bytes()
    hub.repos[REPO] = {
        "Tiny-Q4_K_M.gguf": data,
        "Tiny-Q8_0.gguf": data + bytes(2_000_000),
        "README.md": b"---\nlicense: mit\n---\nA **tiny** model.",
    }
    return data


async def show(user, text=REPO):
    user.window.show_page("models").tabs.setCurrentIndex(3)
    await user.fill("Search Hugging Face", text)


async def download(user):
    await show(user)
    await user.click("Download Tiny-GGUF Q4_K_M")


async def finished(user, weights):
    await until(lambda: not user.services.downloads.queue)
    (model,) = await user.services.manager.models()
    assert Path(model.path).read_bytes() == weights
    assert len(list(Path(model.path).parent.iterdir())) == 1


async def half_way(user):
    await until(
        lambda: any(each.stat().st_size for each in user.services.profile.models.glob("*/*.part"))
    )
    assert await user.services.manager.models() == []


async def test_a_first_run_reaches_a_first_reply_by_keyboard_alone(profile, qapp, hub, smol):
    for entry in catalogue("chat"):
        repo, _, quant = entry.sources[0].partition(":")
        hub.repos[repo] = (
            {f"model-{quant or 'Q8_0'}.gguf": smol.read_bytes()}
            if not hub.repos
            else hub.repos[next(iter(hub.repos))]
        )
        hub.repos[repo] = {f"model-{quant or 'Q8_0'}.gguf": next(iter(hub.repos[repo].values()))}
    async with running(profile) as user:
        await user.sees("words a second here", 60)
        assert not hub.requests
        await user.press(Qt.Key.Key_Space)
        await user.sees("Ready · on the", 60)
        await user.services.settings.update(sampling=Sampling(temperature=0, max_tokens=9))
        QTest.keyClicks(QApplication.focusWidget(), "What is the capital of France?")
        await user.press(Qt.Key.Key_Return)
        await user.sees("Paris")


async def test_search_pages_through_results_and_shows_fit_and_card(user, hub, weights):
    hub.repos |= {f"other/tiny-{number}": {} for number in range(4)}
    await show(user, "tiny")
    await user.sees("other/tiny-3")
    await user.click(f"Show {REPO}")
    for text in ("Recommended", "Tiny-GGUF Q8_0", "Fits easily", "A tiny model."):
        await user.sees(text)
    assert all(wanted for _, wanted in hub.fetched())  # the header came by range


@pytest.mark.parametrize("fault", ["drop", "stall", "ignores range"])
async def test_a_broken_transfer_is_taken_up_again(user, hub, weights, fault):
    await show(user, f"https://huggingface.co/{REPO}/blob/main/Tiny-Q4_K_M.gguf")
    await user.sees("Recommended")
    hub.faults = ["stall" if fault == "stall" else "drop"]
    hub.ignores_range = fault == "ignores range"
    began = time.monotonic()
    await user.click("Download Tiny-GGUF Q4_K_M")
    await finished(user, weights)
    assert hub.fetched()[-1][1] == f"bytes={len(weights) // 2}-"
    assert time.monotonic() - began < 25


@pytest.mark.parametrize("changed", [False, True])
async def test_a_download_goes_on_after_a_quit(profile, qapp, hub, weights, changed):
    async with running(profile, "repeater") as user:
        hub.faults = [None, "stall"]
        await download(user)
        await half_way(user)
        assert (await user.say("Chat still works")).text == "Chat still works"
    hub.repos[REPO]["Tiny-Q4_K_M.gguf"] = weights = weights + bytes(32 * changed)
    async with running(profile) as user:
        await until(lambda: user.services.downloads.queue)
        await finished(user, weights)
    assert (hub.fetched()[-1][1] is None) == changed


async def test_pause_resume_and_cancel(user, hub, weights):
    hub.faults = [None, "stall", "stall"]
    await download(user)
    await half_way(user)
    await user.click("Pause")
    await user.click("Resume")
    await until(lambda: len(hub.fetched()) == 3)
    await user.click("Cancel")
    await until(lambda: not list(user.services.profile.models.glob("maker*")))


async def test_wrong_bytes_are_never_listed(user, hub, weights):
    hub.corrupts = True
    await download(user)
    await user.sees("checksum is wrong")
    assert await user.services.manager.models() == []
    hub.corrupts = False
    await user.click("Try again")
    await finished(user, weights)


async def test_each_refusal_says_why(user, hub, weights, monkeypatch):
    await show(user, "maker/missing")
    await user.sees("was not found", 10)
    hub.status = 429
    await show(user)
    await user.sees("limiting requests", 10)
    hub.status = None
    hub.gated.add(REPO)
    await show(user)
    await user.sees("is gated", 10)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unused.getsockname()[1]}")
        await show(user, "tiny")
        await user.sees("cannot be reached", 10)


async def test_the_token_is_kept_in_the_keyring_and_goes_to_the_hub_alone(
    user, hub, weights, monkeypatch
):
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "tests.support.file_keyring.FileKeyring")
    monkeypatch.setenv("TEST_KEYRING", str(user.services.profile.root.parent / "keyring"))
    hub.gated.add(REPO)
    user.window.show_page("models").tabs.setCurrentIndex(3)
    await user.click("Token…")
    await user.fill("A Hugging Face token", "hf_right")
    await user.sees("in your system's keyring")
    await download(user)
    await finished(user, weights)
    assert not any(
        "authorization" in map(str.lower, headers)
        for _, _, headers, stored in hub.requests
        if stored
    )
    assert not any(
        b"hf_right" in each.read_bytes()
        for each in user.services.profile.root.rglob("*")
        if each.is_file()
    )


async def test_free_space_is_checked_first(user, hub, weights):
    class Enormous(bytes):
        def __len__(self):
            return 10**15

    await show(user)
    await user.sees("Recommended")
    hub.repos[REPO]["Tiny-Q4_K_M.gguf"], before = Enormous(b"x"), hub.fetched()
    await user.click("Download Tiny-GGUF Q4_K_M")
    await user.sees("of disk space")
    assert hub.fetched() == before


async def test_a_refused_source_falls_back_to_the_publishers_own(services, hub, weights):
    await services.downloads.start("Tiny", ("gone/away:Q8_0", REPO)).task
    assert [model.name for model in await services.manager.models()] == [REPO]


def test_names_from_a_server_stay_inside_the_models_folder(profile, hub, weights, tmp_path):
    projector = write_projector(tmp_path / "p.gguf").read_bytes()
    hub.repos["a/b"] = {"sub/..\\..\\x y-Q4_0.gguf": weights, "mmproj-F16.gguf": projector}
    path = Path(parlour_json("pull", "a/b")["path"])
    assert path.parent == profile.models / "a--b" and "\\" not in path.name
    assert json.loads((profile.models / "library.json").read_bytes())[0]["projector"] == str(
        path.with_name("mmproj-F16.gguf")
    )


async def test_other_apps_models_are_used_in_place(user, random_models, tmp_path):
    home, dense = tmp_path / "home", random_models["dense"].read_bytes()
    layer = {"mediaType": "application/vnd.ollama.image.model"}
    files = {
        ".lmstudio/models/maker/one/one-Q4_0.gguf": dense,
        "Jan/data/llamacpp/models/org/two/model.yml": b"model_path: llamacpp/two.gguf",
        "Jan/data/llamacpp/two.gguf": dense,
        "nomic.ai/GPT4All/three.gguf": dense,
        "nomic.ai/GPT4All/incomplete-x.gguf": dense,
        "hub/models--a--b/snapshots/c/four.gguf": dense,
        ".ollama/models/blobs/sha256-1": dense,
        ".ollama/models/blobs/sha256-2": random_models["windowed"].read_bytes(),
        ".ollama/models/manifests/host/library/five/latest": json.dumps(
            {"layers": [layer | {"digest": "sha256:1"}]}
        ).encode(),
        ".ollama/models/manifests/host/library/gemma3/4b": json.dumps(
            {"layers": [layer | {"digest": "sha256:2"}]}
        ).encode(),
    }
    for name, data in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(data)
    await user.click("Models")
    await user.click("Show Found 6")
    for text in ("one-Q4_0", "two", "three", "four", "five:latest", "llama.cpp cannot load"):
        await user.sees(text)
    await user.click("Use five:latest")
    await user.click("Forget five")
    await user.click("Use two")
    await user.find("Chat two")
    assert all((home / name).read_bytes() == data for name, data in files.items())
    (home / "Jan/data/llamacpp/two.gguf").unlink()
    await user.click("Chat two")
    await user.sees("is gone")


async def test_a_dropped_model_takes_overrides_and_unloads_when_idle(user, tmp_path):
    user.drop(write_model(tmp_path / "base.gguf", "dense", template=None))
    await user.sees("Added base")
    user.window.show_page("models").tabs.setCurrentIndex(1)
    await user.sees("it continues text")
    await user.click("Details base")
    await user.fill("Context length", "777")
    await user.close_dialogs()
    await user.rests()
    await user.click("Chat base")
    host = user.services.hosts["chat"]
    await until(lambda: host.status.loaded and host.status.loaded.context == 777)
    host._idle_seconds = lambda: 0.2
    user.editor.insertPlainText("x")
    await until(lambda: host.worker is None)


def test_first_offers_follow_the_machine():
    def offers(memory, bandwidth):
        machine = Machine(speeds={"CPU": Speed(1 / bandwidth, 0)})
        return [
            each.title
            for each in first_offers(
                catalogue("chat"),
                lambda facts: forecast(facts, Tuning(), machine, memory * 0.55, memory),
            )
        ]

    assert offers(2 * GB, 10 * GB) == ["SmolLM2 360M"]
    assert offers(8 * GB, 12 * GB) == ["Qwen3.5 2B", "SmolLM2 360M"]
    assert offers(16 * GB, 50 * GB) == ["Qwen3.5 4B", "Qwen3.5 2B", "SmolLM2 360M"]


async def test_a_measurement_made_on_a_busy_machine_is_made_again(services, monkeypatch):
    found = []
    for load in (100, 0, 0):
        monkeypatch.setattr(psutil, "cpu_percent", lambda _, load=load: load)
        await services.machine.survey()
        found.append(services.machine.known.speeds)
    assert found[0] != found[1] == found[2]


def test_plans_put_what_fits_on_the_gpu_experts_last():
    def planned(title, free, memory=64 * GB, shared=False, **tuning):
        return list(
            plans(FACTS[title], Tuning(**tuning), memory, [Device("G", free, free, shared)])
        )

    best, lesser, cpu, *_ = planned("Qwen3.5 9B", 24 * GB)
    assert (best.context, best.gpu_layers) == (16_384, 33)
    assert 0 < lesser.gpu_layers < 33 and cpu.device is None
    assert 0 < planned("Qwen3.5 9B", 4 * GB)[0].gpu_layers < 33
    split = planned("gpt-oss 20B", 8 * GB)[0]
    assert split.gpu_layers == 25 and 0 < split.cpu_expert_layers < 24
    assert planned("Ministral 3 3B", 0, memory=3.3 * GB)[0] == Plan(8192)
    assert (
        planned("Qwen3.5 4B", 16 * GB, shared=True)[0].device is None
    )  # until it has measured faster
    shared = planned("Qwen3.5 4B", 16 * GB, shared=True, device="G")[0]
    assert (
        needs(FACTS["Qwen3.5 4B"], shared).on_cpu == needs(FACTS["Qwen3.5 4B"], Plan(16_384)).on_cpu
    )


@pytest.mark.parametrize("kind", ["dense", "hybrid", "windowed", "experts"])
async def test_the_memory_estimate_is_within_15_percent(services, tmp_path, kind):
    shape = Shape(12, 256, 256, 8, 8, 128, 8, 64, 512, 16_384, 8 * (kind == "experts"))
    path = write_model(tmp_path / "m.gguf", kind.replace("experts", "dense"), shape)
    host = services.hosts["chat"]
    await host.call(loading(path, device="CPU"), Generate(chat(prose(900)), Sampling(max_tokens=2)))
    used = psutil.Process(host.worker.pid).memory_info().rss
    assert needs(inspect_model(path), Plan(16_384)).on_cpu == pytest.approx(used, rel=0.15)


@pytest.mark.parametrize(
    ("offered", "fetched"),
    [(("BF16", "Q8_0", "Q4_0"), "Q4_0"), (("Q2_K", "UD-Q4_K_XL", "Q6_K"), "UD-Q4_K_XL")],
)
def test_a_catalogue_entry_takes_the_nearest_quantisation(hub, random_models, offered, fetched):
    source = next(e.sources[0] for e in catalogue("chat") if e.sources[0].endswith(":Q4_K_M"))
    repo, weights = source.partition(":")[0], random_models["dense"].read_bytes()
    hub.repos[repo] = {f"model-{quant}.gguf": weights for quant in offered}
    assert parlour_json("pull", source)["path"].endswith(f"model-{fetched}.gguf")
    assert "has no Q5_K_M" in refusal("pull", f"{repo}:Q5_K_M")
