"""Queries on chats. Each runs inside one transaction: see Database."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import apsw
from msgspec import structs

from backend.conversation.messages import AttachedText, Chat, Conversation, Message, Setup
from backend.errors import ParlourError
from backend.store import projects, search
from backend.store.rows import (
    CHAT_COLUMNS,
    MESSAGE_COLUMNS,
    as_json,
    as_tree,
    chat_from,
    message_from,
)


def exists(db: apsw.Connection, chat: str) -> bool:
    """Says whether a chat is stored, in the bin or not."""
    return bool(db.execute("SELECT 1 FROM chats WHERE id = ?", (chat,)).get)


def list_chats(db: apsw.Connection, most_loose: int = -1) -> list[Chat]:
    """Lists chats, newest first. The limit spares those that are pinned or in a folder."""
    found = db.execute(
        f"SELECT {CHAT_COLUMNS} FROM chats WHERE deleted IS NULL AND (pinned OR folder != ''"
        " OR rowid IN (SELECT rowid FROM chats WHERE deleted IS NULL ORDER BY updated DESC"
        " LIMIT ?))",
        (most_loose,),
    )
    return sorted(map(chat_from, found), key=lambda chat: -chat.updated)


def all_messages(db: apsw.Connection, chat: str, *, with_deleted: bool = False) -> list[Message]:
    """Lists the messages of every branch, parents before their children."""
    found = db.execute(
        f"SELECT {MESSAGE_COLUMNS} FROM messages WHERE chat = ? AND (? OR deleted IS NULL)"
        " ORDER BY id",
        (chat, with_deleted),
    )
    return as_tree([message_from(row) for row in found])


def branch_to(leaf: int | None, messages: Iterable[Message]) -> list[Message]:
    """Gives the branch that ends at `leaf`, or the newest one if there is no such message."""
    by_id: dict[int | None, Message] = {message.id: message for message in messages}
    if leaf not in by_id:
        leaf = next(reversed(by_id), None)
    branch = []
    while leaf in by_id:
        branch.append(by_id.pop(leaf))
        leaf = branch[-1].parent
    return branch[::-1]


def load(db: apsw.Connection, chat: str, *, even_if_deleted: bool = False) -> Conversation:
    query = f"SELECT {CHAT_COLUMNS}, leaf, deleted FROM chats WHERE id = ?"
    row: Any = db.execute(query, (chat,)).fetchone()
    if row is None:
        raise ParlourError(f"There is no chat {chat}. See `parlour chats`.")
    if row[-1] is not None and not even_if_deleted:
        raise ParlourError(f"That chat is in Recently deleted. See `parlour undelete {chat}`.")
    messages = all_messages(db, chat)
    versions: dict[int | None, list[int]] = defaultdict(list)
    for message in messages:
        versions[message.parent].append(message.id)
    branch = tuple(branch_to(row[-2], messages))
    stored = chat_from(row)
    project = projects.named(db, stored.folder) if stored.folder else None
    return Conversation(stored, branch, dict(versions), True, not db.filename, project)


def insert_chat(db: apsw.Connection, chat: Chat) -> None:
    setup = as_json(chat.setup)
    db.execute(
        "INSERT INTO chats (id, title, created, updated, setup, pinned, folder, number)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, (SELECT coalesce(max(number), 0) + 1 FROM chats))",
        (chat.id, chat.title, chat.created, chat.updated, setup, chat.pinned, chat.folder),
    )
    search.index(db, chat.id, 0, chat.title)
    projects.ensure(db, chat.folder)


def set_up(db: apsw.Connection, chat: str, setup: Setup) -> None:
    db.execute("UPDATE chats SET setup = ? WHERE id = ?", (as_json(setup), chat))


def amend(db: apsw.Connection, chat: str, changes: Mapping[str, str | bool]) -> None:
    db.execute(
        "UPDATE chats SET title = coalesce(?, title), pinned = coalesce(?, pinned),"
        " folder = coalesce(?, folder) WHERE id = ?",
        (*map(changes.get, ("title", "pinned", "folder")), chat),
    )
    projects.ensure(db, str(changes.get("folder", "")))
    if "title" in changes:
        search.index(db, chat, 0, str(changes["title"]))


def retitle(db: apsw.Connection, chat: str, old: str, new: str) -> None:
    """Changes a title, unless the user has changed it meanwhile."""
    if db.execute("SELECT 1 FROM chats WHERE id = ? AND title = ?", (chat, old)).get:
        amend(db, chat, {"title": new})


def index_message(db: apsw.Connection, chat: str, message: Message) -> None:
    """Records a message's words, and the documents that it keeps from being swept away."""
    search.index(db, chat, message.id, message.searched_text)
    for part in message.every(AttachedText):
        if part.document:
            db.execute(
                "INSERT OR IGNORE INTO attached VALUES (:message, :document);"
                "UPDATE documents SET chat = :chat WHERE id = :document",
                {"message": message.id, "document": part.document, "chat": chat},
            )


def insert_message(db: apsw.Connection, chat: str, message: Message) -> int:
    parts, details = as_json(message.parts), as_json(message.details)
    db.execute(
        "INSERT INTO messages (chat, parent, role, created, parts, details) VALUES (?,?,?,?,?,?)",
        (chat, message.parent, message.role, message.created, parts, details),
    )
    number = db.last_insert_rowid()
    index_message(db, chat, structs.replace(message, id=number))
    return number


def save_message(db: apsw.Connection, message: Message) -> None:
    db.execute(
        "UPDATE messages SET parts = ?, details = ? WHERE id = ?",
        (as_json(message.parts), as_json(message.details), message.id),
    )
    query = "SELECT chat FROM messages WHERE id = ? AND deleted IS NULL"
    if chat := db.execute(query, (message.id,)).get:
        index_message(db, chat, message)


def extend(
    db: apsw.Connection, conversation: Conversation, parent: int | None, new: list[Message]
) -> Conversation:
    """Adds a chain of messages below `parent`, and shows it."""
    chat = conversation.chat
    if not conversation.stored:
        insert_chat(db, chat)
    elif not exists(db, chat.id):
        raise ParlourError("This chat has been deleted. Start a new one.")
    for message in new:
        parent = insert_message(db, chat.id, structs.replace(message, parent=parent))
    db.execute(
        "UPDATE chats SET leaf = ?, updated = ?, setup = ? WHERE id = ?",
        (parent, time.time(), as_json(chat.setup), chat.id),
    )
    return load(db, chat.id)


def withdraw(db: apsw.Connection, before: Conversation, added: Sequence[Message]) -> None:
    """Undoes `extend`."""
    if not before.stored:
        db.execute("DELETE FROM chats WHERE id = ?", (before.chat.id,))
        return
    db.executemany("DELETE FROM messages WHERE id = ?", [(message.id,) for message in added])
    db.execute("UPDATE chats SET leaf = ? WHERE id = ?", (before.leaf, before.chat.id))


def subtree(messages: Iterable[Message], root: int | None) -> list[Message]:
    """Gives a message and all that follow it on any branch. A root of None gives them all."""
    found: dict[int | None, Message] = {}
    for message in messages:
        if root in (message.id, message.parent) or message.parent in found:
            found[message.id] = message
    return list(found.values())


def show_branch(db: apsw.Connection, chat: str, through: int | None) -> Conversation:
    """Shows the newest branch that passes through a message, unless the one shown does."""
    below = [message.id for message in subtree(all_messages(db, chat), through)]
    leaf = db.execute("SELECT leaf FROM chats WHERE id = ?", (chat,)).get
    if below and leaf not in below:
        db.execute("UPDATE chats SET leaf = ? WHERE id = ?", (below[-1], chat))
    return load(db, chat)
