"""Reads a conversation from Claude's export."""

import re
from itertools import pairwise
from pathlib import PurePosixPath

from backend.conversation.messages import Part
from backend.store.archive import Archived
from backend.store.transfer.parts import (
    ATTACHED_PICTURE,
    attached,
    document,
    edit,
    links,
    not_exported,
    said,
    sources,
    text_in,
    tool_use,
    unknown,
)
from backend.store.transfer.tree import Node, assemble
from backend.store.transfer.values import Json, as_object, blocks, clean, objects, seconds

# Older exports have artifacts and thoughts as tags in the text.
TAGGED = re.compile(r"<(antArtifact|antThinking)\b([^>]*)>(.*?)(?:</\1>|\Z)", re.DOTALL)
ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
UNSUPPORTED_BLOCK = re.compile(r"```\s*This block is not supported[^`]*```")
LANGUAGES = {
    "text/markdown": "markdown",
    "text/html": "html",
    "image/svg+xml": "svg",
    "application/vnd.ant.mermaid": "mermaid",
    "application/vnd.ant.react": "jsx",
}
WRITING_TOOLS = ("artifacts", "create_file", "str_replace")


def from_claude(data: Json) -> Archived:
    nodes: list[Node] = []
    artifacts: dict[str, Json] = {}
    for index, message in enumerate(in_order(objects(data.get("chat_messages")))):
        previous = nodes[-1].key if nodes else None
        parent = message.get("parent_message_uuid") or previous
        parts = attachments(message) + written(message, artifacts)
        key, role = message.get("uuid") or index, clean(message.get("sender"))
        nodes.append(Node(key, parent, role, parts, message.get("created_at"), data.get("model")))
    return assemble(
        "Claude",
        data.get("uuid"),
        nodes,
        data.get("current_leaf_message_uuid"),
        title=data.get("name"),
        created=data.get("created_at"),
        updated=data.get("updated_at"),
        pinned=data.get("is_starred"),
    )


def in_order(messages: list[Json]) -> list[Json]:
    """Sorts messages by time if the speakers then take turns better. Old exports misplace some."""
    if any(each.get("parent_message_uuid") for each in messages):
        return messages
    by_time = sorted(messages, key=lambda each: seconds(each.get("created_at")))
    has_times = all(seconds(each.get("created_at")) for each in messages)
    return min(messages, by_time, key=repeated_senders) if has_times else messages


def repeated_senders(messages: list[Json]) -> int:
    senders = ["assistant", *(each.get("sender") for each in messages)]
    return sum(first == second for first, second in pairwise(senders))


def attachments(message: Json) -> list[Part]:
    texts = objects(message.get("attachments"))
    parts = [attached(each.get("file_name"), each.get("extracted_content")) for each in texts]
    with_text = [each.get("file_name") or "Pasted text" for each in texts]
    names = [each.get("file_name") for each in objects(message.get("files"))]
    return parts + [not_exported(name) for name in names if name not in with_text]


def written(message: Json, artifacts: dict[str, Json]) -> list[Part]:
    """Reads a message's blocks, and its `text` if they hold none."""
    read_text = said if message.get("sender") == "human" else with_tags_read
    content = blocks(message.get("content"))
    parts: list[Part] = []
    for block in content:
        kind = block.get("type")
        if "text" in block or "thinking" in block:
            parts += said(block.get("thinking"), reasoning=True)
            parts += read_text(text_in(block.get("text")))
        elif kind == "tool_use":
            parts.append(tool_input(block, artifacts))
        elif kind == "tool_result":
            parts += tool_output(block)
        elif kind == "image":
            parts.append(ATTACHED_PICTURE)
        elif kind not in ("text", "thinking", "token_budget"):
            parts += unknown(kind, block)
    if not any(block.get("text") or block.get("thinking") for block in content):
        text = text_in(blocks(message.get("text")))
        parts += read_text(UNSUPPORTED_BLOCK.sub("", text) if parts else text)
    return parts + sources(each for block in content for each in objects(block.get("citations")))


def with_tags_read(text: str) -> list[Part]:
    parts: list[Part] = []
    end = 0
    for tag in TAGGED.finditer(text):
        parts += said(text[end : tag.start()].strip())
        if tag[1] == "antThinking":
            parts += said(tag[3], reasoning=True)
        else:
            parts.append(artifact(dict(ATTRIBUTE.findall(tag[2])), tag[3]))
        end = tag.end()
    return parts + said(text[end:].strip() if end else text)


def artifact(about: Json, content: object) -> Part:
    language = about.get("language") or LANGUAGES.get(clean(about.get("type")))
    return document(about.get("title") or about.get("id"), content, language)


def tool_input(block: Json, artifacts: dict[str, Json]) -> Part:
    """Reads a call to a tool. `artifacts` remembers titles, which later calls leave out."""
    call = as_object(block.get("input"))
    path = PurePosixPath(clean(call.get("path")))
    title = path.name
    if block.get("name") == "artifacts":
        about = artifacts.setdefault(clean(call.get("id")), {})
        about |= {key: call[key] for key in ("id", "title", "type", "language") if call.get(key)}
        title = about.get("title") or about.get("id", "")
        if call.get("content"):
            return artifact(about, call["content"])
    if call.get("old_str") or call.get("new_str"):
        return edit(title, call.get("old_str"), call.get("new_str"))
    if title and (text := call.get("file_text") or call.get("content")):
        return document(title, text, "markdown" if path.suffix == ".md" else path.suffix[1:])
    return tool_use(block.get("name"), block.get("input"))


def tool_output(block: Json) -> list[Part]:
    """Reads a tool's answer. Pages that a search found are kept as links."""
    if block.get("name") in WRITING_TOOLS and not block.get("is_error"):
        return []
    content = blocks(block.get("content"))
    texts = [links([each]) if each.get("url") else text_in(each) or each for each in content]
    return [tool_use(block.get("name"), *texts)]
