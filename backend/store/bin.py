"""Queries on the bin. What is in it stays in its tables, marked with the time of its deletion."""

import time
from collections.abc import Sequence
from typing import Any

import apsw

from backend.conversation.listings import BIN_DAYS, Deleted
from backend.conversation.messages import first_title
from backend.errors import ParlourError
from backend.store import chats, passages, projects, rows, search

# A clock that is behind must not make the entry look old once it is set right.
NOW = (
    "max(:now, (SELECT coalesce(max(updated), 0) FROM chats"
    f" WHERE id = :chat AND updated < {rows.LATEST_TIME}))"
)
EVERYTHING_DELETED = "Deleted messages"


def entries(db: apsw.Connection, only: str | None = None) -> list[Deleted]:
    """Lists what is in the bin, or what is there of one chat, the latest first."""
    whole: Any = db.execute(
        f"SELECT {rows.CHAT_COLUMNS}, deleted, (SELECT count(*) FROM messages"
        " WHERE chat = chats.id AND messages.deleted IS NULL) FROM chats"
        " WHERE deleted IS NOT NULL AND coalesce(id = ?, 1) AND NOT EXISTS"
        " (SELECT 1 FROM projects WHERE name = folder AND projects.deleted = chats.deleted)",
        (only,),
    )
    found = []
    for *row, when, count in whole:
        chat = rows.chat_from(row)
        found.append(Deleted(chat.id, None, chat.title, rows.time_from(when, time.time()), count))
    branches: Any = db.execute(
        "SELECT chat, (SELECT CAST(title AS BLOB) FROM chats WHERE id = chat), deleted,"
        " (SELECT count(*) FROM messages AS below WHERE below.deleted_with = messages.id),"
        f" {rows.MESSAGE_COLUMNS} FROM messages"
        " WHERE deleted_with IS NOT NULL AND deleted_with = id AND coalesce(chat = ?, 1)",
        (only,),
    )
    for chat_id, title, when, count, *row in branches:
        message, when = rows.message_from(row), rows.time_from(when, time.time())
        text = first_title(message.searched_text)
        found.append(Deleted(chat_id, message.id, rows.text_from(title), when, count, text))
    query = "SELECT id, name, deleted FROM projects WHERE deleted NOT NULL AND coalesce(id = ?, 1)"
    for project, name, when in db.execute(query, (only,)).fetchall():
        count = len(projects.chat_ids(db, str(project)))
        when = rows.time_from(when, time.time())
        found.append(Deleted(str(project), None, str(name), when, 0, chats=count))
    return sorted(found, key=lambda entry: -entry.when)


def expired(db: apsw.Connection) -> list[Deleted]:
    return [entry for entry in entries(db) if entry.when < time.time() - BIN_DAYS * 86_400]


def require(db: apsw.Connection, chat: str, message: int | None) -> None:
    query = "SELECT 1 FROM messages WHERE chat = ? AND id = ?"
    if not (chats.exists(db, chat) or projects.with_id(db, chat)):
        raise ParlourError(f"There is no chat {chat}. See `parlour chats`.")
    if message is not None and not db.execute(query, (chat, message)).get:
        raise ParlourError(f"Chat {chat} has no message {message}.")


def put(db: apsw.Connection, chat: str, message: int | None = None) -> Deleted:
    """Moves a chat or a project to the bin, or a message with all that follows it."""
    require(db, chat, message)
    values = {"now": time.time(), "chat": chat, "root": message}
    if project := projects.with_id(db, chat):
        db.execute(
            "UPDATE projects SET deleted = :now WHERE id = :chat AND deleted IS NULL;"
            "UPDATE chats SET deleted = :now WHERE folder = :name AND deleted IS NULL",
            values | {"name": project.name},
        )
    elif message is None:
        db.execute(f"UPDATE chats SET deleted = {NOW} WHERE id = :chat AND deleted IS NULL", values)
    elif branch := chats.subtree(chats.all_messages(db, chat), message):
        db.executemany(
            f"UPDATE messages SET deleted = {NOW}, deleted_with = :root WHERE id = :id",
            [values | {"id": each.id} for each in branch],
        )
        search.unindex(db, chat, [each.id for each in branch])
        chats.show_branch(db, chat, branch[0].parent)
    for entry in entries(db, chat):
        if entry.message == message:
            return entry
    raise ParlourError("That is in Recently deleted already, as part of something else.")


def take_out(db: apsw.Connection, chat: str, messages: Sequence[int] = ()) -> bool:
    """Brings back a chat, and the entries that hold these messages. False if none was there."""
    db.execute("UPDATE chats SET deleted = NULL WHERE id = ? AND deleted IS NOT NULL", (chat,))
    if found := db.changes() > 0:
        projects.ensure(db, db.execute("SELECT folder FROM chats WHERE id = ?", (chat,)).get)
    for message in messages:
        returned = db.execute(
            "UPDATE messages SET deleted = NULL, deleted_with = NULL WHERE deleted_with ="
            f" (SELECT deleted_with FROM messages WHERE id = ?) RETURNING {rows.MESSAGE_COLUMNS}",
            (message,),
        ).fetchall()
        for row in returned:
            found = True
            chats.index_message(db, chat, rows.message_from(row))
    return found


def restore(db: apsw.Connection, chat: str, message: int | None = None) -> None:
    """Brings an entry back. A message brings back what it hangs from, and is shown."""
    require(db, chat, message)
    if (project := projects.with_id(db, chat)) and not projects.named(db, project.name):
        for member in projects.chat_ids(db, chat):
            take_out(db, member)
        projects.ensure(db, project.name)
        return
    everything = chats.all_messages(db, chat, with_deleted=True)
    above = chats.branch_to(message, everything) if message else []
    if not take_out(db, chat, [each.id for each in above]):
        raise ParlourError("That is not in Recently deleted. See `parlour chats --deleted`.")
    if message:
        chats.show_branch(db, chat, message)


def erase(db: apsw.Connection, chat: str, message: int | None = None) -> None:
    """Deletes for good, and notes that the backups and the log still have to be cleaned.

    A project's chats are erased one by one beforehand.
    """
    documents = db.execute(
        "SELECT id FROM documents WHERE chat = :chat UNION SELECT document FROM attached"
        " JOIN messages ON messages.id = message WHERE chat = :chat",
        {"chat": chat},
    ).fetchall()
    everything = chats.all_messages(db, chat, with_deleted=True)
    branch = chats.subtree(everything, message)
    with search.deleting(db, "search", len(branch)):
        if message is None:
            db.execute(
                "DELETE FROM chats WHERE id = :id; DELETE FROM drafts WHERE chat = :id;"
                "DELETE FROM projects WHERE id = :id",
                {"id": chat},
            )
        else:
            db.executemany("DELETE FROM messages WHERE id = ?", [(each.id,) for each in branch])
    if message and branch and branch[0].parent is None:  # the title was made from its words
        left = chats.all_messages(db, chat)
        title = first_title(left[0].text) if left else EVERYTHING_DELETED
        chats.retitle(db, chat, first_title(branch[0].text), title)
    for (document,) in documents:
        passages.discard(db, str(document))
    db.execute("INSERT INTO erasures (chat) VALUES (?)", (chat,))
