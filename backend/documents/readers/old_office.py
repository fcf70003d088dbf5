"""DOC, XLS, XLSB and PPT. anydoc reads the text, and office-oxide finds what that lacks."""

from collections.abc import Iterator
from typing import Any, Literal

import anydoc
import office_oxide

from backend.documents.readers.blocks import document_text
from backend.documents.readers.markup import LOWERED, RAISED, aside, comment, marked, paragraphs
from backend.documents.readers.source import Page, Source
from backend.errors import ParlourError

MARKS = {"superscript": RAISED, "subscript": LOWERED}
NAMES: dict[str, Literal["doc", "xls", "ppt"]] = {"doc": "doc", "xlsx": "xls", "ppt": "ppt"}
LIMITS = {
    "doc": "any text boxes and equations are left out, and hidden text is read",
    "xlsx": "any hidden rows, charts and text boxes are left out",
    "ppt": "any charts, equations and background text are left out",
}
CONTEXT = 12  # characters before a raised span, by which it is found again


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    """Walks office-oxide's description of a document, in reading order."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from nodes(branch)


def plain_text(tree: Any) -> str:
    return "".join(node.get("text", " ") for node in nodes(tree))


def with_scripts(text: str, sections: Any) -> str:
    """Marks in `text` the spans that are raised or lowered in `sections`."""
    pieces, done, before = [], 0, ""
    for node in nodes(sections):
        span = node.get("text")
        if not isinstance(span, str):
            before = ""
            continue
        marks = MARKS.get(node.get("vertical_align", ""))
        found = text.find(before + span, max(0, done - len(before))) if marks and before else -1
        if marks and found >= 0:
            pieces += [text[done : found + len(before)], marked(span, marks)]
            done = found + len(before) + len(span)
        before = (before + span)[-CONTEXT:]
    return "".join(pieces) + text[done:]


def margins(sections: Any, edge: str) -> list[str]:
    texts = (plain_text(part) for each in sections for key, part in each.items() if edge in key)
    return list(dict.fromkeys(aside(edge.title(), text) for text in texts))


def read(source: Source) -> Iterator[Page]:
    if "EncryptedPackage".encode("utf-16-le") in source.data:
        raise source.locked()
    kind = anydoc.format_from_bytes(source.data)
    if kind is None or kind not in LIMITS:
        raise ParlourError(
            f"{source.name} is a kind of Office file that Parlour cannot read. "
            "Save it as PDF, or an email as EML."
        )
    text = document_text(source, source.data, kind)
    try:
        sections = office_oxide.Document.from_bytes(source.data, NAMES[kind]).to_ir()["sections"]
    except office_oxide.OfficeOxideError:
        source.notices.append(f"Any headers and comments in {source.name} were left out.")
        sections = []
    if kind == "xlsx":
        source.left_out["hidden sheet"] += sum(bool(each.get("hidden")) for each in sections)
        sections = [each for each in sections if not each.get("hidden")]
    source.notices.append(f"{source.name} is in a binary Office format, so {LIMITS[kind]}.")
    remarks = [node for node in nodes(sections) if node.get("author") is not None]
    comments = [comment(node["author"], plain_text(node)) for node in remarks]
    body = with_scripts(text, sections)
    yield (
        None,
        paragraphs([*margins(sections, "header"), body, *comments, *margins(sections, "footer")]),
    )
