"""Makes the parts of imported messages: text, documents, tool use and placeholders."""

import json
import re
from collections.abc import Iterable
from itertools import groupby

from backend.conversation.messages import AttachedText, Part, Passage, Reasoning, Text
from backend.store.transfer.values import Json, as_object, clean

ATTACHED_PICTURE = Text("[A picture was attached, and was not imported.]")
GENERATED_PICTURE = Text("[A picture was generated, and was not imported.]")
TEXT_KEYS = ("text", "value", "content", "parts", "result", "output", "summary", "transcript")


def said(text: object, *, reasoning: bool = False) -> list[Part]:
    cleaned = clean(text)
    if not cleaned.strip():
        return []
    return [Reasoning(cleaned) if reasoning else Text(cleaned)]


def joined(parts: Iterable[Part]) -> tuple[Part, ...]:
    """Makes one part of each run of text, and of each run of reasoning."""
    result: list[Part] = []
    for kind, run in groupby(parts, type):
        if kind in (Text, Reasoning):
            texts = [part.text for part in run if isinstance(part, Text | Reasoning)]
            result += said("\n\n".join(texts), reasoning=kind is Reasoning)
        else:
            result += run
    return tuple(result)


def not_exported(name: object) -> Part:
    return Text(f"[{clean(name) or 'A file'} was attached, and is not in the export.]")


def not_imported(name: object) -> Part:
    return Text(f"[{clean(name) or 'A file'} was attached, and was not imported.]")


def attached(name: object, text: object) -> Part:
    file = clean(name) or "Pasted text"
    return AttachedText(file, (Passage(file, None, clean(text)),))


def placeholder(kind: object) -> str:
    return f"[Content of the kind “{clean(kind) or 'unknown'}” was not imported.]"


def text_in(value: object) -> str:
    """Finds the text in content of any shape."""
    if isinstance(value, dict):
        value = [value.get(key) for key in TEXT_KEYS]
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(text_in, value)))
    return clean(value)


def unknown(kind: object, content: object) -> list[Part]:
    """Keeps the text of an unknown kind of content, or else names the kind."""
    return said(text_in(content)) or [Text(placeholder(kind))]


def fenced(code: object, language: object = "") -> str:
    """Makes a Markdown code block, with a longer fence than any inside it."""
    text = clean(code).strip("\n")
    fence = max(re.findall("```+", text), key=len, default="``") + "`"
    return f"{fence}{clean(language)}\n{text}\n{fence}"


def document(title: object, content: object, language: object) -> Part:
    """Shows what was written beside a chat: Markdown as it is, and the rest as code."""
    body = clean(content).strip("\n") if language == "markdown" else fenced(content, language)
    return Text(f"**{clean(title) or 'Document'}**\n\n{body}")


def edit(title: object, old: object, new: object) -> Part:
    """Shows a change to a document."""
    name = clean(title) or "Document"
    return Text(f"**{name}**, edited. Before:\n\n{fenced(old)}\n\nAfter:\n\n{fenced(new)}")


def tool_use(name: object, *values: object) -> Part:
    """Records what went into a tool or came out of it, folded away as reasoning is."""
    lines = [f"Tool: {clean(name) or 'unnamed'}"]
    for value in filter(None, values):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        lines.append(fenced(text))
    return Reasoning("\n\n".join(lines))


def link(title: object, url: object) -> str:
    """Makes a Markdown link, or plain text if there is no web address."""
    label, address = " ".join(clean(title).split()), clean(url)
    if not address.startswith(("http://", "https://")):
        return label or address
    label = re.sub(r"[\[\]]", r"\\\g<0>", label or address)
    return f"[{label}]({address.translate({32: '%20', 40: '%28', 41: '%29'})})"


def links(cited: Iterable[Json]) -> str:
    """Lists pages and files, each once."""
    found: dict[str, None] = {}
    for each in cited:
        source = as_object(each.get("details")) | each
        found[link(source.get("title") or source.get("name"), source.get("url"))] = None
    return ", ".join(filter(None, found))


def sources(cited: Iterable[Json]) -> list[Part]:
    listed = links(cited)
    return [Text(f"Sources: {listed}")] if listed else []
