"""A chat with everything in it, as one value: for export, import and restoring."""

import apsw
from msgspec import Struct, structs

from backend.conversation.messages import AttachedText, Chat, Draft, Message, Passage
from backend.store import bin, chats, drafts, passages

# The versions of the records in exported JSON.
FORMAT = 1  # a chat
PROJECT_FORMAT = 2


class Archived(Struct, frozen=True):
    """A whole chat. Message ids mean something only within it. Parents come first."""

    chat: Chat
    messages: list[Message]
    leaf: int | None = None
    draft: Draft = Draft()
    documents: dict[str, list[Passage]] = {}

    def shown(self) -> list[Message]:
        return chats.branch_to(self.leaf, self.messages)


def pack(db: apsw.Connection, chat: str) -> Archived:
    conversation = chats.load(db, chat, even_if_deleted=True)
    messages = chats.all_messages(db, chat)
    draft = drafts.load(db, chat)
    attached = (
        each for message in (*messages, draft.as_message()) for each in message.every(AttachedText)
    )
    documents = {
        each.document: passages.of(db, each.document) for each in attached if each.document
    }
    return Archived(conversation.chat, messages, conversation.leaf, draft, documents)


def unpack(db: apsw.Connection, archived: Archived) -> int:
    """Adds what the store lacks or has in the bin, and returns how many messages that was."""
    chat = archived.chat
    if not chats.exists(db, chat.id):
        chats.insert_chat(db, chat)
        drafts.save(db, chat.id, archived.draft)
    # A message is known by its place and its content, since other apps' ids are not kept.
    known: dict[tuple[object, ...], list[int]] = {}
    for each in chats.all_messages(db, chat.id, with_deleted=True):
        known.setdefault((each.parent, each.role, each.created, each.text), []).append(each.id)
    ids: dict[int | None, int] = {}
    added = 0
    for message in archived.messages:
        parent = ids.get(message.parent)
        if same := known.get((parent, message.role, message.created, message.text)):
            ids[message.id] = same.pop(0)
        else:
            ids[message.id] = chats.insert_message(
                db, chat.id, structs.replace(message, parent=parent)
            )
            added += 1
    for document, content in archived.documents.items():
        if not passages.of(db, document, most=1):
            passages.add(db, document, chat.id, content)
    query = "SELECT id FROM messages WHERE chat = ? AND deleted IS NOT NULL"
    binned = {row[0] for row in db.execute(query, (chat.id,))}.intersection(ids.values())
    if bin.take_out(db, chat.id, list(binned)):
        added += len(binned) or len(ids)
    if added:
        # A chat that has gone on since keeps showing its newer branch.
        leaf = ids.get(archived.leaf) or max(ids.values(), default=None)
        db.execute(
            "UPDATE chats SET leaf = :leaf, updated = :updated"
            " WHERE id = :chat AND (leaf IS NULL OR updated <= :updated)",
            {"leaf": leaf, "updated": chat.updated, "chat": chat.id},
        )
    return added
