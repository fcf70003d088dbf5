"""Text, Markdown, code and Jupyter notebooks."""

import json
import re
from collections.abc import Iterator
from typing import Any

from backend.documents.readers.markup import paragraphs
from backend.documents.readers.source import Page, Source

COLOURS = re.compile(r"\x1b\[[\d;]*m")


def read(source: Source) -> Iterator[Page]:
    yield None, source.text()


def output_text(source: Source, output: dict[str, Any]) -> str:
    shown = output.get("data", {})
    if any(kind.startswith("image/") for kind in shown):
        source.left_out["picture"] += 1
        return ""
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue', '')}"
    if "text/html" in shown:
        from backend.documents.readers.web import html_text

        if text := html_text(source, "".join(shown["text/html"])):
            return text
    lines = shown.get("text/markdown") or shown.get("text/plain") or output.get("text", "")
    return COLOURS.sub("", "".join(lines)).rstrip()


def cell_texts(source: Source, cell: dict[str, Any]) -> Iterator[str]:
    text = "".join(cell.get("source") or cell.get("input", "")).rstrip()
    yield f"```\n{text}\n```" if text and cell["cell_type"] == "code" else text
    source.left_out["picture"] += len(cell.get("attachments") or ())
    if shown := paragraphs(output_text(source, each) for each in cell.get("outputs", ())):
        yield f"Output:\n{shown}"


def read_notebook(source: Source) -> Iterator[Page]:
    notebook = json.loads(source.text())
    cells = [cell for sheet in notebook.get("worksheets", [notebook]) for cell in sheet["cells"]]
    yield None, paragraphs(text for cell in cells for text in cell_texts(source, cell))
