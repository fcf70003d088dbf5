"""Brings a chat that was imported before into line with a new reading of its export."""

from typing import NamedTuple

import apsw
from msgspec import structs

from backend.conversation.messages import Message
from backend.store import chats
from backend.store.archive import Archived
from backend.store.transfer.matching import (
    by_parent,
    has_same_text,
    is_covered,
    match,
    was_continued,
)
from backend.store.transfer.parts import joined


class Repair(NamedTuple):
    archived: Archived  # each message that is stored already now matches it exactly
    changed: bool = False
    leaf: int | None = None  # where the shown branch now ends, if that has to be set


def repair(db: apsw.Connection, archived: Archived) -> Repair:
    """Restores dropped words and messages in place. No stored message or word is removed.

    A stored message with words that the export lacks is left as it is. If the export's has other
    words too, that is added as another version of it.
    """
    chat = archived.chat.id
    stored = chats.all_messages(db, chat, with_deleted=True)
    matched = match(stored, archived.messages)
    messages = {each.id: each for each in archived.messages}
    ids: dict[int | None, int | None] = {None: None}  # from the export's to the store's
    rewritten = False
    for old in stored:
        new = matched.get(old.id)
        if new is None:
            continue
        if new.parts in (old.parts, joined(old.parts)):
            ids[new.id] = old.id
        elif is_covered(old, new):
            chats.save_message(db, structs.replace(old, parts=new.parts))
            ids[new.id], rewritten = old.id, True
        elif has_same_text(old, new) or was_continued(old, new):
            messages[new.id] = structs.replace(new, parts=old.parts)
            ids[new.id] = old.id
    missing = [each for each in needed(stored, matched, archived.messages) if each.id not in ids]
    for each in missing:
        placed = structs.replace(each, parent=ids[each.parent])
        ids[each.id] = chats.insert_message(db, chat, placed)
    parents = new_parents(stored, matched, missing, ids)
    moves = [(parents[old.id], old.id) for old in stored if parents[old.id] != old.parent]
    db.executemany("UPDATE messages SET parent = ? WHERE id = ?", moves)
    shown = db.execute("SELECT leaf FROM chats WHERE id = ?", (chat,)).get
    ends_early = any(parent == shown for parent, _ in moves)
    return Repair(
        structs.replace(archived, messages=list(messages.values())),
        changed=bool(rewritten or missing or moves),
        leaf=ids.get(archived.leaf) if ends_early else None,
    )


def needed(stored: list[Message], matched: dict[int, Message], new: list[Message]) -> list[Message]:
    """Lists the export's messages that stored ones have to hang from. `unpack` adds the rest."""
    wanted: set[int | None] = {each.id for each in matched.values()}
    questions = [each for each in stored if each.id not in matched and each.role == "user"]
    followed = {matched[each.parent].id for each in questions if each.parent in matched}
    for each in new:
        if each.parent in followed and each.role == "assistant" and each.id not in wanted:
            followed.add(each.id)
    wanted |= followed
    for each in reversed(new):
        if each.id in wanted:
            wanted.add(each.parent)
    # Siblings that look the same are told apart by their order, so they go in together.
    places = {(each.parent, each.created, each.text) for each in new if each.id in wanted}
    return [each for each in new if (each.parent, each.created, each.text) in places]


def new_parents(
    stored: list[Message],
    matched: dict[int, Message],
    inserted: list[Message],
    ids: dict[int | None, int | None],
) -> dict[int, int | None]:
    """Says where each stored message hangs, now that dropped messages are back."""
    parents = {old: ids[new.parent] for old, new in matched.items()}
    siblings = by_parent(each for each in stored if each.id in matched)
    reply_to = {ids[each.parent]: ids[each.id] for each in inserted if each.role == "assistant"}
    for own in stored:
        if own.id in matched:
            continue
        parent = own.parent
        versions = [parents[each.id] for each in siblings[parent] if each.role == own.role]
        if versions and parent not in versions:
            parent = versions[-1]  # an edit or a regeneration stays beside its original
        elif not versions and own.role == "user":
            while parent in reply_to:  # a question follows the whole of the last reply
                parent = reply_to[parent]
        parents[own.id] = parent
    return parents
