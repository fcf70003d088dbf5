"""Reading and writing speed beside llama-server, and how soon Stop takes effect."""

import argparse
import asyncio
import random
import time

from backend.engine import worker
from backend.engine.contract import Forget, Token
from backend.engine.sampling import Sampling
from benchmarks.harness import compare, heading, passage, row, session, spread
from benchmarks.peers import LlamaServer

TOPICS = [
    "a lighthouse keeper",
    "how bread rises",
    "a walk in the hills",
    "the first railways",
    "why cats purr",
]


async def stop_delay(ours, text, *, writing):
    """From Stop until the worker answers the next request."""
    await ours.new_chat()
    ours.chat.type(text)
    await ours.chat.set_up(sampling=Sampling(ignore_eos=True))
    reply, tokens = await ours.chat.send(), []
    reply.happened.connect(lambda event: isinstance(event, Token) and tokens.append(event))
    while writing and not tokens:
        await asyncio.sleep(0.01)
    await asyncio.sleep(
        random.uniform(0.05, 0.3) if writing else random.uniform(0.1, 1) * ours.reading_seconds / 2
    )
    assert bool(tokens) == writing and not reply.ended.is_set()
    ours.chat.model, model = None, ours.chat.model  # nothing is read ahead meanwhile
    began = time.perf_counter()
    reply.stop()
    await reply.ended.wait()
    await ours.services.hosts["chat"].worker.call(Forget("none"))
    ours.chat.model = model
    return 1000 * (time.perf_counter() - began)


async def main(options):
    reading, writing = ([], []), ([], [])
    with LlamaServer(options.llama_server, options.model, 8192) as peer:
        async with session(options.model, context=8192) as ours:
            await ours.ready()
            print(f"Device: {ours.services.hosts['chat'].status.loaded.device}")
            for run in range(-1, options.runs):  # the first only warms both up
                for text, most, figures in (
                    (passage(run + 1, options.characters if run >= 0 else 1500), 1, reading),
                    (f"Write a long story about {TOPICS[run % 5]}.", options.tokens, writing),
                ):
                    sampling = {
                        "max_tokens": most,
                        "ignore_eos": True,
                        "seed": run + 1,
                        "temperature": 0.8,
                    }
                    await ours.new_chat()
                    await asyncio.sleep(0.7)
                    ours.chat.type(text)
                    pair = await ours.send(**sampling), None
                    await asyncio.sleep(3)  # Parlour reads ahead after a reply
                    pair = pair[0], await asyncio.to_thread(peer.chat, [text], **sampling)
                    assert pair[0].prompt_tokens == pair[1].prompt_tokens
                    for side, timed in zip(figures, pair, strict=True) if run >= 0 else ():
                        side.append(
                            timed.tokens_per_s
                            if most > 1
                            else timed.prompt_tokens / timed.first_token_s
                        )
                        if most == 1:
                            tokens, ours.reading_seconds = timed.prompt_tokens, timed.first_token_s
            heading("Work", "Parlour", "llama-server", "Ratio")
            compare(f"reading about {round(tokens, -2)} tokens", *reading, "tokens/s")
            compare(f"writing {options.tokens} tokens", *writing, "tokens/s")
            for name, is_writing in (("writing", True), ("reading", False)):
                texts = [
                    "Count." if is_writing else passage(20 + n, options.characters)
                    for n in range(6)
                ]
                row(
                    f"Stop while {name}",
                    spread([await stop_delay(ours, t, writing=is_writing) for t in texts], " ms"),
                    "",
                    "",
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_server")
    parser.add_argument("model")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--characters", type=int, default=4500)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--bundle", help="the packaged program, to time its engine instead")
    options = parser.parse_args()
    if options.bundle:
        worker.worker_command = lambda: [options.bundle, worker.WORKER_FLAG]
    asyncio.run(main(options))
