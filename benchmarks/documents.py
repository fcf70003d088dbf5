"""Indexing beside llama-server, finding passages in two long manuals, and searching 100,000."""

import argparse
import asyncio
import json
import random
import time
from pathlib import Path

import numpy as np

from backend.conversation.messages import Draft
from backend.conversation.prompt import question_turn
from backend.documents.vectors import pack
from backend.engine.contract import Embed
from backend.store import passages
from backend.workers.messages import ignore
from benchmarks.harness import compare, heading, passage, row, session, settle, spread
from benchmarks.peers import LlamaServer, Server


def questions(name):
    """Model-labelled: a reworded question, and words of the passage that answers it."""
    return json.loads((Path(__file__).parent / "questions" / f"{name}.json").read_text())


def figure(measure, value):
    row(measure, value, "", "")


async def finding(name, path, model):
    async with session() as ours:
        services, conversation = ours.services, ours.chat.conversation
        database, began = services.database, time.perf_counter()
        document = (await services.attacher.attach(path, database, "", 1000, ignore)).document

        async def search(question):
            found = await services.retrieval.search(conversation, [document], question)
            return [" ".join(each.text.split()) for each in found]

        async def recall():
            hits = [any(answer in e for e in await search(q)) for q, answer in questions(name)]
            return f"{sum(hits)} of {len(hits)}"

        await search("first question")
        figure(f"{name}: attaching, to the first result", f"{time.perf_counter() - began:.2f} s")
        figure(f"{name}: right passage in the top five, full text alone", await recall())
        await services.manager.add(model)
        content, began = await database.read(passages.of, document), time.perf_counter()
        await services.retrieval.embed_later(database, document)
        figure(
            f"{name}: embedding {len(content):,} passages", f"{time.perf_counter() - began:.0f} s"
        )
        figure(f"{name}: right passage in the top five, with embeddings", await recall())
    return content


async def asking(options):
    """The peer is given the same prompt, passages included, and is not charged for the search."""
    waits = ([], [])
    with LlamaServer(options.llama_server, options.chat_model, 8192) as peer:
        async with session(options.chat_model, options.model, context=8192) as ours:
            services, database = ours.services, ours.services.database
            attached = await services.attacher.attach(options.gnuplot, database, "", 1000, ignore)
            await services.retrieval.embed_later(database, attached.document)
            await ours.ready()
            for question, _ in questions("gnuplot")[:9]:
                ours.chat.outbox.update(ours.chat.key, draft=Draft("", (attached,)))
                await ours.type(question, len(question) / 5)
                await asyncio.sleep(1)
                waits[0].append((await ours.send(max_tokens=1)).first_token_s)
                prompt = question_turn(ours.chat.conversation.messages[0]).text
                await settle(ours)
                waits[1].append(peer.chat([prompt], max_tokens=1).first_token_s)
    compare("type a question at 60 words a minute, Send 1 s later", *waits, "s")


async def embedding(ours, model, llama_server):
    services, speeds = ours.services, ([], [])
    with Server(llama_server, model.path, "--embeddings") as peer:
        for run in range(7):  # the first only warms both up
            texts = [passage(100 * run + at, 250) for at in range(64)]
            began = time.perf_counter()
            load = services.manager.load_request(model)
            await services.hosts["embedding"].call(load, Embed(tuple(texts)))
            speeds[0].append(len(texts) / (time.perf_counter() - began))
            began = time.perf_counter()
            peer.post("/v1/embeddings", {"input": texts})
            speeds[1].append(len(texts) / (time.perf_counter() - began))
    compare("embedding", speeds[0][1:], speeds[1][1:], "passages/s")


async def searching(ours, model, content):
    """Real passages drawn at random, with random vectors: their values do not change the time."""
    database, waits = ours.services.database, []
    await database.write(passages.add, "many", "", random.choices(content, k=100_000))
    rows = await database.read(passages.without_vectors, "many", model.path, 0, -1)
    noise = np.random.default_rng(0).standard_normal((len(rows), model.facts.width), np.float32)
    vectors = [(each[0], pack(vector)) for each, vector in zip(rows, noise, strict=True)]
    await database.write(passages.add_vectors, model.path, vectors)
    for question, _ in questions("gnuplot"):
        began = time.perf_counter()
        await ours.services.retrieval.search(ours.chat.conversation, ["many"], question)
        waits.append(1000 * (time.perf_counter() - began))
    figure("searching 100,000 passages", spread(waits[1:], " ms"))
    figure("the first such search, which loads their vectors", f"{waits[0]:.0f} ms")


async def main(options):
    heading("Measure", "Parlour", "llama-server", "Ratio")
    content = await finding("gnuplot", options.gnuplot, options.model)
    await finding("handbook", options.handbook, options.model)
    async with session() as ours:
        (model,) = await ours.services.manager.add(options.model)
        await embedding(ours, model, options.llama_server)
        await searching(ours, model, content)
    await asking(options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_server")
    parser.add_argument("chat_model")
    parser.add_argument("model", type=Path, help="an embedding model")
    parser.add_argument("gnuplot", type=Path, help="gnuplot.pdf, from Debian 12's gnuplot-doc")
    parser.add_argument("handbook", type=Path, help="html/en-US, from Debian 12's debian-handbook")
    asyncio.run(main(parser.parse_args()))
