"""Reading and writing speed beside llama-server, and how soon Stop takes effect."""

import argparse
import asyncio
import random
import subprocess
import sys
import time

from backend.engine.contract import Forget, Token
from backend.engine.sampling import Sampling
from backend.workers import worker
from benchmarks.harness import compare, heading, passage, row, session, settle, spread
from benchmarks.peers import LlamaServer

TOPICS = [
    "a lighthouse snapshot",
    "how bread rises",
    "a walk in the hills",
    "the first railways",
    "why cats purr",
]


async def stop_delay(ours, text, after, *, writing):
    """From Stop until the worker answers the next request."""
    await ours.new_chat()
    ours.chat.type(text)
    await ours.chat.set_up(sampling=Sampling(ignore_eos=True))
    reply, tokens = await ours.chat.send(), []
    reply.happened.connect(lambda event: isinstance(event, Token) and tokens.append(event))
    while writing and not tokens:
        await asyncio.sleep(0.01)
    await asyncio.sleep(random.uniform(0.1, 1) * after)
    assert bool(tokens) == writing and not reply.ended.is_set()
    ours.chat.model, model = None, ours.chat.model  # nothing is read ahead meanwhile
    began = time.perf_counter()
    reply.stop()
    await reply.ended.wait()
    await ours.services.hosts["chat"].worker.call(Forget("none"))
    ours.chat.model = model
    return 1000 * (time.perf_counter() - began)


async def race(ours, peer, texts, most):
    """Each side's timings. They take turns, because a machine's speed drifts."""
    sides = ([], [])
    for seed, text in enumerate(texts):
        sampling = {"max_tokens": most, "ignore_eos": True, "seed": seed, "temperature": 0.8}
        ours.chat.type(text)
        sides[0].append(await ours.send(**sampling))
        await settle(ours)
        sides[1].append(await asyncio.to_thread(peer.chat, [text], **sampling))
        assert sides[0][-1].prompt_tokens == sides[1][-1].prompt_tokens
    return sides


async def main(options):
    stories = [f"Write a long story about {TOPICS[run % 5]}." for run in range(4 * options.runs)]
    with LlamaServer(options.llama_server, options.model, 8192) as peer:
        async with session(options.model, context=8192) as ours:
            await race(ours, peer, [passage(0, 1500)], 2)  # warms both up
            print(f"Device: {ours.services.hosts['chat'].status.loaded.device}")
            heading("Work", "Parlour", "llama-server", "Ratio")

            texts = [passage(run + 1, options.characters) for run in range(options.runs)]
            sides = await race(ours, peer, texts, 1)
            rates = ([t.prompt_tokens / t.first_token_s for t in side] for side in sides)
            read = sides[0][-1]
            compare(f"reading about {round(read.prompt_tokens, -2)} tokens", *rates, "tokens/s")

            async def write(work, texts):
                sides = await race(ours, peer, texts, options.tokens)
                compare(work, *([t.tokens_per_s for t in side] for side in sides), "tokens/s")

            await write(f"writing {options.tokens} tokens", stories)
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
                try:
                    await write("the same, beside a program that takes one core", stories[:5])
                finally:
                    busy.kill()

            delays = [await stop_delay(ours, "Count.", 0.3, writing=True) for _ in range(6)]
            row("Stop while writing", spread(delays, " ms"), "", "")
            texts = [passage(20 + number, options.characters) for number in range(6)]
            half = read.first_token_s / 2
            delays = [await stop_delay(ours, text, half, writing=False) for text in texts]
            row("Stop while reading", spread(delays, " ms"), "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_server")
    parser.add_argument("model")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--characters", type=int, default=4500)
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--bundle", help="the packaged program, to time its engine instead")
    options = parser.parse_args()
    if options.bundle:
        worker.worker_command = lambda: [options.bundle, worker.WORKER_FLAG]
    asyncio.run(main(options))
