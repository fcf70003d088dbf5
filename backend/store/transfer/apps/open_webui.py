"""Reads a chat from Open WebUI's export."""

import html
import re

from backend.conversation.messages import Part, Reasoning
from backend.store.archive import Archived
from backend.store.transfer.parts import (
    ATTACHED_PICTURE,
    GENERATED_PICTURE,
    attached,
    not_imported,
    said,
    sources,
    text_in,
    tool_use,
    unknown,
)
from backend.store.transfer.tree import Node, assemble
from backend.store.transfer.values import Json, as_object, blocks, clean, objects

# Code is matched so as to pass over it: a reply about HTML may show the element.
CODE_OR_DETAILS = re.compile(
    r"^```.*?^```|`[^`\n]+`"
    r'|<details\b(?P<attributes>(?:"[^"]*"|[^>"])*)>\s*'
    r"(?:<summary>(?P<summary>.*?)</summary>)?(?P<body>.*?)(?:</details>|\Z)",
    re.DOTALL | re.MULTILINE,
)
ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')


def from_open_webui(data: Json) -> Archived:
    chat = data.get("chat", data)
    history = chat["history"]
    return assemble(
        "Open WebUI",
        data.get("id") or chat.get("id") or next(iter(history["messages"]), None),
        [read_node(key, as_object(each)) for key, each in history["messages"].items()],
        history.get("currentId"),
        title=chat.get("title"),
        created=data.get("created_at") or chat.get("timestamp"),
        updated=data.get("updated_at"),
        pinned=data.get("pinned"),
        system=as_object(chat.get("params")).get("system"),
    )


def read_node(key: str, message: Json) -> Node:
    role = clean(message.get("role"))
    parts = [attachment(file, role) for file in objects(message.get("files"))]
    parts += written(message, role)
    cited = objects(message.get("sources") or message.get("citations"))
    parts += sources(as_object(each.get("source")) for each in cited)
    if error := text_in(message.get("error")):
        parts += said(f"[The reply failed: {error}]")
    when, model = message.get("timestamp"), message.get("model")
    return Node(key, message.get("parentId"), role, parts, when, model)


def attachment(file: Json, role: str) -> Part:
    if file.get("type") == "image":
        return ATTACHED_PICTURE if role == "user" else GENERATED_PICTURE
    text = as_object(as_object(file.get("file")).get("data")).get("content")
    return attached(file.get("name"), text) if text else not_imported(file.get("name"))


def written(message: Json, role: str) -> list[Part]:
    """Reads `content`, or else `output`. With both, `output` may have more of the reasoning."""
    parts: list[Part] = []
    for block in blocks(message.get("content") or None):
        if "text" not in block:
            parts += unknown(block.get("type"), block)
        elif role == "user":
            parts += said(block["text"])
        else:
            parts += with_details_read(clean(block["text"]))
    output = objects(message.get("output"))
    if not parts:
        return [part for item in output for part in output_item(item)]
    known = "".join("".join(part.text.split()) for part in parts if isinstance(part, Reasoning))
    thoughts = [text_in(item) for item in output if item.get("type") == "reasoning"]
    more = [thought for thought in thoughts if "".join(thought.split()) not in known]
    return said("\n\n".join(more), reasoning=True) + parts


def output_item(item: Json) -> list[Part]:
    kind = item.get("type")
    if kind in (None, "message", "reasoning"):
        return said(text_in(item), reasoning=kind == "reasoning")
    if kind in ("function_call", "function_call_output") or "code" in item:
        given = item.get("arguments") or item.get("code")
        return [tool_use(item.get("name") or kind, given, text_in(item) or item.get("output"))]
    return unknown(kind, item)


def with_details_read(text: str) -> list[Part]:
    """Splits a reply at its <details> elements, which hold reasoning and tool use."""
    if "<details" not in text:
        return said(text)
    parts: list[Part] = []
    end = 0
    for found in CODE_OR_DETAILS.finditer(text):
        if found["attributes"] is not None:
            parts += said(text[end : found.start()].strip()) + details(found)
            end = found.end()
    return parts + said(text[end:].strip() if end else text)


def details(found: re.Match[str]) -> list[Part]:
    about = {key: html.unescape(value) for key, value in ATTRIBUTE.findall(found["attributes"])}
    kind, body = about.get("type"), found["body"].strip()
    if kind == "reasoning":
        return said(re.sub(r"(?m)^> ?", "", html.unescape(body)).strip(), reasoning=True)
    if kind in ("tool_calls", "code_interpreter"):
        values = [about.get(key) for key in ("arguments", "content", "result", "results", "output")]
        return [tool_use(about.get("name") or kind, body, *values)]
    return said(found["summary"]) + said(body) or unknown(kind, None)
