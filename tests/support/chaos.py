"""A user who never rests, for a test to kill: `python -m tests.support.chaos SEED EXPORT`.

It prints what the window has acknowledged, and what it has shown of the reply being written.
"""

import asyncio
import json
import random
import sys
import time
from contextlib import suppress
from pathlib import Path

from backend.engine.sampling import Sampling
from backend.errors import ParlourError
from backend.profile import Profile
from backend.services import Services
from backend.store.database import Database
from backend.store.migrations import MIGRATIONS


def note(**facts):
    print(json.dumps(facts | {"at": time.time()}), flush=True)


async def chat_on(services, rng, slowly):
    """`slowly` draws a reply out over many seconds, however fast the machine."""
    chat = services.open_chat()
    await services.settings.update(
        sampling=Sampling(ignore_eos=True, max_tokens=3000 if slowly else rng.choice([20, 3000]))
    )
    await chat.open(chat.conversation)
    while True:
        text, messages = f"message {rng.random()}", chat.conversation.messages
        match rng.choice(["send", "send", "edit", "delete"]) if messages else "send":
            case "send":
                chat.type(text)
                reply = await chat.send()
            case "edit":
                reply = await chat.edit(messages[0], text)
            case "delete":
                note(deleting=(doomed := chat.conversation).chat.id)
                await chat.open(services.chats.new_conversation())
                await services.bin.put(doomed.chat.id)
                if rng.random() < 0.5:
                    await services.bin.restore(doomed.chat.id)
                    note(restored=doomed.chat.id)
                else:
                    await services.bin.erase([(doomed.chat.id, None)])
                continue
        note(chat=chat.conversation.chat.id, sent=text)
        while not reply.ended.is_set():
            note(
                chat=chat.conversation.chat.id,
                reply=reply.message.id,
                shown=len(reply.message.text),
            )
            if slowly and reply.message.text:
                services.hosts["chat"].worker.hold(True)
                await asyncio.sleep(0.03)
                services.hosts["chat"].worker.hold(False)
            await asyncio.sleep(0.002 if slowly else 0.03)


async def migrate_on(profile):
    """A store of its own, so that the real one stays at the real version."""
    steps = list(MIGRATIONS)
    for number in range(1000):
        steps.append(f"CREATE TABLE a{number} (x); CREATE TABLE b{number} (x)")
        database = Database(profile.root / "migrating" / "chats.db", steps)
        with suppress(ParlourError):  # an earlier run got further
            await database.read(lambda db: None)
        await database.close()
        await asyncio.sleep(0.02)


async def main(seed, export):
    services, rng = Services(Profile()), random.Random(seed)
    (services.profile.root / "migrating").mkdir(exist_ok=True)
    note(started=True)
    other = [
        lambda: services.history.import_from(Path(export), lambda _: None),
        lambda: services.manager.pull(f"maker/model:{seed}"),
        lambda: migrate_on(services.profile),
        services.backups.make_if_due,
    ][seed % 4]
    await asyncio.gather(chat_on(services, rng, seed % 3 == 0), other())


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), sys.argv[2]))
