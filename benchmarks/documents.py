"""Finding passages in long manuals, the wait for an answer, and searching 100,000 passages."""

import argparse
import asyncio
import json
import random
import time
from itertools import cycle
from pathlib import Path

import numpy as np

from backend.conversation.messages import AttachedText, Chat, Conversation, Draft, Message, Text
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


async def indexed(ours, path):
    """Attaches and embeds a document, unless the profile was kept from a run that did."""
    services, database = ours.services, ours.services.database
    document = path.name
    if not await database.read(passages.of, document, 1):
        attached = await services.attacher.attach(path, database, "", 1000, ignore)
        content = await database.read(passages.of, attached.document)
        await database.write(passages.add, document, "", content)
        await database.write(passages.discard, attached.document)
    await services.retrieval.embed_later(database, document)
    return AttachedText(path.name, document=document)


async def finding(options):
    async with session() as ours:
        services, name = ours.services, options.questions
        database, began = services.database, time.perf_counter()
        attached = await services.attacher.attach(options.document, database, "", 1000, ignore)

        async def finds(question, answer, asked="", replied=""):
            earlier = (
                Draft(asked, (attached,)).as_message(),
                Message("assistant", (Text(replied),)),
            )
            history = Conversation(Chat(), earlier)
            (found,) = await services.retrieval.excerpts_for(history, Draft(question))
            return any(answer in " ".join(each.text.split()) for each in found.passages)

        async def recall(measure, cases):
            hits = [await finds(*case) for case in cases]
            missed = [number for number, hit in enumerate(hits, 1) if not hit]
            figure(f"{name}: {measure}", f"{sum(hits)} of {len(hits)}, missing {missed}")

        await finds("first question", "")
        figure(f"{name}: attaching, to the first result", f"{time.perf_counter() - began:.2f} s")
        await recall("right passage in the top five, by words", questions(name))
        await services.manager.add(options.model)
        began = time.perf_counter()
        await services.retrieval.embed_later(database, attached.document)
        count, _ = await database.read(passages.extent, attached.document)
        figure(f"{name}: embedding {count:,} passages", f"{time.perf_counter() - began:.0f} s")
        await recall("the same, by words and meaning", questions(name))
        if options.follow_ups:
            follow_ups = questions(f"{name}-follow-ups")
            await recall("follow-ups, alone", [case[2:] for case in follow_ups])
            await recall("follow-ups, in their chat", [case[2:] + case[:2] for case in follow_ups])
            changes = zip(questions(name), cycle(follow_ups))
            await recall("after another subject", [own + other[:2] for own, other in changes])


async def asking(options):
    """The peer is given the same prompt, passages included, and is not charged for the search."""
    waits = ([], [])
    with LlamaServer(options.llama_server, options.chat_model, 8192) as peer:
        models = (options.chat_model, options.model)
        async with session(*models, folder=options.profile, context=8192) as ours:
            attached = await indexed(ours, options.document)
            await ours.ready()
            for question, _ in questions("gnuplot")[: options.runs]:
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
    waits = []
    for at, (question, _) in enumerate(questions("gnuplot")[:9]):
        gone = (
            "DELETE FROM passages WHERE id BETWEEN ? AND ?",
            (rows[50 * at][0], rows[50 * at + 49][0]),
        )
        await database.write(lambda db, gone=gone: db.execute(*gone))
        await database.write(passages.add, "many", "", random.choices(content, k=50))
        await ours.services.retrieval.embed_later(database, "many")
        began = time.perf_counter()
        await ours.services.retrieval.search(ours.chat.conversation, ["many"], f"{question} Why?")
        waits.append(1000 * (time.perf_counter() - began))
    figure("the search after 50 of them were replaced", spread(waits, " ms"))


async def speeds(options):
    async with session() as ours:
        services = ours.services
        attached = await services.attacher.attach(
            options.document, services.database, "", 1, ignore
        )
        content = await services.database.read(passages.of, attached.document)
        await services.database.write(passages.discard, attached.document)
        (model,) = await services.manager.add(options.model)
        if options.llama_server:
            await embedding(ours, model, options.llama_server)
        await searching(ours, model, content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("model", type=Path, help="an embedding model")
    shared.add_argument(
        "document",
        type=Path,
        help="from Debian 12: gnuplot-doc's gnuplot.pdf, debian-handbook's html/en-US,"
        " or bash-doc's bashref.pdf",
    )
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("recall", parents=[shared])
    command.add_argument("questions", choices=("gnuplot", "handbook", "bash"))
    command.add_argument("--follow-ups", action="store_true", help="not for bash")
    command.set_defaults(run=finding)
    command = commands.add_parser("first-token", parents=[shared], help="on gnuplot.pdf")
    command.add_argument("llama_server")
    command.add_argument("chat_model")
    command.add_argument("--runs", type=int, default=7)
    command.add_argument("--profile", help="a folder that keeps the embeddings for the next run")
    command.set_defaults(run=asking)
    command = commands.add_parser("speed", parents=[shared])
    command.add_argument("llama_server", nargs="?")
    command.set_defaults(run=speeds)
    arguments = parser.parse_args()
    heading("Measure", "Parlour", "llama-server", "Ratio")
    asyncio.run(arguments.run(arguments))
