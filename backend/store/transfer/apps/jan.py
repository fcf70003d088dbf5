"""Reads one of Jan's threads."""

from backend.conversation.messages import Part
from backend.store.archive import Archived
from backend.store.transfer.parts import (
    ATTACHED_PICTURE,
    attached,
    not_imported,
    said,
    text_in,
    tool_use,
    unknown,
)
from backend.store.transfer.tree import Node, assemble
from backend.store.transfer.values import Json, as_object, blocks, clean, objects


def from_jan(thread: Json, messages: list[Json]) -> Archived:
    metadata = {each.get("id"): as_object(each.get("metadata")) for each in messages}
    branched = any("parentId" in each for each in metadata.values())
    nodes: list[Node] = []
    for index, message in enumerate(messages):
        about, role = as_object(message.get("metadata")), clean(message.get("role"))
        parent = about.get("parentId")
        if not branched or (role == "user" and "parentId" not in about):
            parent = nodes[-1].key if nodes else None
        elif parent is None and role == "assistant":  # an old bug left replies without a parent
            parent = next((node.key for node in reversed(nodes) if node.role == "user"), None)
        content = blocks(message.get("content"))
        parts = attachments(message) + [part for piece in content for part in read_piece(piece)]
        when = message.get("created_at") or message.get("created")
        only_tools = all(piece.get("type") == "tool_call" for piece in content)
        aside = role == "assistant" and only_tools
        nodes.append(Node(message.get("id", index), parent, role, parts, when, aside=aside))
    newest_child = {node.parent: node.key for node in nodes}
    shown = newest_child.get(None)
    for _ in nodes:
        active = metadata.get(shown, {}).get("activeChildId")
        shown = active if active and active in metadata else newest_child.get(shown, shown)
    assistant = next(iter(objects(thread.get("assistants"))), {})
    return assemble(
        "Jan",
        thread.get("id"),
        nodes,
        shown,
        title=thread.get("title"),
        created=thread.get("created"),
        updated=thread.get("updated"),
        system=assistant.get("instructions"),
    )


def attachments(message: Json) -> list[Part]:
    texts = objects(as_object(message.get("metadata")).get("inline_file_contents"))
    parts = [attached(each.get("name"), each.get("content")) for each in texts]
    return parts + [not_imported(each.get("name")) for each in objects(message.get("attachments"))]


def read_piece(piece: Json) -> list[Part]:
    kind = piece.get("type")
    if "image_url" in piece:
        return [*said(text_in(piece)), ATTACHED_PICTURE]
    if kind == "tool_call":
        return [tool_use(piece.get("tool_name"), piece.get("input"), piece.get("output"))]
    if kind in (None, "text", "reasoning"):
        return said(text_in(piece), reasoning=kind == "reasoning")
    return unknown(kind, piece)
