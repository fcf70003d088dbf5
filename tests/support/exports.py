"""Other apps' exports, written from descriptions of their formats."""

import json
from contextlib import closing

from backend.store import archive, chats
from backend.store.database import connect
from backend.store.migrations import MIGRATIONS
from backend.store.transfer.importing import Importer

WHEN = 1_700_000_000
PICTURE = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_7"}


def span(*fields):
    return "\ue200" + "\ue202".join(fields) + "\ue201"


def turn(role, *parts, name=None, **more):
    content = {"content_type": "text", "parts": list(parts)}
    return {"author": {"role": role, "name": name}, "content": content} | more


def canvas(action, **call):
    return turn("assistant", json.dumps(call), recipient=f"canmore.{action}_textdoc")


def chatgpt(*turns, key="g"):
    mapping = {
        f"n{at}": {"parent": f"n{at - 1}", "message": {"create_time": WHEN + at} | each}
        for at, each in enumerate(turns)
    }
    return {"id": key, "title": key, "create_time": WHEN, "mapping": mapping}


def claude(*contents, key="c"):
    messages = [
        {"uuid": f"m{at}", "sender": "assistant" if at % 2 else "human", "content": content}
        for at, content in enumerate(contents)
    ]
    return {"uuid": key, "name": key, "created_at": "2024-01-01T00:00Z", "chat_messages": messages}


def text(words):
    return {"type": "text", "text": words}


def tool(name, **call):
    return {"type": "tool_use", "name": name, "input": call}


def open_webui(reply, key="o", **more):
    messages = {
        "1": {"role": "user", "content": "Well?"},
        "2": {"role": "assistant", "parentId": "1", "content": reply} | more,
    }
    return {"id": key, "chat": {"title": key, "history": {"messages": messages}}}


class Store:
    """A database in a folder, to import into."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder

    def open(self):
        return closing(connect(self.folder / "chats.db", MIGRATIONS))

    def import_file(self, path):
        with self.open() as db:
            return Importer(db, lambda progress: None).run(path)

    def import_chats(self, *values):
        (path := self.folder / "export.json").write_text(json.dumps(values))
        return self.import_file(path)

    def by_title(self):
        with self.open() as db:
            return {chat.title: archive.pack(db, chat.id) for chat in chats.list_chats(db)}
