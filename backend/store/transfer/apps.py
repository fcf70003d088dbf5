"""Other apps' chats, each recognised by its keys. Any field may be missing."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from backend.conversation.messages import AttachedText, Part, Passage, Text
from backend.store.archive import FORMAT, Archived
from backend.store.transfer.tree import Node, assemble, clean, missing, said

Json = dict[str, Any]
CITATION = re.compile("\ue200.*?\ue201|[\ue200-\ue206]")
DETAILS = re.compile(r'<details type="reasoning".*?</summary>(.*?)</details>\s*', re.DOTALL)


def chatgpt_parts(message: Json) -> list[Part]:
    content, metadata = message.get("content") or {}, message.get("metadata") or {}
    if metadata.get("is_visually_hidden_from_conversation") or message.get("recipient") not in (
        "all",
        None,
    ):
        return []
    if content.get("content_type") == "thoughts":
        return said(
            "\n\n".join(clean(each.get("content")) for each in content.get("thoughts") or ()),
            reasoning=True,
        )
    if content.get("content_type") == "code":
        return said(f"```\n{clean(content.get('text'))}\n```")
    parts: list[Part] = []
    for part in content.get("parts") or ():
        if isinstance(part, dict) and part.get("content_type") == "image_asset_pointer":
            parts.append(Text("[A picture was attached, and was not imported.]"))
        else:
            parts += said(
                CITATION.sub("", clean(part.get("text") if isinstance(part, dict) else part))
            )
    return parts


def from_chatgpt(data: Json) -> Archived:
    def nodes() -> Iterator[Node]:
        for key, node in (data.get("mapping") or {}).items():
            message = node.get("message") or {}
            role = (message.get("author") or {}).get("role", "")
            model = (message.get("metadata") or {}).get("model_slug")
            yield Node(
                key,
                node.get("parent"),
                role,
                chatgpt_parts(message),
                message.get("create_time"),
                model,
            )

    return assemble(
        "ChatGPT",
        data.get("conversation_id") or data.get("id"),
        nodes(),
        data.get("current_node"),
        title=data.get("title"),
        created=data.get("create_time"),
        updated=data.get("update_time"),
        pinned=data.get("is_starred") or data.get("pinned_time"),
    )


def claude_parts(message: Json) -> list[Part]:
    parts: list[Part] = []
    for file in message.get("attachments") or ():
        name = clean(file.get("file_name")) or "Pasted text"
        parts.append(
            AttachedText(name, (Passage(name, None, clean(file.get("extracted_content"))),))
        )
    named = {part.name for part in parts if isinstance(part, AttachedText)}
    for file in message.get("files") or ():
        parts += missing(file.get("file_name")) if file.get("file_name") not in named else []
    written: list[Part] = []
    for block in message.get("content") or ():
        written += said(block.get("thinking"), reasoning=True) + said(block.get("text"))
    return parts + (written or said(message.get("text")))


def from_claude(data: Json) -> Archived:
    nodes: list[Node] = []
    for index, message in enumerate(data.get("chat_messages") or ()):
        parent = message.get("parent_message_uuid") or (nodes[-1].key if nodes else None)
        key, parts = message.get("uuid", index), claude_parts(message)
        nodes.append(
            Node(
                key,
                parent,
                message.get("sender"),
                parts,
                message.get("created_at"),
                data.get("model"),
            )
        )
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


def open_webui_parts(message: Json) -> list[Part]:
    parts: list[Part] = []
    if text := clean(message.get("content")):
        for thought in DETAILS.findall(text):
            parts += said(re.sub(r"(?m)^> ?", "", thought).strip(), reasoning=True)
        return parts + said(DETAILS.sub("", text))
    for item in message.get("output") or ():
        for piece in item.get("content") or ():
            parts += said(piece.get("text"), reasoning=item.get("type") == "reasoning")
    return parts


def from_open_webui(data: Json) -> Archived:
    chat = data.get("chat", data)
    history = chat["history"]
    nodes = [
        Node(
            key,
            each.get("parentId"),
            each.get("role"),
            open_webui_parts(each),
            each.get("timestamp"),
            each.get("model"),
        )
        for key, each in history["messages"].items()
    ]
    return assemble(
        "Open WebUI",
        data.get("id") or chat.get("id") or next(iter(history["messages"]), None),
        nodes,
        history.get("currentId"),
        title=chat.get("title"),
        created=data.get("created_at") or chat.get("timestamp"),
        updated=data.get("updated_at"),
        pinned=data.get("pinned"),
        system=(chat.get("params") or {}).get("system"),
    )


def lm_studio_parts(version: Json) -> list[Part]:
    parts: list[Part] = []
    for step in version.get("steps") or [version | {"type": "contentBlock"}]:
        if step.get("type") == "contentBlock":
            pieces = step.get("content") or ()
            for piece in pieces:
                parts += missing(piece.get("fileIdentifier")) if piece.get("type") == "file" else []
            text = "".join(
                clean(piece.get("text")) for piece in pieces if piece.get("type") == "text"
            )
            parts += said(text, reasoning=(step.get("style") or {}).get("type") == "thinking")
    return parts


def from_lm_studio(data: Json, folder: str) -> Archived:
    nodes, selected = [], None
    for turn, message in enumerate(data["messages"]):
        for index, version in enumerate(message["versions"]):
            model = (version.get("senderInfo") or {}).get("senderName")
            stamp = re.match(
                r"\d{13}", str((version.get("steps") or [{}])[0].get("stepIdentifier"))
            )
            nodes.append(
                Node(
                    (turn, index),
                    selected,
                    version.get("role"),
                    lm_studio_parts(version),
                    stamp and int(stamp[0]),
                    model,
                )
            )
        selected = (turn, message.get("currentlySelected") or 0)
    fields = {
        each["key"]: each.get("value")
        for each in (data.get("perChatPredictionConfig") or {}).get("fields", ())
    }
    return assemble(
        "LM Studio",
        data.get("createdAt"),
        nodes,
        selected,
        title=data.get("name"),
        created=data.get("createdAt"),
        pinned=data.get("pinned"),
        folder=folder,
        system=fields.get("llm.prediction.systemPrompt", data.get("systemPrompt")),
    )


def from_jan(thread: Json, lines: Iterable[str], cut_lines: list[int]) -> Archived:
    messages = []
    for number, line in enumerate(lines, 1):
        try:
            messages += [json.loads(line)] if line.strip() else []
        except ValueError:
            cut_lines.append(number)
    metadata = {each["id"]: each.get("metadata") or {} for each in messages}
    branched = any("parentId" in each for each in metadata.values())
    nodes: list[Node] = []
    for message in messages:
        parts: list[Part] = []
        for piece in message.get("content") or ():
            parts += said(
                (piece.get("text") or {}).get("value"), reasoning=piece.get("type") == "reasoning"
            )
            parts += (
                [Text("[A picture was attached, and was not imported.]")]
                if "image_url" in piece
                else []
            )
        parent, role = metadata[message["id"]].get("parentId"), message.get("role")
        if not branched or (role == "user" and "parentId" not in metadata[message["id"]]):
            parent = nodes[-1].key if nodes else None
        elif parent is None and role == "assistant":  # an old bug left replies without a parent
            parent = next((node.key for node in reversed(nodes) if node.role == "user"), None)
        nodes.append(
            Node(
                message["id"],
                parent,
                role,
                parts,
                message.get("created_at") or message.get("created"),
            )
        )
    newest_child = {node.parent: node.key for node in nodes}
    shown = newest_child.get(None)
    for _ in nodes:
        active = metadata.get(shown, {}).get("activeChildId")
        shown = active if active in metadata else newest_child.get(shown, shown)
    return assemble(
        "Jan",
        thread.get("id"),
        nodes,
        shown,
        title=thread.get("title"),
        created=thread.get("created"),
        updated=thread.get("updated"),
        system=((thread.get("assistants") or [{}])[0]).get("instructions"),
    )


def recognise(data: Any, folder: str) -> Archived | None:
    match data:
        case {"parlour": int(version)}:
            if version > FORMAT:
                raise ValueError("a newer Parlour wrote it")
            archived = msgspec.convert(data, Archived)
            if not re.fullmatch(
                r"[\w-]+", archived.chat.id, re.ASCII
            ):  # it names the chat's snapshots
                raise ValueError("its id is not one of Parlour's")
            return archived
        case {"mapping": _} | {"conversation_id": _, "create_time": _}:
            return from_chatgpt(data)
        case {"chat_messages": _}:
            return from_claude(data)
        case {"chat": {"history": _}} | {"history": {"messages": _}}:
            return from_open_webui(data)
        case {"messages": list(), "createdAt": _}:
            return from_lm_studio(data, folder)
    return None
