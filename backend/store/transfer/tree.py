"""Builds a chat from the loose nodes that another app's reader finds."""

import hashlib
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from msgspec import structs

from backend.conversation.messages import (
    Chat,
    Details,
    Message,
    Part,
    Reasoning,
    Setup,
    Text,
    first_title,
)
from backend.store.archive import Archived

HIDDEN_ROLES = ("system", "tool")


class Node(NamedTuple):
    key: object
    parent: object
    role: str
    parts: list[Part]
    created: object = None
    model: str | None = None


def seconds(value: object, otherwise: float = 0.0) -> float:
    if isinstance(value, str):
        return datetime.fromisoformat(value).timestamp()
    if isinstance(value, int | float) and 0 < value < 1e14:
        return value / 1000 if value > 1e11 else value
    return otherwise


def clean(value: object) -> str:
    """JSON can hold half of a surrogate pair, and UTF-8 cannot."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def said(text: object, *, reasoning: bool = False) -> list[Part]:
    return [(Reasoning if reasoning else Text)(clean(text))] if clean(text).strip() else []


def missing(name: object) -> list[Part]:
    return [Text(f"[{clean(name) or 'A file'} was attached, and is not in the export.]")]


def assemble(app: str, key: object, nodes: Iterable[Node], shown: object, **about: Any) -> Archived:
    """Hidden and empty nodes drop out, and their children move up."""
    by_key = {node.key: node for node in nodes}
    children: dict[object, list[Node]] = {}
    for node in by_key.values():
        children.setdefault(node.parent if node.parent in by_key else None, []).append(node)
    created = seconds(about.get("created"))
    messages: list[Message] = []
    numbers: dict[object, int | None] = {None: None}
    waiting: list[tuple[Node, Message | None]] = [
        (node, None) for node in children.get(None, [])[::-1]
    ]
    while waiting:
        node, above = waiting.pop()
        sender = re.sub(r"\W", "", clean(node.role).lower())
        if node.parts and sender not in HIDDEN_ROLES:
            role: Literal["user", "assistant"] = (
                "user" if sender in ("user", "human") else "assistant"
            )
            only_child = len(children.get(node.parent, ())) == 1
            if (
                above
                and above is messages[-1]
                and only_child
                and role == above.role == "assistant"
                and not above.text
            ):
                # Thoughts and the answer that they lead to are separate nodes in some apps.
                above = messages[-1] = structs.replace(above, parts=(*above.parts, *node.parts))
            else:
                details = (
                    Details(clean(node.model or node.role), "stop")
                    if role == "assistant"
                    else Details()
                )
                when, parent = seconds(node.created, created), above.id if above else None
                above = Message(role, tuple(node.parts), details, when, len(messages) + 1, parent)
                messages.append(above)
        numbers[node.key] = above.id if above else None
        waiting += ((child, above) for child in children.get(node.key, [])[::-1])
    if len(numbers) <= len(by_key):
        raise ValueError("its messages form a loop")
    if not messages:
        raise ValueError("it has no messages")
    identity = f"{app} {key or (created, messages[0].text)}"
    chat = Chat(
        hashlib.sha256(clean(identity).encode()).hexdigest()[:16],
        clean(about.get("title")) or first_title(messages[0].text),
        created or messages[0].created,
        seconds(about.get("updated"), max(message.created for message in messages)),
        Setup(clean(about.get("system"))),
        bool(about.get("pinned")),
        clean(about.get("folder")),
    )
    return Archived(chat, messages, numbers.get(shown) or messages[-1].id)
