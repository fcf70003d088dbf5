"""Builds a chat from the loose nodes that another app's reader finds."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import structs

from backend.conversation.messages import Chat, Details, Message, Part, Setup, Text, first_title
from backend.store.archive import Archived
from backend.store.transfer.parts import joined, tool_use
from backend.store.transfer.values import clean, seconds


class Node(NamedTuple):
    key: object
    parent: object
    role: str
    parts: list[Part]
    created: object = None
    model: str | None = None
    aside: bool = False  # work done for a reply, such as a document: it joins the reply below it


@lru_cache(maxsize=32)
def sender(role: str) -> str:
    name = re.sub(r"\W", "", unicodedata.normalize("NFKC", role).lower())
    return "user" if name == "human" else name


def as_tool_output(node: Node) -> Node:
    parts = [
        tool_use("result", each.text) if isinstance(each, Text) else each for each in node.parts
    ]
    return node._replace(parts=parts, aside=True)


class Tree:
    """Turns nodes into messages. Hidden and empty nodes drop out, and their children move up."""

    def __init__(self, nodes: Iterable[Node], created: float) -> None:
        self.messages: list[Message] = []
        self.message_at: dict[object, Message | None] = {}
        self._created = created
        self._aside_replies: dict[object, Message] = {}
        self._children: dict[object, list[Node]] = {}
        by_key = {node.key: node for node in nodes}
        for node in by_key.values():
            parent = node.parent if node.parent in by_key else None
            self._children.setdefault(parent, []).append(node)
        self._walk()
        if len(self.message_at) < len(by_key):
            raise ValueError("its messages form a loop")

    def _walk(self) -> None:
        waiting: list[tuple[Node, Message | None, tuple[Node, ...]]]
        waiting = [(node, None, ()) for node in reversed(self._children.get(None, []))]
        while waiting:
            node, above, asides = waiting.pop()
            role = sender(node.role)
            if node.parts and role != "system":
                if node.aside:
                    asides += (node,)
                elif role == "tool":
                    asides += (as_tool_output(node),)
                elif role == "user":
                    above, asides = self._add_question(node, self._reply_of(asides, above)), ()
                else:
                    above, asides = self._add_reply((*asides, node), above), ()
            children = self._children.get(node.key, [])
            self.message_at[node.key] = above if children else self._reply_of(asides, above)
            waiting += [(child, above, asides) for child in reversed(children)]

    def _add_question(self, node: Node, above: Message | None) -> Message:
        when, parent = seconds(node.created, self._created), above.id if above else None
        number = len(self.messages) + 1
        self.messages.append(Message("user", tuple(node.parts), Details(), when, number, parent))
        return self.messages[-1]

    def _add_reply(self, nodes: tuple[Node, ...], above: Message | None) -> Message:
        last = nodes[-1]
        parts = joined(part for node in nodes for part in node.parts)
        only_child = len(self._children.get(last.parent, ())) == 1
        after_thoughts = above and above.role == "assistant" and not above.text
        if after_thoughts and above is self.messages[-1] and only_child and not last.aside:
            # Thoughts and the answer that they lead to are separate nodes in some apps.
            self.messages[-1] = structs.replace(above, parts=joined(above.parts + parts))
        else:
            details = Details(clean(last.model) or "assistant", "stop")
            when, parent = seconds(last.created, self._created), above.id if above else None
            number = len(self.messages) + 1
            self.messages.append(Message("assistant", parts, details, when, number, parent))
        return self.messages[-1]

    def _reply_of(self, asides: tuple[Node, ...], above: Message | None) -> Message | None:
        """Makes a reply of asides that no reply follows, once for all the branches below."""
        if not asides:
            return above
        key = asides[-1].key
        if key not in self._aside_replies:
            self._aside_replies[key] = self._add_reply(asides, above)
        return self._aside_replies[key]


def assemble(app: str, key: object, nodes: Iterable[Node], shown: object, **about: Any) -> Archived:
    """Builds a chat, with an id that is the same whenever it is imported."""
    created = seconds(about.get("created"))
    tree = Tree(nodes, created)
    messages = tree.messages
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
    return Archived(chat, messages, (tree.message_at.get(shown) or messages[-1]).id)
