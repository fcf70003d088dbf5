"""Reads one of LM Studio's conversation files."""

import re
from itertools import groupby

from backend.conversation.messages import Part
from backend.store.archive import Archived
from backend.store.transfer.parts import not_exported, said, text_in, tool_use, unknown
from backend.store.transfer.tree import Node, assemble
from backend.store.transfer.values import Json, as_object, blocks, clean, objects

PROGRESS_STEPS = (
    "status",
    "toolStatus",
    "debugInfoBlock",
    "requestConfirmToolCall",
    "confirmToolCall",
)


def from_lm_studio(data: Json, folder: str) -> Archived:
    nodes: list[Node] = []
    selected = None
    for turn, message in enumerate(objects(data["messages"])):
        versions = objects(message["versions"])
        nodes += (read_node((turn, at), selected, each) for at, each in enumerate(versions))
        chosen = message.get("currentlySelected")
        if versions:
            selected = (turn, chosen if chosen in range(len(versions)) else 0)
    fields = objects(as_object(data.get("perChatPredictionConfig")).get("fields"))
    settings = {clean(each.get("key")): each.get("value") for each in fields}
    return assemble(
        "LM Studio",
        data.get("createdAt"),
        nodes,
        selected,
        title=data.get("name"),
        created=data.get("createdAt"),
        pinned=data.get("pinned"),
        folder=folder,
        system=settings.get("llm.prediction.systemPrompt", data.get("systemPrompt")),
    )


def read_node(key: object, parent: object, version: Json) -> Node:
    steps = objects(version.get("steps")) or [version | {"type": "contentBlock"}]
    parts = [part for step in steps for part in read_step(step)]
    stamp = re.match(r"\d{13}", str(steps[0].get("stepIdentifier")))
    model = as_object(version.get("senderInfo")).get("senderName")
    return Node(key, parent, clean(version.get("role")), parts, stamp and int(stamp[0]), model)


def read_step(step: Json) -> list[Part]:
    kind = step.get("type")
    if kind in PROGRESS_STEPS:
        return []
    if kind == "citationBlock":
        return [tool_use("citation", step.get("fileName"), step.get("citedText"))]
    if kind != "contentBlock":
        return unknown(kind, step)
    thinking = as_object(step.get("style")).get("type") == "thinking"
    parts: list[Part] = []
    for is_text, pieces in groupby(blocks(step.get("content")), lambda p: p.get("type") == "text"):
        if is_text:
            parts += said("".join(clean(each.get("text")) for each in pieces), reasoning=thinking)
        else:
            parts += (part for each in pieces for part in read_piece(each))
    return parts


def read_piece(piece: Json) -> list[Part]:
    kind = piece.get("type")
    if kind == "file":
        return [not_exported(piece.get("fileIdentifier"))]
    if kind in ("toolCallRequest", "toolCallResult"):
        call = piece | as_object(piece.get("toolCallRequest"))
        given = call.get("parameters") or call.get("arguments")
        return [tool_use(call.get("name"), given, text_in(call))]
    return unknown(kind, piece)
