"""Reads a conversation from ChatGPT's export."""

from backend.conversation.messages import Part, Text
from backend.store.archive import Archived
from backend.store.transfer.apps.chatgpt_spans import with_old_citations_linked, with_spans_shown
from backend.store.transfer.parts import (
    ATTACHED_PICTURE,
    GENERATED_PICTURE,
    document,
    edit,
    fenced,
    not_imported,
    said,
    text_in,
    tool_use,
    unknown,
)
from backend.store.transfer.tree import Node, assemble
from backend.store.transfer.values import Json, as_object, blocks, clean, objects, parsed

PICTURE = "image_asset_pointer"
RECORDINGS = ("audio_asset_pointer", "real_time_user_audio_video_asset_pointer")
# These hold "Thought for 5 seconds", and the account's settings.
NOT_SAID = ("reasoning_recap", "user_editable_context", "model_editable_context")
SEARCH_TOOLS = ("browser", "web", "file_search", "myfiles_browser")


def from_chatgpt(data: Json) -> Archived:
    mapping = as_object(data.get("mapping"))
    return assemble(
        "ChatGPT",
        data.get("conversation_id") or data.get("id"),
        [read_node(key, as_object(node)) for key, node in mapping.items()],
        data.get("current_node"),
        title=data.get("title"),
        created=data.get("create_time"),
        updated=data.get("update_time"),
        pinned=data.get("is_starred") or data.get("pinned_time"),
    )


def read_node(key: str, node: Json) -> Node:
    message = as_object(node.get("message"))
    author, metadata = as_object(message.get("author")), as_object(message.get("metadata"))
    content = message.get("content") or {}
    if not isinstance(content, dict):
        content = {"parts": content}
    role, recipient = clean(author.get("role")), clean(message.get("recipient"))
    kind = content.get("content_type")
    parts: list[Part]
    aside = True
    if metadata.get("is_visually_hidden_from_conversation") or kind in NOT_SAID:
        parts = []
    elif role == "tool":
        parts = tool_output(clean(author.get("name")), content, metadata)
    elif role != "user" and recipient not in ("all", ""):
        parts = tool_input(recipient, text_in(content))
    elif "parts" in content or kind in (None, "text", "thoughts", "code"):
        parts = attachments(content, metadata) + spoken(role, content, metadata)
        aside = False
    else:
        parts = unknown(kind, content)
        aside = role != "user"
    when, model = message.get("create_time"), metadata.get("model_slug")
    return Node(key, node.get("parent"), role, parts, when, model, aside)


def attachments(content: Json, metadata: Json) -> list[Part]:
    """Names the uploaded files, except pictures that have a place in the content."""
    pointers = [clean(each.get("asset_pointer")) for each in objects(content.get("parts"))]
    placed = [pointer.partition("://")[2] for pointer in pointers]
    files = objects(metadata.get("attachments"))
    return [not_imported(file.get("name")) for file in files if file.get("id") not in placed]


def spoken(role: str, content: Json, metadata: Json) -> list[Part]:
    """Reads what was written or said in the chat itself."""
    if content.get("content_type") == "thoughts":
        thoughts = blocks(content.get("thoughts"))
        texts = [clean(each.get("content")) or text_in(each) for each in thoughts]
        return said("\n\n".join(texts), reasoning=True)
    if content.get("content_type") == "code":
        return [Text(fenced(content.get("text")))]
    parts: list[Part] = []
    recorded = False
    for piece in blocks(content.get("parts") or content.get("text")):
        kind = piece.get("content_type")
        if kind == PICTURE:
            parts.append(ATTACHED_PICTURE)
        elif kind in RECORDINGS:
            recorded = True
        elif "text" in piece:
            text = text_in(piece["text"])
            if role != "user":
                text = with_old_citations_linked(text, metadata)
            parts += said(with_spans_shown(text, metadata))
        else:
            parts += unknown(kind, piece)
    if recorded and not parts:
        return [not_imported("A recording")]
    return parts


def tool_input(tool: str, text: str) -> list[Part]:
    """Reads what ChatGPT sent to a tool. Searches are left out: the reply cites their finds."""
    if not text.strip() or tool.partition(".")[0] in SEARCH_TOOLS:
        return []
    if tool.startswith("canmore"):
        return canvas(as_object(parsed(text))) or [document("Canvas", text, "")]
    return [tool_use(tool, text)]


def canvas(call: Json) -> list[Part]:
    """Reads a Canvas document, or the changes or comments made to one."""
    parts: list[Part] = []
    if "content" in call:
        kind = clean(call.get("type"))
        language = kind.partition("/")[2] if kind.startswith("code") else "markdown"
        parts.append(document(call.get("name"), call["content"], language))
    for update in objects(call.get("updates")):
        pattern, replacement = update.get("pattern"), update.get("replacement")
        if pattern in (".*", "(?s).*", r"[\s\S]*"):
            parts.append(document("Canvas, rewritten", replacement, ""))
        else:
            parts.append(edit("Canvas", pattern, replacement))
    for each in objects(call.get("comments")):
        parts += said(f"Comment on “{clean(each.get('pattern'))}”: {clean(each.get('comment'))}")
    return parts


def tool_output(tool: str, content: Json, metadata: Json) -> list[Part]:
    """Reads what a tool made: pictures, charts and the output of code."""
    if tool.partition(".")[0] in (*SEARCH_TOOLS, "canmore"):
        return []
    kinds = [each.get("content_type") for each in objects(content.get("parts"))]
    results = objects(as_object(metadata.get("aggregate_result")).get("messages"))
    kinds += [each.get("message_type") for each in results]
    parts: list[Part] = [GENERATED_PICTURE for kind in kinds if kind in (PICTURE, "image")]
    text = text_in(content).strip()
    if tool and text:
        parts.insert(0, tool_use(tool, text))
    return parts
