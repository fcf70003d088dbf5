import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.command_line import PARLOUR, parlour, parlour_json, refusal
from tests.support.random_models import Shape, write_model


def test_a_pulled_model_knows_the_capital_of_france(smol):
    parlour("add", smol)
    answer = parlour_json(
        "ask", "--temperature", 0, "--max-tokens", 12, "What is the capital of France?"
    )
    assert "Paris" in answer["text"]
    assert set(answer["timings"]) == {"first_token_s", "tokens_per_s"}
    again = parlour_json("ask", "--chat", answer["chat"], "--max-tokens", 1, "And of Italy?")
    assert again["usage"]["cached_tokens"] >= answer["usage"]["prompt_tokens"]  # from the snapshot
    assert [(c["id"], c["title"]) for c in parlour_json("chats")] == [
        (answer["chat"], "What is the capital of France?")
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_prompt_is_read_from_standard_input_however_it_was_saved(encoding):
    typed = "Le café est très bon.\r\nDéjà vu.".encode(encoding)
    assert (
        parlour("ask", "-m", "repeater", "-", stdin=typed).stdout
        == "Le café est très bon.\nDéjà vu.\n"
    )


def test_sampling_flags_reach_the_engine():
    assert parlour_json("ask", "-m", "repeater", "--stop", " c", "a b c d")["text"] == "a b"
    assert (
        parlour_json("ask", "-m", "repeater", "--max-tokens", 1, "a b")["finish_reason"] == "length"
    )


def test_bad_requests_get_a_sentence_and_store_nothing(random_models):
    assert "parlour pull" in refusal("ask", "Hi")
    assert "no model called nope" in refusal("ask", "-m", "nope", "Hi")
    assert "no chat 123" in refusal("ask", "-m", "repeater", "--chat", 123, "Hi")
    assert "2 MB" in refusal("ask", "-m", "repeater", "-", stdin=b"word " * 500_000)
    assert "room for 224" in refusal(
        "ask", "-m", random_models["dense"], "--context", 256, "x" * 900
    )
    assert parlour_json("chats") == []


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: b"<html>404</html>", "is not a model file"),
        (lambda data: data[:100], "is incomplete"),
        (lambda data: data[:-100], "is incomplete"),
        (lambda data: data[:8] + b"\xff" * 16 + data[24:], "is damaged"),
        (lambda data: data.replace(b"llama", b"vicun"), "cannot run"),
    ],
)
def test_a_bad_file_is_named_as_such(random_models, tmp_path, harm, message):
    (path := tmp_path / "bad.gguf").write_bytes(harm(random_models["dense"].read_bytes()))
    assert message in refusal("ask", "-m", path, "Hi")


def test_an_embedding_model_is_refused_for_chat(minilm):
    assert "is an embedding model" in refusal("ask", "-m", minilm, "Hi")


def test_a_split_model_is_used_in_place_and_left_there(tmp_path):
    (folder := tmp_path / "мои модели").mkdir()
    write_model(folder / "big one.gguf", "dense", Shape(), template=None, split_max_tensors=15)
    first, second, third = sorted(folder.iterdir())
    assert parlour_json("add", second)["path"] == str(first)
    done = parlour("ask", "-m", "big one", "--max-tokens", 2, "Hi")
    assert done.returncode == 0
    assert "no chat template" in done.stderr
    parlour("remove", "big one")
    assert parlour_json("models") == []
    assert first.exists()
    third.unlink()
    assert third.name in refusal("add", first)


def test_ctrl_c_keeps_the_reply_so_far(smol):
    # A run that was started in the background ignores the signal, and so would its children.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [PARLOUR, "ask", "-m", smol, "--ignore-eos", "Count."]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as options:
        shown = options.stdout.read(20)
        options.send_signal(signal.SIGINT)
        assert b"Traceback" not in options.communicate(timeout=20)[1]
    (chat,) = parlour_json("export")
    assert chat["messages"][1]["parts"][0]["text"].startswith(shown.decode())


def test_a_bad_setting_resets_only_itself(profile):
    saved = {"threads": "many", "system_prompt": "Café", "sampling": {"top_k": -4, "max_tokens": 1}}
    profile.settings.write_text(json.dumps(saved, ensure_ascii=False), "utf-16")
    assert parlour_json("ask", "-m", "repeater", "a b")["text"] == "a"
    assert parlour_json("export")[0]["chat"]["setup"]["system"] == "Café"
    profile.settings.write_text("{oops")
    assert "has been moved" in parlour("chats").stderr
    assert profile.settings.with_suffix(".damaged").read_text() == "{oops"


def test_the_doctor_tests_every_worker_and_quotes_no_chat(sound, profile):
    parlour("ask", "-m", "repeater", "my secret")
    report = parlour_json("doctor")
    assert report["healthy"]
    assert "built-in" in report["Microphones"]
    assert "secret" not in json.dumps(report)
    assert profile.root.stat().st_mode & 0o077 == 0


def test_run_is_silent_and_passes_its_arguments_on(tmp_path):
    run = Path(__file__).parent.parent / "run"
    (tmp_path / "backend").mkdir()
    (tmp_path / "backend" / "__init__.py").write_text("raise SystemExit('shadowed')")
    done = subprocess.run(
        [run, "ask", "-m", "repeater", "two words"], capture_output=True, cwd=tmp_path
    )
    assert (done.stdout, done.stderr) == (b"two words\n", b"")


def test_the_users_own_packages_do_not_get_in_the_way(tmp_path):
    for name in ("app", "backend", "ui", "resources", "click", "msgspec"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('not this one')")
    for listed in (str(tmp_path), ".", f":{tmp_path}/other"):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": listed}}
        assert parlour_json("ask", "-m", "repeater", "Hi", **options)["text"] == "Hi"


def test_the_log_tells_what_happened_and_holds_no_chat_text(profile, random_models):
    parlour("ask", "-m", random_models["dense"], "--max-tokens", 3, "zanzibar")
    refusal("ask", "-m", random_models["dense"], "--context", 256, "zanzibar " * 200)
    log = profile.log.read_text()
    for event in ("Loading llama", "Plan(", "Loaded in", "Generate (REPLY)", "TooLong", "ended"):
        assert event in log
    assert "zanzibar" not in log
