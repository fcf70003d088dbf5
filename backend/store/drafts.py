"""Queries on drafts, which outlast a switch of chat and a crash."""

import apsw
import msgspec

from backend.conversation.messages import Conversation, Draft

NEW_CHAT = ""  # the draft of a chat that has no message yet


def key_of(conversation: Conversation) -> str:
    return conversation.chat.id if conversation.stored else NEW_CHAT


def queue_key(chat: str) -> str:
    return f"{chat} queued"


def load(db: apsw.Connection, key: str) -> Draft:
    stored = db.execute("SELECT draft FROM drafts WHERE chat = ?", (key,)).get
    try:
        return msgspec.json.decode(stored or "{}", type=Draft)
    except msgspec.DecodeError:
        return Draft(str(stored))  # what can be saved of it is for the user to judge


def save(db: apsw.Connection, key: str, draft: Draft) -> None:
    if draft:
        db.execute("REPLACE INTO drafts VALUES (?, ?)", (key, msgspec.json.encode(draft).decode()))
    else:
        db.execute("DELETE FROM drafts WHERE chat = ?", (key,))


def reclaim_queued(db: apsw.Connection, key: str) -> Draft:
    """A queued message that was never sent becomes the start of the draft again."""
    draft = load(db, key)
    if queued := load(db, queue_key(key)):
        save(db, key, draft := queued.followed_by(draft))
        save(db, queue_key(key), Draft())
    return draft
