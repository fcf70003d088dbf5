"""Chats as Markdown, HTML or JSON. JSON has every branch, and imports back with nothing lost."""

import base64
from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain
from typing import Literal

import apsw
import msgspec
from markdown_it.renderer import RendererHTML

from backend.conversation.markdown import blocks, parser
from backend.conversation.messages import (
    AttachedText,
    Excerpts,
    Message,
    Part,
    Picture,
    Project,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from backend.conversation.prompt import quote_passages
from backend.store import archive, chats, projects
from backend.store.archive import FORMAT, PROJECT_FORMAT, Archived
from backend.store.projects import ArchivedProject
from backend.store.transactions import transaction

Format = Literal["md", "html", "json"]
PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Parlour chats</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 760px; margin: 32px auto; padding: 0 16px; }
pre, .typed { white-space: pre-wrap; background: #8882; border-radius: 12px; padding: 8px 16px; }
table { border-collapse: collapse; } td, th { border: 1px solid #8886; padding: 4px 8px; }
img { max-width: 100%; }
a::after { content: " (" attr(href) ")"; opacity: .7; }
</style>
"""


def speaker(message: Message) -> str:
    return "You" if message.role == "user" else message.details.model or "Assistant"


def aside(part: Part) -> tuple[str, str]:
    """Gives the heading and the text of a part that is not the message itself."""
    match part:
        case Reasoning():
            return "Reasoning", part.text.strip()
        case AttachedText():
            return f"Attached: {part.name}", quote_passages(part.pages)
        case Excerpts():
            return "Passages", quote_passages(part.passages)
        case ToolCall():
            return f"Call of {part.call.name}", part.call.arguments
        case ToolResult():
            return "Result", part.text
        case Picture():
            return f"Picture: {part.name}", ""
    return "", part.text


def as_markdown(archived: Archived) -> Iterator[str]:
    yield f"# {archived.chat.title}\n\n"
    for message in archived.shown():
        yield f"## {speaker(message)}\n\n"
        for part in message.parts:
            heading, text = aside(part)
            if heading:
                text = "\n".join(f"> {line}" for line in (f"**{heading}**", "", *text.splitlines()))
            yield f"{text}\n\n"


def reply_html(text: str) -> str:
    renderer = RendererHTML()
    renderer.rules["maths"] = lambda tokens, at, *_: escape(tokens[at].info)  # type: ignore[assignment]
    renderer.rules["display_maths"] = lambda tokens, at, *_: f"<pre>{escape(tokens[at].info)}</pre>"  # type: ignore[assignment]
    return "".join(renderer.render(block.tokens, parser().options, {}) for block in blocks(text))


def as_html(archived: Archived) -> Iterator[str]:
    yield f"<h1>{escape(archived.chat.title)}</h1>\n"
    for message in archived.shown():
        yield f"<h4>{escape(speaker(message))}</h4>\n"
        for part in message.parts:
            heading, text = map(escape, aside(part))
            if isinstance(part, Picture):
                data = base64.b64encode(part.data).decode()
                yield f'<img alt="{heading}" src="data:image/png;base64,{data}">\n'
            elif not isinstance(part, Text):
                yield f"<details><summary>{heading}</summary><pre>{text}</pre></details>\n"
            elif message.role == "user":
                yield f'<p class="typed" dir="auto">{text}</p>\n'
            else:
                yield f'<div dir="auto">{reply_html(part.text)}</div>\n'


def archives(db: apsw.Connection, ids: Iterable[str]) -> Iterator[Archived]:
    """Reads each chat in a transaction of its own, so that a slow reader holds nothing up."""
    for chat in ids:
        with transaction(db, "DEFERRED"):
            archived = archive.pack(db, chat) if chats.exists(db, chat) else None
        if archived:
            yield archived


def export(db: apsw.Connection, only: str | None, style: Format) -> Iterator[bytes]:
    """Gives an export piece by piece. A wrong id is refused before there are any."""
    listed = [chats.load(db, only).chat] if only else chats.list_chats(db)
    found = archives(db, [chat.id for chat in listed])
    if style == "json":
        return as_json(chain(() if only else project_records(db), found))
    page = as_html if style == "html" else as_markdown
    texts = ("".join(page(archived)) for archived in found)
    return map(str.encode, chain([PAGE] if style == "html" else [], texts))


def project_records(db: apsw.Connection) -> Iterator[ArchivedProject]:
    """Reads the projects that hold more than their chats' folder already says."""
    for project in projects.listed(db):
        with transaction(db, "DEFERRED"):
            archived = projects.pack(db, project)
            is_bare = project == Project(project.name, project.id) and projects.chat_ids(
                db, project.id
            )
        if not is_bare:
            yield archived


def as_json(records: Iterable[Archived | ArchivedProject]) -> Iterator[bytes]:
    yield b"["
    for index, each in enumerate(records):
        version = FORMAT if isinstance(each, Archived) else PROJECT_FORMAT
        record = {"parlour": version} | msgspec.structs.asdict(each)
        yield (b",\n" if index else b"\n") + msgspec.json.encode(record)
    yield b"\n]\n"
