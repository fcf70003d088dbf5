"""A cache may change the time, never the answer."""

import random

import pytest

from backend.engine import snapshots
from backend.engine.contract import Fit, Forget, Generate, Prepare
from backend.engine.llama import speculation
from backend.engine.llama.cache import Cache
from backend.workers.wire import Packed, Start
from tests.support.direct import Direct, chat, gap, prose
from tests.support.random_models import KINDS

TOLERANCE = 0.1


@pytest.fixture(params=KINDS)
def path(request, random_models):
    return random_models[request.param]


def assert_fresh(model, prompt, reference=None):
    finished = model.generate(prompt)
    reused = model.tokens[0]
    assert gap(reused, (reference or model).fresh(prompt)[0]) < TOLERANCE
    return finished.usage


def converse(model, turns, name=None):
    texts = []
    for turn in range(turns):
        texts.append(prose(250, turn))
        model.generate(chat(*texts, name=name), max_tokens=150, temperature=1, seed=turn)
        texts.append(prose(150, 100 + turn))
    return texts


def test_a_second_turn_reads_only_what_changed(path):
    model = Direct(path)
    first = model.generate(chat(prose(1200)), max_tokens=700, temperature=1, seed=1).usage
    usage = assert_fresh(model, chat(prose(1200), "Rewritten.", "And then?"))
    assert usage.cached_tokens >= first.prompt_tokens - 25


def test_an_edit_far_back_keeps_what_came_before_it(path):
    model = Direct(path)
    texts = converse(model, 6)
    usage = assert_fresh(model, chat(*texts[:2], "Something else entirely."))
    assert usage.cached_tokens >= 200


@pytest.mark.parametrize("kind", ["hybrid", "convolving", "windowed"])
def test_that_edit_does_depend_on_checkpoints(kind, random_models, monkeypatch):
    monkeypatch.setattr(Cache, "checkpoint", lambda *args, **kwargs: None)
    with pytest.raises(AssertionError):
        test_an_edit_far_back_keeps_what_came_before_it(random_models[kind])


def test_the_comparison_would_catch_a_cut_behind_the_window(random_models, monkeypatch):
    monkeypatch.setattr(Cache, "_can_cut", lambda *args: True)
    with pytest.raises(AssertionError):
        test_an_edit_far_back_keeps_what_came_before_it(random_models["windowed"])


@pytest.mark.parametrize("cancel_at", [20, 250, 330])
def test_stopping_in_mid_read_leaves_the_cache_right(path, cancel_at):
    model = Direct(path)
    assert model.generate(chat(prose(3000)), cancel_at) is None
    assert not model.tokens
    usage = assert_fresh(model, chat(prose(3000)))
    assert usage.cached_tokens < usage.prompt_tokens
    assert usage.cached_tokens > 0 or cancel_at == 20


def test_after_reading_ahead_send_reads_nothing(path):
    model = Direct(path)
    model.prepare(chat(prose(900)))
    usage = assert_fresh(model, chat(prose(900)))
    assert usage.cached_tokens == usage.prompt_tokens


def test_more_typing_costs_only_what_was_typed(path):
    model = Direct(path)
    model.prepare(chat(prose(900)))
    usage = assert_fresh(model, chat(prose(900) + "ing"))
    assert usage.prompt_tokens - usage.cached_tokens < 25


def test_reading_ahead_gives_way_to_another_request(path):
    model = Direct(path)
    model.queue.obey(Start(0, Packed.of(Prepare(chat(prose(3000))))))
    job = model.queue.take(0)
    job.emit = lambda event: (
        isinstance(event, Fit) or model.queue.obey(Start(1, Packed.of(Generate(chat("x")))))
    )
    model.engine.handle(job)
    assert 0 < len(model.cache.tokens) < 200


def test_checkpoints_stay_within_their_budget(random_models):
    model = Direct(random_models["hybrid"])
    model.generate(chat("Hello"))
    model.cache.budget = 4 * len(model.cache.checkpoints[0].state)
    converse(model, 6)
    assert len(model.cache.checkpoints) <= 4
    assert any(point.before_reply for point in model.cache.checkpoints)


def test_a_restart_reads_nothing_again_not_even_to_regenerate(path, tmp_path):
    before = Direct(path, snapshots=str(tmp_path))
    texts = converse(before, 3, name="a")
    before.engine.rest()
    usage = assert_fresh(Direct(path, snapshots=str(tmp_path)), chat(*texts[:-1], name="a"))
    assert usage.prompt_tokens - usage.cached_tokens < 25


def test_a_side_request_does_not_cost_the_chat_its_cache(path, tmp_path):
    model = Direct(path, snapshots=str(tmp_path))
    model.prepare(chat(prose(900), name="a"))
    model.generate(chat("Give this a title."))
    usage = assert_fresh(model, chat(prose(900), name="a"))
    assert usage.prompt_tokens - usage.cached_tokens < 25


@pytest.mark.parametrize("harm", ["flip", "cut", "empty", "other context"])
def test_a_damaged_or_stale_snapshot_is_dropped_quietly(random_models, tmp_path, harm):
    folder = tmp_path / "snapshots"
    before = Direct(random_models["hybrid"], snapshots=str(folder))
    before.generate(prompt := chat(prose(900), name="a"))
    before.engine.rest()
    (file,) = folder.iterdir()
    data = file.read_bytes()
    harmed = {"flip": data[:-9000] + b"????" + data[-8996:], "cut": data[:-9], "empty": b""}
    file.write_bytes(harmed.get(harm, data))
    context = 2048 if harm == "other context" else None
    after = Direct(random_models["hybrid"], snapshots=str(folder), context=context)
    assert assert_fresh(after, prompt).cached_tokens == 0


def test_snapshots_are_capped_and_go_with_their_chat(random_models, tmp_path, monkeypatch):
    folder = tmp_path / "snapshots"
    model = Direct(random_models["dense"], snapshots=str(folder))
    for name in "abcd":
        model.generate(chat(name + prose(500), name=name))
        model.engine.rest()
        if name == "a":
            monkeypatch.setattr(
                snapshots, "MOST_BYTES", 2.5 * next(folder.iterdir()).stat().st_size
            )
    assert sorted(file.name[0] for file in folder.iterdir()) == ["c", "d"]
    model.generate(chat("Unsaved", name="d"))
    model.run(Forget("d"))
    model.engine.rest()
    assert [file.name[0] for file in folder.iterdir()] == ["c"]


@pytest.mark.parametrize("temperature", [0, 0.7])
def test_drafts_right_or_wrong_change_no_token(path, monkeypatch, temperature):
    model = Direct(path)
    options = {"max_tokens": 200, "temperature": temperature, "seed": 3}
    monkeypatch.setattr(speculation.Speculator, "propose", lambda *args: [])
    plain = model.fresh(chat(prose(700)), **options)
    ids, rng, accepted = [token.id for token in plain], random.Random(0), []

    def propose(self, costs, read_seconds, waiting, most, redo):
        draft = ids[len(model.tokens) :][: min(most, rng.randrange(20), max(0, 64 - waiting))]
        if draft and rng.random() < 0.6:
            draft[rng.randrange(len(draft))] = 77
        accepted.append(len(draft))
        return draft

    monkeypatch.setattr(speculation.Speculator, "propose", propose)
    drafted = model.fresh(chat(prose(700)), **options)
    assert len(accepted) < 100
    # Rounding may part the two at a near-tie, but not early.
    agreed = next((i for i, token in enumerate(drafted) if token.id != ids[i]), len(ids))
    assert agreed > 60
    assert (
        max(gap(one, other) for one, other in zip(drafted[:agreed], plain, strict=False))
        < TOLERANCE
    )


@pytest.mark.parametrize("seed", range(2))
def test_any_sequence_of_actions_agrees_with_a_fresh_read(path, tmp_path, seed):
    def start():
        return Direct(path, snapshots=str(tmp_path / "snapshots"), context=1536)

    rng, model, reference = random.Random(seed), start(), Direct(path, context=1536)
    histories, drafts, name = {"a": [], "b": []}, {"a": "", "b": ""}, "a"
    trims = reuses = 0
    for step in range(120):
        history = histories[name]
        actions = ["type", "edit", "send", "cancel", "branch", "switch", "restart"]
        match action := rng.choices(actions, [4, 2, 7, 2, 1, 1, 1])[0]:
            case "type":
                drafts[name] = (drafts[name] + prose(rng.choice([2, 30, 300]), step))[:600]
            case "edit":
                at = rng.randint(0, len(drafts[name]))
                drafts[name] = f"{drafts[name][:at]}?{drafts[name][at + 3 :]}"
            case "branch":
                del history[-2 * rng.randint(1, 2) :]
            case "switch":
                name = "b" if name == "a" else "a"
            case "restart":
                model.engine.rest()
                model = start()
        prompt = chat(*histories[name], drafts[name] or ".", name=name)
        if action == "send":
            usage = model.generate(prompt, max_tokens=rng.choice([3, 160])).usage
            assert gap(model.tokens[0], reference.fresh(prompt)[0]) < TOLERANCE
            trims += model.events[0].forgotten > 0
            reuses += usage.cached_tokens > 0
            history += [drafts[name] or ".", prose(120, step)]
            drafts[name] = ""
        elif action == "cancel":
            model.generate(prompt, rng.randrange(300), max_tokens=50)
        else:
            model.prepare(prompt, rng.choice([None, None, rng.randrange(300)]))
    assert trims and reuses > 20
