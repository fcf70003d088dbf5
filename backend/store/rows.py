"""Turns rows into chats and messages. A damaged value is replaced, and harms nothing else."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from backend.conversation.messages import Chat, Details, Message, Part, Setup, Text
from backend.salvage import salvage

T = TypeVar("T")

# Text is fetched as bytes, since one invalid byte would otherwise fail the whole query.
CHAT_COLUMNS = (
    "CAST(id AS BLOB), CAST(title AS BLOB), created, updated, CAST(setup AS BLOB), pinned = 1,"
    " CAST(folder AS BLOB)"
)
MESSAGE_COLUMNS = "id, parent, role = 'user', created, CAST(parts AS BLOB), CAST(details AS BLOB)"
LATEST_TIME = 32_000_000_000  # Windows shows no date after the year 3000
DAMAGED = "This message is damaged. What could be read of it is shown."

decode_parts = msgspec.json.Decoder(tuple[Part, ...]).decode


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def text_from(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def time_from(*values: object) -> float:
    """Gives the first value that is a time."""
    times = (each for each in values if isinstance(each, int | float) and 0 <= each < LATEST_TIME)
    return float(next(times, 0))


def struct_from(data: bytes | None, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data or b"", type=shape)
    except ValueError:
        try:
            return salvage(json.loads(text_from(data)), shape)[0]
        except (ValueError, TypeError):
            return shape()


def chat_from(row: Sequence[Any]) -> Chat:
    chat, title, created, updated, setup, pinned, folder = row[:7]
    return Chat(
        text_from(chat),
        text_from(title),
        time_from(created, updated),
        time_from(updated, created),
        struct_from(setup, Setup),
        bool(pinned),
        text_from(folder),
    )


def readable_parts(data: bytes | None) -> tuple[Part, ...]:
    """Reads each part that is sound, and gives any other as its raw text."""
    try:
        pieces = msgspec.json.decode(text_from(data), type=list[msgspec.Raw])
    except ValueError:
        return (Text(text_from(data)),)
    parts: list[Part] = []
    for piece in map(bytes, pieces):
        try:
            parts += decode_parts(b"[%b]" % piece)
        except ValueError:
            parts.append(Text(text_from(piece)))
    return tuple(parts)


def message_from(row: Sequence[Any]) -> Message:
    number, parent, is_users, created, data, stored_details = row
    details = struct_from(stored_details, Details)
    try:
        parts = decode_parts(data or b"")
    except ValueError:
        parts, details = readable_parts(data), structs.replace(details, problem=DAMAGED)
    role: Any = "user" if is_users else "assistant"
    return Message(role, parts, details, time_from(created), number, parent)


def as_tree(messages: Sequence[Message]) -> list[Message]:
    """Puts parents before their children. A message whose parent is lost follows the last one."""
    ids = {message.id for message in messages}
    placed: dict[int | None, Message] = {}
    waiting: dict[int | None, list[Message]] = {}

    def place(first: Message) -> None:
        ready = [first]
        while ready:
            message = ready.pop()
            placed.setdefault(message.id, message)
            ready += waiting.pop(message.id, [])[::-1]

    def adopt(orphan: Message) -> None:
        place(structs.replace(orphan, parent=next(reversed(placed), None)))

    for message in messages:
        if message.parent is None or message.parent in placed:
            place(message)
        elif message.parent in ids:
            waiting.setdefault(message.parent, []).append(message)
        else:
            adopt(message)
    for message in messages:  # any that are left form a loop
        if message.id not in placed:
            adopt(message)
    return list(placed.values())
