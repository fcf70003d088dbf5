"""Who gets a model and the cores, and when."""

import asyncio
from contextlib import ExitStack, aclosing

import pytest

from backend.chat.asking import Ask
from backend.engine import registry
from backend.engine.contract import Embed, Finished, Generate, Load, Prepare, Token, Transcribe
from backend.engine.facts import Facts
from backend.engine.host import GaveWay
from backend.engine.sampling import Sampling
from backend.workers.messages import ignore
from backend.workers.priorities import Priorities, Priority
from backend.workers.worker import Program
from tests.support.direct import chat, prose
from tests.support.shouting_engine import Whisper
from tests.support.sound import save, spoken
from tests.support.waiting import until

HI = Generate(chat("Hi"))


def echo(name, kind="chat", size=0):
    return Load("repeater", name, Facts(kind, "repeater", size))


class Held:
    held = False

    def hold(self, on):
        self.held = on


@pytest.mark.parametrize("urgent", list(Priority)[:-1])
async def test_more_urgent_work_holds_the_rest(urgent):
    priorities, first, second = Priorities(), Held(), Held()
    for lesser in (each for each in Priority if each > urgent):
        if (urgent, lesser) != (Priority.BACKGROUND, Priority.INDEXING):
            with priorities.claim(second, lesser):
                with priorities.claim(first, urgent):
                    assert (first.held, second.held) == (False, True)
                assert not second.held


async def test_background_work_and_indexing_take_turns():
    priorities, workers = Priorities(), [Held(), Held(), Held()]
    kinds = (Priority.BACKGROUND, Priority.BACKGROUND, Priority.INDEXING)
    with ExitStack() as claims:
        for worker, priority in zip(workers, kinds, strict=True):
            claims.enter_context(priorities.claim(worker, priority))
        for turn in (0, 1, 2, 0):
            await until(lambda turn=turn: not workers[turn].held)
            assert sum(each.held for each in workers) == 2


async def test_callers_who_want_different_models_all_get_their_answers(services):
    host = services.hosts["speech"]
    calls = (
        host.call(echo(name, "speech"), Transcribe(bytes(64_000 * n)), priority=priority)
        for n, (name, priority) in enumerate(zip("abab", (2, 2, 0, 2), strict=True), 1)
        for priority in [Priority(priority)]
    )
    assert [each.duration for each in await asyncio.gather(*calls)] == [1, 2, 3, 4]


async def test_two_recordings_on_different_models_both_finish(services, whisper, tmp_path):
    audio = save(tmp_path / "a.wav", spoken("The weather is very nice this morning."))
    real, echoed = await asyncio.gather(
        *(services.inference.transcribe(audio, ignore, name) for name in (str(whisper), "repeater"))
    )
    assert "weather" in real.text and "seconds of sound" in echoed.text


async def test_the_users_reply_goes_first_and_reading_ahead_gives_way(services):
    host, order = services.hosts["chat"], []
    (worker := await host.load(echo("a"))).hold(True)

    async def call(name, priority):
        await host.call(echo("a"), HI, priority=priority)
        order.append(name)

    tasks = [asyncio.create_task(call(name, Priority.BACKGROUND)) for name in ("one", "two")]
    tasks.append(asyncio.create_task(call("user", Priority.REPLY)))
    await until(lambda: host.busy)
    with pytest.raises(GaveWay):
        await host.call(echo("b"), Prepare(chat("Hi")), priority=Priority.READING_AHEAD)
    worker.hold(False)
    await asyncio.gather(*tasks)
    assert order == ["user", "one", "two"]


async def test_unloading_waits_for_a_request_and_loads_nothing_again(services, random_models):
    (model,) = await services.manager.add(random_models["dense"])
    request = Generate(chat("Hi"), Sampling(max_tokens=300, ignore_eos=True))
    async with aclosing(services.inference.generate(model.name, request)) as stream:
        await anext(stream)
        phases = []
        services.hosts["chat"].changed.connect(lambda status: phases.append(status.phase))
        await services.inference.unload("chat")
        *_, finished = [item async for item in stream]
    assert (finished.usage.completion_tokens, phases) == (300, ["empty"])


async def test_a_busy_client_starves_neither_recordings_nor_embeddings(services, smol, tmp_path):
    endless = Generate(chat("Count."), Sampling(ignore_eos=True))
    audio = save(tmp_path / "a.wav", spoken("Good morning."))
    async with aclosing(services.inference.generate(str(smol), endless)) as stream:
        assert isinstance(await anext(stream), Token)
        assert (await services.inference.transcribe(audio, ignore, "repeater")).text
        assert (await services.inference.embed("repeater", ["a"] * 100)).tokens == 100
        indexing = Embed((prose(50),))
        await services.hosts["embedding"].call(echo("e"), indexing, priority=Priority.INDEXING)
        assert services.hosts["chat"].busy


async def test_the_least_recently_used_model_gives_way(services):
    services.budget.size, hosts = 5 * 10**9, services.hosts

    async def use(kind, size=2 * 10**9):
        await hosts[kind].load(echo(kind, kind, size))
        return {kind for kind, host in hosts.items() if host.status.phase == "ready"}

    for kind in ("chat", "speech", "chat"):
        await use(kind)
    assert await use("embedding") == {"chat", "embedding"}
    assert await use("chat", 6 * 10**9) == {"chat"}
    assert await use("speech", 10**8) == {"chat", "speech"}  # too small to push anything out


async def test_a_new_engine_is_a_module_and_a_line(services, monkeypatch):
    program = Program("tests.support.shouting_engine:Shouter")
    engine = registry.Engine(program, ("chat",), built_in=True)
    monkeypatch.setitem(registry.ENGINES, "shouter", engine)
    assert (await services.inference.ask(Ask("Hi", "shouter"), ignore)).text == "HI"
    token, finished = [item async for item in services.inference.generate("shouter", HI)]
    assert token.text == "HI" and isinstance(finished, Finished)
    load = services.manager.load_request(await services.manager.resolve("shouter", "chat"))
    assert (await services.hosts["chat"].call(load, Whisper("HI"))).text == "hi"
