"""Queries on unsent words, which outlast a switch of chat and a crash."""

import apsw
import msgspec

from backend.conversation.messages import Conversation, Draft
from backend.store.rows import as_json, text_from

NEW_CHAT = ""  # the draft of a chat that has no message yet


def key_of(conversation: Conversation) -> str:
    return conversation.chat.id if conversation.stored else NEW_CHAT


def load(db: apsw.Connection, key: str) -> Draft:
    stored = db.execute("SELECT CAST(draft AS BLOB) FROM drafts WHERE chat = ?", (key,)).get
    try:
        return msgspec.json.decode(stored or "{}", type=Draft)
    except ValueError:
        return Draft(text_from(stored))  # what can be saved of it is for the user to judge


def save(db: apsw.Connection, key: str, draft: Draft) -> None:
    if draft:
        db.execute("REPLACE INTO drafts VALUES (?, ?)", (key, as_json(draft)))
    else:
        db.execute("DELETE FROM drafts WHERE chat = ?", (key,))
