"""Kills, read-only folders, sleep, and what a chat leaves behind or sends out."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import apsw
import psutil

from backend.engine.sampling import Sampling
from backend.models.library import Library
from backend.store import chats
from backend.store.database import connect
from backend.store.migrations import MIGRATIONS
from tests.support import files
from tests.support.command_line import PARLOUR, parlour, parlour_json
from tests.support.direct import prose
from tests.support.sound import save, spoken
from tests.support.waiting import until
from tests.test_transfer import CHATGPT

KILLS = int(os.environ.get("PARLOUR_KILLS", 8))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_kill_at_any_moment_loses_nothing_that_was_acknowledged(
    profile, hub, random_models, tmp_path
):
    weights = random_models["hybrid"].read_bytes()
    hub.repos["maker/model"] = {f"{seed}.gguf": weights for seed in range(KILLS)}
    parlour("add", random_models["hybrid"])
    streamed = 0
    for seed in range(KILLS):
        (export := tmp_path / "export.json").write_text(
            json.dumps([CHATGPT | {"id": f"{seed} {n}"} for n in range(300)])
        )
        with psutil.Popen(
            [sys.executable, "-m", "tests.support.chaos", str(seed), export], stdout=subprocess.PIPE
        ) as app:
            app.stdout.readline()
            while seed % 3 == 0 and not json.loads(app.stdout.readline()).get("shown"):
                pass  # so that some kills come in mid-reply, however slow the machine
            time.sleep(random.Random(seed).uniform(0, 2.5))
            assert app.poll() is None
            workers = app.children()
            app.kill()
            killed_at = time.time()
            notes = [json.loads(line) for line in app.stdout if line.endswith(b"\n")]
        while any(map(is_alive, workers)):
            assert time.time() < killed_at + 10, "a worker was left behind"
            time.sleep(0.02)
        deleted = {note.get("deleting") for note in notes} - {
            note.get("restored") for note in notes
        }
        with closing(connect(profile.database, MIGRATIONS)) as db:
            assert db.pragma("quick_check") == "ok"
            for note in (each for each in notes if each.get("chat") not in deleted | {None}):
                stored = {
                    message.id: message.text for message in chats.all_messages(db, note["chat"])
                }
                if "sent" in note:
                    assert note["sent"] in stored.values()
                elif note["at"] < killed_at - 1:
                    assert len(stored[note["reply"]]) >= note["shown"]
                    streamed += note["shown"] > 0
            assert not db.execute("SELECT count(*) FROM chats WHERE leaf IS NULL").get
        assert all(
            Path(model.path).read_bytes() == weights for model in Library(profile.models).models()
        )
        with closing(apsw.Connection(str(profile.root / "migrating/chats.db"))) as db:
            tables = db.execute(
                "SELECT count(*) FROM sqlite_schema WHERE name GLOB '[ab][0-9]*'"
            ).get
            assert tables == 2 * max(0, db.pragma("user_version") - len(MIGRATIONS))
    assert streamed


async def test_the_window_and_the_command_line_write_at_once(user, tmp_path):
    (export := tmp_path / "export.json").write_text(
        json.dumps([CHATGPT | {"id": str(n)} for n in range(2000)])
    )
    importing = asyncio.create_task(asyncio.to_thread(parlour_json, "import", export))
    sent = 0
    while not importing.done():
        assert (await user.say(f"message {(sent := sent + 1)}")).details.ending == "stop"
    assert (importing.result()["added"], sent > 3) == (2000, True)


def test_commands_that_start_together_share_a_new_store():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: parlour_json("ask", "-m", "repeater", number), range(4)))
    assert len(parlour_json("chats")) == 4


def test_a_read_only_folder_is_named(profile):
    parlour("ask", "-m", "repeater", "Hi")
    profile.database.chmod(0o400)
    profile.root.chmod(0o500)
    # Root may write anywhere, unless it gives that right up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run(
        [*unprivileged, PARLOUR, "ask", "-m", "repeater", "Hi"], capture_output=True, text=True
    )
    assert (done.returncode, "cannot be written" in done.stderr) == (1, True)


async def test_a_reply_outlasts_a_pause_of_its_worker_and_the_loss_of_its_file(
    user, random_models, tmp_path
):
    (copy := tmp_path / "copy.gguf").write_bytes(random_models["dense"].read_bytes())
    await user.use(copy)
    await user.chat.set_up(sampling=Sampling(ignore_eos=True, max_tokens=2000))
    await user.begin("Hi")
    await until(lambda: user.chat.reply.message.parts)
    (worker := psutil.Process(user.services.hosts["chat"].worker.pid)).suspend()
    copy.unlink()
    await asyncio.sleep(1)
    worker.resume()
    assert (await user.answered()).details.usage.completion_tokens == 2000


def test_no_process_opens_a_network_connection(tmp_path, smol, whisper, minilm):
    for model in (smol, whisper, minilm):
        parlour("add", model)
    document = files.pdf(tmp_path / "a.pdf", *(prose(90, page) for page in range(60)))
    attached = ["--attach", document, "--attach", save(tmp_path / "a.ogg", spoken("Good morning."))]
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=socket", "-o", log := tmp_path / "trace"]
    subprocess.run(
        [*trace, PARLOUR, "ask", "--context", "1024", "--max-tokens", "1", *attached, "Hi"],
        check=True,
    )
    assert log.read_text().count("+++ ") > 5  # it followed the workers
    assert "AF_INET" not in log.read_text()


async def test_memory_is_flat_over_many_turns(services, random_models):

    await services.manager.add(random_models["hybrid"])
    await services.settings.update(context=512, sampling=Sampling(max_tokens=8))
    chat, held = services.open_chat(), []
    await chat.open(chat.conversation)
    for turn in range(500):
        chat.type(prose(60, turn))
        await (await chat.send()).ended.wait()
        held.append(
            sum(
                psutil.Process(pid).memory_info().rss
                for pid in (None, services.hosts["chat"].worker.pid)
            )
        )
    assert held[-1] - held[100] < 15_000_000
