"""Indexing beside llama-server, finding passages in a long manual, and searching 100,000."""

import argparse
import asyncio
import json
import random
import time
from pathlib import Path

import numpy as np

from backend.chat.messages import Passage
from backend.documents.vectors import pack
from backend.engine.contract import Embed
from backend.engine.worker import ignore
from backend.store import passages
from benchmarks.harness import compare, heading, passage, row, session, spread
from benchmarks.peers import Server

# Model-labelled: a reworded question, and words of the passage that answers it.
QUESTIONS = json.loads(Path(__file__).with_name("questions.json").read_text())


async def found_share(services, conversation, document):
    hits = 0
    for question, answer in QUESTIONS:
        found = await services.retrieval.search(conversation, [document], question)
        hits += any(answer in " ".join(each.text.split()) for each in found)
    return f"{hits} of {len(QUESTIONS)}"


async def main(options):
    heading("Measure", "Parlour", "llama-server", "Ratio")
    async with session() as ours:
        services, conversation = ours.services, ours.chat.conversation
        database, began = services.database, time.perf_counter()
        document = (
            await services.attacher.attach(Path(options.manual), database, "", 1000, ignore)
        ).document
        await services.retrieval.search(conversation, [document], "first question")
        content = await database.read(passages.of, document)
        row(
            f"attaching {content[-1].page} pages, to the first full-text result",
            f"{time.perf_counter() - began:.2f} s",
            "",
            "",
        )
        row(
            "right passage in the top five, full text alone",
            await found_share(services, conversation, document),
            "",
            "",
        )

        (model,) = await services.shelf.add(Path(options.model))
        began = time.perf_counter()
        await services.retrieval.embed_later(database, document)
        row(
            f"embedding its {len(content):,} passages",
            f"{time.perf_counter() - began:.0f} s",
            "",
            "",
        )
        row(
            "right passage in the top five, with embeddings",
            await found_share(services, conversation, document),
            "",
            "",
        )

        speeds = ([], [])
        with Server(options.llama_server, options.model, "--embeddings") as peer:
            for run in range(3):
                texts = [passage(50 * run + at, 750) for at in range(48)]
                began = time.perf_counter()
                await services.hosts["embedding"].call(
                    services.shelf.load_request(model), Embed(tuple(texts))
                )
                speeds[0].append(len(texts) / (time.perf_counter() - began))
                began = time.perf_counter()
                peer.post("/v1/embeddings", {"input": texts})
                speeds[1].append(len(texts) / (time.perf_counter() - began))
        compare("embedding", *speeds, "passages/s")

        many = [Passage("many", None, random.choice(content).text[:400]) for _ in range(100_000)]
        await database.write(passages.add, "many", "", many)
        rows = await database.read(passages.without_vectors, "many", model.path, 0, -1)
        noise = np.random.default_rng(0).standard_normal((len(rows), model.facts.width), np.float32)
        await database.write(
            passages.add_vectors,
            model.path,
            [(each[0], pack(v)) for each, v in zip(rows, noise, strict=True)],
        )
        waits = []
        for question, _ in QUESTIONS:
            began = time.perf_counter()
            await services.retrieval.search(conversation, ["many"], question)
            waits.append(1000 * (time.perf_counter() - began))
        row("searching 100,000 passages", spread(waits[1:], " ms"), "", "")
        row("the first such search, which loads their vectors", f"{waits[0]:.0f} ms", "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_server")
    parser.add_argument("model", help="an embedding model")
    parser.add_argument("manual", help="gnuplot.pdf, from Debian 12's gnuplot-doc")
    asyncio.run(main(parser.parse_args()))
