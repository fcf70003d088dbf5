"""Sampling, and workers as real processes."""

import asyncio
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from backend.engine import cores
from backend.engine.budget import MemoryBudget
from backend.engine.contract import Embed, Generate, Load, Prompt, Token
from backend.engine.facts import Facts
from backend.engine.host import ModelHost
from backend.engine.llama import native
from backend.engine.llama.model import Model
from backend.engine.sampling import Sampling
from backend.errors import ParlourError, WorkerDied
from backend.workers import worker as workers
from backend.workers.priorities import Priorities
from tests.support.direct import Direct, chat, loading, prose
from tests.support.random_models import Shape, write_model
from tests.support.waiting import until, until_idle

ENDLESS = Sampling(ignore_eos=True, temperature=1)


@pytest.fixture
async def host(profile):
    host = ModelHost(profile.load_marks, Priorities(), MemoryBudget(), lambda: 0)
    yield host
    await host.close()


def written(model, **sampling):
    options = {"max_tokens": 40, "temperature": 1, "seed": 1} | sampling
    return [token.id for token in model.fresh(chat("Hello"), **options)]


def test_each_sampling_option_has_its_effect(random_models):
    model = Direct(random_models["dense"])
    greedy = written(model, temperature=0)
    assert written(model) == written(model) != written(model, seed=2)
    assert written(model) != greedy
    for narrowest in ({"top_k": 1}, {"top_p": 0.0}, {"min_p": 1.0}):
        assert written(model, **narrowest) == greedy
    for penalty in ({"repeat_penalty": 5}, {"frequency_penalty": 2}, {"presence_penalty": 2}):
        assert len(set(written(model, temperature=0, **penalty))) > len(set(greedy))
        assert written(model, temperature=0, repeat_window=0, **penalty) == greedy


def test_the_models_own_recommendations_apply(tmp_path, random_models):
    favourite = written(Direct(random_models["dense"]), temperature=0)[0]
    extra = {"general.sampling.top_k": 1, "tokenizer.ggml.suppress_tokens": [favourite]}
    model = Direct(write_model(tmp_path / "m.gguf", "dense", Shape(extra=extra)))
    assert written(model, seed=1) == written(model, seed=2) != written(model, top_k=40)
    assert favourite not in written(model)


@pytest.mark.parametrize("ending", [0, 2])
def test_every_end_of_turn_token_ends_a_reply(tmp_path, ending):
    others = [token for token in range(269) if token != ending]
    shape = Shape(extra={"tokenizer.ggml.suppress_tokens": others})
    model = Direct(write_model(tmp_path / "m.gguf", "dense", shape))
    finished = model.generate(chat("Hello"), max_tokens=9, ignore_eos=False)
    assert (finished.reason, finished.usage.completion_tokens, model.text) == ("stop", 1, "")


def test_finish_reasons_and_usage(smol):
    model = Direct(smol, context=256)
    finished = model.generate(Prompt("One, two, three,"), max_tokens=6)
    assert (finished.reason, model.text) == ("length", " four, five, six,")
    assert (finished.usage.prompt_tokens, finished.usage.completion_tokens) == (6, 6)
    finished = model.generate(Prompt("One, two, three,"), max_tokens=9, stop=("ive, s",))
    assert (finished.reason, model.text) == ("stop", " four, f")


def test_a_reply_is_uncapped_until_the_context_is_full(random_models):
    finished = Direct(random_models["dense"], context=512).generate(chat("Hi"), max_tokens=None)
    assert finished.reason == "context"
    assert finished.usage.prompt_tokens + finished.usage.completion_tokens == 512


async def test_too_little_memory_gets_a_plain_message(host, random_models):
    with pytest.raises(ParlourError, match=r"needs .* of memory, and this computer has"):
        await host.load(
            Load("llama.cpp", str(random_models["dense"]), Facts("chat", "llama", 10**13))
        )


async def test_an_embedding_model_embeds_and_does_not_chat(host, tmp_path):
    path = write_model(tmp_path / "m.gguf", "dense", Shape(extra={"llama.pooling_type": 1}))
    load = loading(path)
    rows = np.array((await host.call(load, Embed(("one", "two", "one")))).rows)
    assert rows[0] @ rows[2] == pytest.approx(1, abs=1e-4)
    assert rows[0] @ rows[1] < 0.99
    with pytest.raises(ParlourError, match="cannot generate"):
        await host.call(load, Generate(chat("Hi")))


async def test_a_cancelled_request_sends_no_late_events(host, random_models):
    load, events = loading(random_models["dense"]), []
    writing = asyncio.create_task(host.call(load, Generate(chat("Hi"), ENDLESS), events.append))
    await until(lambda: len(events) > 5)
    writing.cancel()
    seen = len(events)
    finished = await host.call(load, Generate(chat("Hi"), Sampling(max_tokens=1)))
    assert (len(events), finished.usage.completion_tokens) == (seen, 1)


async def test_a_killed_worker_costs_one_request(host, random_models):
    load = loading(random_models["dense"])
    with pytest.raises(WorkerDied, match="shut down"):
        await host.call(load, Generate(chat("Hi"), ENDLESS), lambda _: host.worker.kill())
    assert await host.call(load, Generate(chat("Hi"), Sampling(max_tokens=1)))


async def test_a_hung_worker_is_replaced(host, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.2)
    worker = await host.load(load := Load("repeater", "repeater"))
    psutil.Process(worker.pid).suspend()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(host.call(load, Generate(chat("Hi"))), 0.1)
    await until(lambda: not worker.alive)
    assert await host.call(load, Generate(chat("Hi")))


async def test_a_worker_on_hold_computes_nothing(host, smol):
    load, events = loading(smol), []
    request = Generate(chat(prose(2000)), Sampling(max_tokens=1))
    writing = asyncio.create_task(host.call(load, request, events.append))
    await until(lambda: events)
    host.slot.hold(True)
    await until_idle(host)
    assert not any(isinstance(event, Token) for event in events)
    host.slot.hold(False)
    await writing


async def test_a_template_that_never_ends_is_stopped_and_remembered(host, tmp_path):
    endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    load = loading(write_model(tmp_path / "m.gguf", "dense", template=endless))
    with pytest.raises(WorkerDied, match="over 5 seconds"):
        await host.load(load)
    assert await host.slot.crashed_before(load)


def test_threads_are_given_up_to_other_programs_and_taken_back(monkeypatch):
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 4)
    free, counts = cores.FreeCores(3), []
    for busy in (0.3, 2, 4, 1):
        monkeypatch.setattr(cores, "seconds_used_by_others", lambda n=busy: n * time.perf_counter())
        time.sleep(2 * cores.PAUSE_SECONDS)
        with free.watching():
            time.sleep(cores.WATCHED_SECONDS)
        counts.append(free.count)
    assert counts == [3, 2, 1, 3]


def test_workers_die_with_their_parent():
    script = (
        "import asyncio; from backend.workers.worker import Program, Worker\n"
        "from backend.engine.contract import Load\n"
        "async def main():\n"
        "    worker = Worker(Program('backend.engine.repeater:Repeater'))\n"
        "    await worker.call(Load('repeater', 'repeater')); print(worker.pid, flush=True)\n"
        "    await asyncio.sleep(60)\n"
        "asyncio.run(main())"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    _, alive = psutil.wait_procs([worker], timeout=3)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def test_a_load_that_lacks_memory_is_tried_with_less_and_says_so(random_models, monkeypatch):
    real = Model._try

    def short_of_memory(self, plan):
        native.recent_errors.append("failed to allocate buffer")
        return plan.context < 4096 and real(self, plan)

    monkeypatch.setattr(Model, "_try", short_of_memory)
    loaded = Direct(random_models["dense"]).loaded
    assert "first try at loading failed" in loaded.notice
    assert loaded.context == 2048
    with pytest.raises(ParlourError, match="not enough memory"):
        Direct(random_models["dense"], context=4096)
