"""The waits that users feel, from Send to the first token, beside llama-server."""

import argparse
import asyncio
import inspect
import os
import shutil
import statistics
import tempfile
import textwrap
import time
from collections import defaultdict
from contextlib import ExitStack

from backend.conversation.messages import Details, Draft, Message, Text
from backend.conversation.prompt import prompt_for
from backend.engine.contract import Prepare
from backend.engine.prompting.context_window import reply_room
from backend.store import chats
from benchmarks.harness import compare, heading, passage, row, session, settle
from benchmarks.peers import LlamaServer, WhisperServer

CONTEXT = 8192
SHORT_CONTEXT = 2048
QUESTION = "\n\nWhat is the main point of this passage, in one sentence?"
CHARACTERS_PER_TOKEN = 4.35
FIRST = {"max_tokens": 1, "temperature": 0}
FUNCTIONS = (
    textwrap.shorten,
    shutil.which,
    statistics.median,
    shutil.copymode,
    textwrap.indent,
    statistics.mode,
    shutil.copy,
)
NGRAM_OPTIONS = ("ngram-mod", "ngram-simple", "ngram-map-k")


def tokens_of_text(number, tokens):
    return passage(number, int(tokens * CHARACTERS_PER_TOKEN))


async def pasting(options):
    waits = {pause: [] for pause in (15, 3, 0)}
    theirs = []
    with LlamaServer(options.llama_server, options.model, CONTEXT) as peer:
        async with session(options.model, context=CONTEXT) as ours:
            await ours.ready()
            for run in range(options.runs):
                for pause, seconds in waits.items():
                    await settle(ours)
                    # The same passage each time, but for a first word that defeats every cache.
                    ours.chat.type(text := f"{pause + 10}{run}. {tokens_of_text(run, 2000)}")
                    if pause:
                        await ours.type(QUESTION, pause)
                    else:
                        ours.chat.type(text + QUESTION)
                    seconds.append((await ours.send(**FIRST)).first_token_s)
                await settle(ours)
                theirs.append(
                    (await asyncio.to_thread(peer.chat, [text + QUESTION], **FIRST)).first_token_s
                )
    compare("paste 2,000 tokens, type for 15 s, Send", waits[15], theirs, "s")
    compare("the same, sent after 3 s", waits[3], theirs, "s")
    row(
        "share of those 3 s saved",
        f"{(statistics.median(theirs) - statistics.median(waits[3])) / 3:.0%}",
        "",
        "",
    )
    compare("the same, sent at once", waits[0], theirs, "s")


async def stored_chat(ours, texts):
    """A chat that the model has read, as after its last reply."""
    roles = (("user", Details()), ("assistant", Details(ending="stop")))
    messages = [
        Message(roles[i % 2][0], (Text(text),), roles[i % 2][1]) for i, text in enumerate(texts)
    ]
    services = ours.services
    conversation = await services.database.write(
        chats.extend, services.chats.new_conversation(), None, messages
    )
    await ours.chat.open(conversation.chat.id)
    prompt = prompt_for(conversation, Draft(".").as_message())
    await ours.ready()
    await asyncio.sleep(1)  # a request made before the window's own would give way to it
    await services.hosts["chat"].call(
        services.manager.load_request(ours.chat.model), Prepare(prompt)
    )
    return conversation.chat.id


async def restarting(options):
    texts = [tokens_of_text(30 + turn, 495) for turn in range(8)]
    ours_waits, restored = [], []
    with tempfile.TemporaryDirectory() as folder:
        home, slots = f"{folder}/home", ("--slot-save-path", folder)
        async with session(options.model, folder=f"{folder}/first", context=CONTEXT) as ours:
            chat = await stored_chat(ours, texts)
        began = time.perf_counter()
        with LlamaServer(options.llama_server, options.model, CONTEXT, *slots) as peer:
            loaded = time.perf_counter() - began
            cold = loaded + peer.chat([*texts, "Thanks."], **FIRST).first_token_s
            # Its slot is saved where the next turn will go on, which is the best case for it.
            messages = [
                {"role": ("user", "assistant")[i % 2], "content": t}
                for i, t in enumerate([*texts, "§"])
            ]
            history = peer.post("/apply-template", {"messages": messages})["prompt"].rpartition(
                "§"
            )[0]
            peer.post("/completion", {"prompt": history, "n_predict": 0})
            peer.post("/slots/0?action=save", {"filename": "slot"})
        for run in range(5):
            question = f"Can you sum that up in {run + 2} sentences?"
            shutil.copytree(f"{folder}/first", home)
            os.sync()  # or the first commit would wait for this copy to reach the disk
            began = time.perf_counter()
            async with session(folder=home, chat=chat) as ours:
                ours.chat.type(question)
                ours_waits.append((await ours.send(began, **FIRST)).first_token_s)
            shutil.rmtree(home)
            began = time.perf_counter()
            with LlamaServer(options.llama_server, options.model, CONTEXT, *slots) as peer:
                peer.post("/slots/0?action=restore", {"filename": "slot"})
                restored.append(
                    time.perf_counter()
                    - began
                    + peer.chat([*texts, question], **FIRST).first_token_s
                )
    compare("restart, reopen a 4,000-token chat, send at once", ours_waits, [cold], "s")
    compare("the same, the peer restoring a saved slot", ours_waits, restored, "s")


async def overflowing(options):
    """The peer's client drops the oldest exchanges until the rest fits, as chat apps do."""
    texts = [tokens_of_text(50 + turn, 60) for turn in range(18)]
    sampling = {"max_tokens": 48, "ignore_eos": True, "seed": 1}
    waits = ([], [])
    with LlamaServer(options.llama_server, options.model, SHORT_CONTEXT) as peer:
        peer.chat([*texts, "."], **FIRST)
        async with session(options.model, context=SHORT_CONTEXT) as ours:
            await stored_chat(ours, texts)
            while len(waits[0]) < options.turns:
                question = tokens_of_text(70 + len(texts), 60)
                await asyncio.sleep(options.pause / 2)
                await ours.type(question, options.pause / 2)
                timed = await ours.send(**sampling)
                texts += [question, timed.text]
                waits[0].extend([timed.first_token_s] * bool(ours.chat.fit.forgotten))
        first = 0
        for end in range(19, len(texts), 2):
            while sum(
                len(peer.post("/tokenize", {"content": t})["tokens"]) + 5 for t in texts[first:end]
            ) > SHORT_CONTEXT - reply_room(SHORT_CONTEXT):
                first += 2
            waits[1].extend([peer.chat(texts[first:end], **FIRST).first_token_s] * bool(first))
            if len(waits[1]) == options.peer_turns:
                break
    work = f"worst turn of {options.turns} past the context limit, {options.pause} s apart"
    compare(work, [max(waits[0])], [max(waits[1])], "s")


async def dictating(options):
    from benchmarks.dictation import dictate, joined, load_clips, np, quiet

    clips, waits = load_clips(options.clips), ([], [])
    with (
        LlamaServer(options.llama_server, options.model, CONTEXT) as peer,
        WhisperServer(options.whisper_server, options.speech_model) as listener,
    ):
        async with session(
            options.model, options.speech_model, context=CONTEXT, language="en"
        ) as ours:
            await ours.ready()
            await dictate(ours.services, clips[1][0])
            peer.chat(["Hello"], **FIRST)
            for run in range(options.runs):
                samples = np.concatenate([joined(clips, 28, 5 * run)[0], quiet(0.3)])
                await settle(ours)
                _, stopped, text = await dictate(ours.services, samples, ours.chat.type)
                ours.chat.type(text)
                waits[0].append((await ours.send(stopped, **FIRST)).first_token_s)
                await settle(ours)
                seconds, text = listener.transcribe(samples)
                waits[1].append(seconds + peer.chat([text], **FIRST).first_token_s)
    compare("dictate 30 s, stop and send", *waits, "s")


def writing_tasks(run):
    text = passage(90 + run, 700).replace(" the ", " teh ", 2)
    code = textwrap.dedent(inspect.getsource(FUNCTIONS[run % len(FUNCTIONS)]))[:800]
    return {
        "proofreading": (
            f"Repeat this text exactly, fixing only the spelling mistakes:\n\n{text}",
            0,
        ),
        "code edits": (
            f"Add type hints to this function and print all of it:\n\n```python\n{code}\n```",
            0,
        ),
        "prose, default sampling": (
            f"Write a story about {('a fox', 'the sea', 'a clock')[run % 3]}.",
            0.7,
        ),
        "a summary, default sampling": (
            f"{passage(95 + run, 700)}\n\nExplain this to a beginner.",
            0.7,
        ),
    }


async def writing(options):
    speeds = defaultdict(list)
    with ExitStack() as servers:
        peers = {
            kind: servers.enter_context(
                LlamaServer(options.llama_server, options.model, CONTEXT, "--spec-type", kind)
            )
            for kind in ("none", *NGRAM_OPTIONS)
        }
        async with session(options.model, context=CONTEXT) as ours:
            for run in range(options.writing_runs):
                for name, (text, heat) in writing_tasks(run).items():
                    sampling = {"temperature": heat, "seed": run, "max_tokens": 128}
                    sampling["ignore_eos"] = options.random
                    ours.chat.type(text)
                    speeds[name, "Parlour"].append((await ours.send(**sampling)).tokens_per_s)
                    await settle(ours)
                    for kind in ["none"] if heat else peers:
                        speeds[name, kind].append(peers[kind].chat([text], **sampling).tokens_per_s)
    # The texts differ widely in speed, and only this mean keeps the ratio that of the two figures.
    mean = statistics.geometric_mean
    for name in writing_tasks(0):
        mine = speeds[name, "Parlour"]
        compare(f"writing speed: {name}", mine, speeds[name, "none"], "tokens/s", mean)
        if speeds[name, NGRAM_OPTIONS[0]]:
            best = max(NGRAM_OPTIONS, key=lambda kind: mean(speeds[name, kind]))
            compare(f"the same, the peer with `{best}`", mine, speeds[name, best], "tokens/s", mean)


PARTS = {part.__name__: part for part in (pasting, restarting, overflowing, dictating, writing)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_server")
    parser.add_argument("model")
    for name in ("--whisper-server", "--speech-model", "--clips"):
        parser.add_argument(name, help="for the dictation row, which is left out without it")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--writing-runs", type=int, default=7)
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument("--peer-turns", type=int, default=20, help="fewer can only favour the peer")
    parser.add_argument("--pause", type=int, default=20)
    parser.add_argument("--random", action="store_true", help="the model's weights are random")
    options = parser.parse_args()
    heading("Work", "Parlour", "llama-server", "Ratio")
    for name in options.parts:
        if name != "dictating" or options.clips:
            asyncio.run(PARTS[name](options))
