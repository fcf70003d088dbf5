"""Queries on chats. Each runs inside one transaction: see Database."""

import time
from collections import defaultdict
from typing import Any

import apsw
import msgspec
from msgspec import structs

from backend.chat.messages import Chat, Conversation, Details, Message, Part, Setup
from backend.errors import ParlourError
from backend.store import search

NEW_CHAT = ""  # the draft of a chat that has no message yet is stored under this id
CHAT_COLUMNS = "id, title, created, updated, setup"
UNREADABLE = Details(ending="failed", problem="This message is damaged and cannot be shown.")

decode_parts = msgspec.json.Decoder(tuple[Part, ...]).decode
decode_details = msgspec.json.Decoder(Details).decode
decode_setup = msgspec.json.Decoder(Setup).decode


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def chat_from(row: tuple[Any, ...]) -> Chat:
    try:
        setup = decode_setup(row[4])
    except msgspec.DecodeError:
        setup = Setup()
    return Chat(row[0], row[1], row[2], row[3], setup, *row[5:])


def message_from(row: tuple[Any, ...]) -> Message:
    number, parent, role, created, parts, details = row
    try:
        return Message(role, decode_parts(parts), decode_details(details), created, number, parent)
    except msgspec.DecodeError:
        return Message(role, (), UNREADABLE, created, number, parent)


def list_chats(db: apsw.Connection, most: int = -1) -> list[Chat]:
    rows = db.execute(f"SELECT {CHAT_COLUMNS} FROM chats ORDER BY updated DESC LIMIT ?", (most,))
    return [chat_from(row) for row in rows]


def all_messages(db: apsw.Connection, chat: str) -> list[Message]:
    rows = db.execute(
        "SELECT id, parent, role, created, parts, details FROM messages WHERE chat = ? ORDER BY id",
        (chat,),
    )
    return [message_from(row) for row in rows]


def load(db: apsw.Connection, chat: str) -> Conversation:
    row: Any = db.execute(
        f"SELECT {CHAT_COLUMNS}, leaf FROM chats WHERE id = ?", (chat,)
    ).fetchone()
    if row is None:
        raise ParlourError(f"There is no chat {chat}. See `parlour chats`.")
    messages = {message.id: message for message in all_messages(db, chat)}
    versions: dict[int | None, list[int]] = defaultdict(list)
    for message in messages.values():
        versions[message.parent].append(message.id)
    branch, at = [], row[-1]
    while at in messages:
        branch.append(messages.pop(at))
        at = branch[-1].parent
    return Conversation(chat_from(row[:-1]), tuple(branch[::-1]), dict(versions), stored=True)


def insert_chat(db: apsw.Connection, chat: Chat) -> None:
    row = (chat.id, chat.title, chat.created, chat.updated, as_json(chat.setup))
    db.execute(f"INSERT INTO chats ({CHAT_COLUMNS}) VALUES (?, ?, ?, ?, ?)", row)


def set_up(db: apsw.Connection, chat: str, setup: Setup) -> None:
    db.execute("UPDATE chats SET setup = ? WHERE id = ?", (as_json(setup), chat))


def insert_message(db: apsw.Connection, chat: str, message: Message) -> int:
    db.execute(
        "INSERT INTO messages (chat, parent, role, created, parts, details) VALUES (?,?,?,?,?,?)",
        (
            chat,
            message.parent,
            message.role,
            message.created,
            *map(as_json, (message.parts, message.details)),
        ),
    )
    number = db.last_insert_rowid()
    search.index(db, number, message.text)
    return number


def extend(
    db: apsw.Connection, conversation: Conversation, parent: int | None, new: list[Message]
) -> Conversation:
    """Adds a chain of messages below `parent` and shows it. A draft that was sent is dropped."""
    chat = conversation.chat
    if not conversation.stored:
        insert_chat(db, chat)
    elif not db.execute("SELECT 1 FROM chats WHERE id = ?", (chat.id,)).fetchone():
        raise ParlourError("This chat has been deleted. Start a new one.")
    for message in new:
        parent = insert_message(db, chat.id, structs.replace(message, parent=parent))
    db.execute(
        "UPDATE chats SET leaf = ?, updated = ?, setup = ? WHERE id = ?",
        (parent, time.time(), as_json(chat.setup), chat.id),
    )
    db.execute(
        "DELETE FROM drafts WHERE chat = ? AND text = ?", (draft_key(conversation), new[0].text)
    )
    return load(db, chat.id)


def save_message(db: apsw.Connection, message: Message) -> None:
    db.execute(
        "UPDATE messages SET parts = ?, details = ? WHERE id = ?",
        (as_json(message.parts), as_json(message.details), message.id),
    )
    if db.changes():
        search.index(db, message.id, message.text)


def show_branch(db: apsw.Connection, chat: str, through: int | None) -> Conversation:
    """Shows the newest branch that passes through a message."""
    below = {through}
    newest = through
    for number, parent in db.execute(
        "SELECT id, parent FROM messages WHERE chat = ? ORDER BY id", (chat,)
    ):
        if parent in below:
            below.add(newest := number)
    db.execute("UPDATE chats SET leaf = ? WHERE id = ?", (newest, chat))
    return load(db, chat)


def withdraw(
    db: apsw.Connection, before: Conversation, added: list[Message], keep_draft: bool
) -> None:
    """Undoes `extend`."""
    if keep_draft:
        save_draft(db, draft_key(before), added[0].text)
    if not before.stored:
        delete_chat(db, before.chat.id)
        return
    db.executemany("DELETE FROM messages WHERE id = ?", [(message.id,) for message in added])
    db.execute("UPDATE chats SET leaf = ? WHERE id = ?", (before.leaf, before.chat.id))


def delete_chat(db: apsw.Connection, chat: str) -> None:
    db.execute("DELETE FROM chats WHERE id = ?; DELETE FROM drafts WHERE chat = ?", (chat, chat))


def draft_key(conversation: Conversation) -> str:
    return conversation.chat.id if conversation.stored else NEW_CHAT


def load_draft(db: apsw.Connection, key: str) -> str:
    return str(db.execute("SELECT text FROM drafts WHERE chat = ?", (key,)).get or "")


def save_draft(db: apsw.Connection, key: str, text: str) -> None:
    if text:
        db.execute("REPLACE INTO drafts VALUES (?, ?)", (key, text))
    else:
        db.execute("DELETE FROM drafts WHERE chat = ?", (key,))
