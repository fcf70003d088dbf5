"""Chats written straight to the store, and a search of a profile's files."""

from contextlib import closing

from backend.conversation.messages import Chat, Conversation, Message, Text
from backend.store import chats
from backend.store.database import connect
from backend.store.migrations import MIGRATIONS


def opened(profile):
    return closing(connect(profile.database, MIGRATIONS))


def add_chat(db, *contents, title="Untitled"):
    """Each content is a text, or a message's parts."""
    messages = [
        Message(("user", "assistant")[at % 2], (Text(each),) if isinstance(each, str) else each)
        for at, each in enumerate(contents)
    ]
    return chats.extend(db, Conversation(Chat(title=title)), None, messages)


def holds(profile, marker):
    files = (each for each in profile.root.rglob("*") if each.is_file())
    return [each.name for each in files if marker.lower().encode() in each.read_bytes().lower()]
