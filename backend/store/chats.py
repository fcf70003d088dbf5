"""Queries on chats. Each runs inside one transaction: see Database."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import apsw
import msgspec
from msgspec import structs

from backend.conversation.messages import (
    AttachedText,
    Chat,
    Conversation,
    Details,
    Draft,
    Message,
    Part,
    Setup,
)
from backend.errors import ParlourError
from backend.store import drafts, passages, search

CHAT_COLUMNS = "id, title, created, updated, setup, pinned, folder"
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
    return Chat(row[0], row[1], row[2], row[3], setup, bool(row[5]), row[6])


def message_from(row: tuple[Any, ...]) -> Message:
    number, parent, role, created, parts, details = row
    try:
        return Message(role, decode_parts(parts), decode_details(details), created, number, parent)
    except msgspec.DecodeError:
        return Message(role, (), UNREADABLE, created, number, parent)


def list_chats(db: apsw.Connection, most_loose: int = -1) -> list[Chat]:
    """Newest first. The limit spares those that are pinned or in a folder."""
    rows = db.execute(
        f"SELECT {CHAT_COLUMNS} FROM chats WHERE pinned OR folder != '' OR id IN"
        " (SELECT id FROM chats ORDER BY updated DESC LIMIT ?) ORDER BY updated DESC",
        (most_loose,),
    )
    return [chat_from(row) for row in rows]


def all_messages(db: apsw.Connection, chat: str) -> list[Message]:
    query = (
        "SELECT id, parent, role, created, parts, details FROM messages WHERE chat = ? ORDER BY id"
    )
    return [message_from(row) for row in db.execute(query, (chat,))]


def branch_to(leaf: int | None, messages: Iterable[Message]) -> list[Message]:
    by_id: dict[int | None, Message] = {message.id: message for message in messages}
    branch = []
    while leaf in by_id:
        branch.append(by_id.pop(leaf))
        leaf = branch[-1].parent
    return branch[::-1]


def load(db: apsw.Connection, chat: str) -> Conversation:
    row: Any = db.execute(
        f"SELECT {CHAT_COLUMNS}, leaf FROM chats WHERE id = ?", (chat,)
    ).fetchone()
    if row is None:
        raise ParlourError(f"There is no chat {chat}. See `parlour chats`.")
    messages = all_messages(db, chat)
    versions: dict[int | None, list[int]] = defaultdict(list)
    for message in messages:
        versions[message.parent].append(message.id)
    branch = tuple(branch_to(row[-1], messages))
    return Conversation(
        chat_from(row), branch, dict(versions), stored=True, temporary=not db.filename
    )


def insert_chat(db: apsw.Connection, chat: Chat) -> None:
    row = (
        chat.id,
        chat.title,
        chat.created,
        chat.updated,
        as_json(chat.setup),
        chat.pinned,
        chat.folder,
    )
    db.execute(f"INSERT INTO chats ({CHAT_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def set_up(db: apsw.Connection, chat: str, setup: Setup) -> None:
    db.execute("UPDATE chats SET setup = ? WHERE id = ?", (as_json(setup), chat))


def amend(db: apsw.Connection, chat: str, changes: Mapping[str, str | bool]) -> None:
    db.execute(
        "UPDATE chats SET title = coalesce(?, title), pinned = coalesce(?, pinned),"
        " folder = coalesce(?, folder) WHERE id = ?",
        (*map(changes.get, ("title", "pinned", "folder")), chat),
    )


def retitle(db: apsw.Connection, chat: Chat, title: str) -> None:
    db.execute(
        "UPDATE chats SET title = ? WHERE id = ? AND title = ?", (title, chat.id, chat.title)
    )


def insert_message(db: apsw.Connection, chat: str, message: Message) -> int:
    parts, details = as_json(message.parts), as_json(message.details)
    db.execute(
        "INSERT INTO messages (chat, parent, role, created, parts, details) VALUES (?,?,?,?,?,?)",
        (chat, message.parent, message.role, message.created, parts, details),
    )
    number = db.last_insert_rowid()
    search.index(db, number, message.text)
    return number


def extend(
    db: apsw.Connection,
    conversation: Conversation,
    parent: int | None,
    new: list[Message],
    was_draft: bool,
) -> Conversation:
    """Adds a chain of messages below `parent`, and shows it."""
    chat = conversation.chat
    if not conversation.stored:
        insert_chat(db, chat)
    elif not db.execute("SELECT 1 FROM chats WHERE id = ?", (chat.id,)).fetchone():
        raise ParlourError("This chat has been deleted. Start a new one.")
    for message in new:
        parent = insert_message(db, chat.id, structs.replace(message, parent=parent))
        file_documents(db, message, chat.id)
    db.execute(
        "UPDATE chats SET leaf = ?, updated = ?, setup = ? WHERE id = ?",
        (parent, time.time(), as_json(chat.setup), chat.id),
    )
    if was_draft:
        drafts.save(db, drafts.key_of(conversation), Draft())
    return load(db, chat.id)


def file_documents(db: apsw.Connection, message: Message, chat: str) -> None:
    filed = [(chat, each.document) for each in message.every(AttachedText)]
    db.executemany("UPDATE documents SET chat = ? WHERE id = ?", filed)


def save_message(db: apsw.Connection, message: Message) -> None:
    db.execute(
        "UPDATE messages SET parts = ?, details = ? WHERE id = ?",
        (as_json(message.parts), as_json(message.details), message.id),
    )
    if db.changes():
        search.index(db, message.id, message.text)


def descendants(db: apsw.Connection, chat: str, root: int | None) -> list[int | None]:
    """Oldest first, beginning with the root."""
    found = {root: None}
    query = "SELECT id, parent FROM messages WHERE chat = ? ORDER BY id"
    for number, parent in db.execute(query, (chat,)):
        if parent in found:
            found[number] = None
    return list(found)


def show_branch(db: apsw.Connection, chat: str, through: int | None) -> Conversation:
    """Shows the newest branch that passes through a message, unless the one shown does."""
    below = descendants(db, chat, through)
    leaf = db.execute("SELECT leaf FROM chats WHERE id = ?", (chat,)).get
    if leaf not in below:
        db.execute("UPDATE chats SET leaf = ? WHERE id = ?", (below[-1], chat))
    return load(db, chat)


def withdraw(
    db: apsw.Connection, before: Conversation, added: Sequence[Message], was_draft: bool
) -> None:
    """Undoes `extend`."""
    if was_draft:
        drafts.save(db, key := drafts.key_of(before), Draft.of(added[0]))
        file_documents(db, added[0], key)
    if not before.stored:
        delete_chat(db, before.chat.id)
        return
    db.executemany("DELETE FROM messages WHERE id = ?", [(message.id,) for message in added])
    db.execute("UPDATE chats SET leaf = ? WHERE id = ?", (before.leaf, before.chat.id))


def delete_branch(db: apsw.Connection, chat: str, root: Message) -> None:
    doomed = set(descendants(db, chat, root.id))
    attached = [
        (m.id, part.document) for m in all_messages(db, chat) for part in m.every(AttachedText)
    ]
    still_used = {document for number, document in attached if number not in doomed}
    for _, document in attached:
        if document and document not in still_used:
            passages.delete(db, document)
    db.executemany("DELETE FROM messages WHERE id = ?", [(number,) for number in doomed])
    show_branch(db, chat, root.parent)


def delete_chat(db: apsw.Connection, chat: str) -> None:
    db.execute(
        "DELETE FROM chats WHERE id = :chat; DELETE FROM documents WHERE chat = :chat;"
        "DELETE FROM drafts WHERE chat IN (:chat, :queued)",
        {"chat": chat, "queued": drafts.queue_key(chat)},
    )
