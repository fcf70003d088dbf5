"""DOCX. What anydoc would drop or flatten is written into the text beforehand."""

from collections.abc import Iterator
from pathlib import PurePath

from lxml import etree

from backend.documents.readers.blocks import document_text
from backend.documents.readers.files import inner_text
from backend.documents.readers.markup import LOWERED, RAISED, aside, comment, paragraphs
from backend.documents.readers.package import Element, Package, add_child, attribute, surround
from backend.documents.readers.source import Page, Source

MARKS = {"superscript": RAISED, "subscript": LOWERED}
# Most of a file's elements, and so most of anydoc's memory.
LOOKS = [
    "{*}" + name
    for name in [
        "rFonts",
        "sz",
        "szCs",
        "lang",
        "color",
        "b",
        "bCs",
        "i",
        "iCs",
        "spacing",
        "jc",
        "ind",
        "proofErr",
        "tcBorders",
        "shd",
    ]
]
OFF = ("0", "false", "off")


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in OFF


def plain_text(part: Element) -> str:
    for duplicate in list(part.iter("{*}Fallback")):
        duplicate.clear()
    texts = part.iter("{*}t", "{*}p", "{*}tab", "{*}br")
    return "".join(each.text or "" if each.tag.endswith("}t") else " " for each in texts)


def run_property(run: Element, name: str, styles: dict[str, Element]) -> Element | None:
    """Finds a property on a run, or else on its character style."""
    own = run.find("{*}rPr/{*}" + name)
    style = styles.get(attribute(run.find("{*}rPr/{*}rStyle"), "val"))
    return style.find("{*}rPr/{*}" + name) if own is None and style is not None else own


def spell_out_runs(source: Source, part: Element, styles: dict[str, Element]) -> None:
    """Removes hidden runs, and marks raised and lowered ones."""
    for run in part.findall(".//{*}r/{*}rPr/.."):
        texts = run.findall("{*}t")
        if texts and is_on(run_property(run, "vanish", styles)):
            source.left_out["hidden phrase"] += 1
            run.clear()
        elif marks := MARKS.get(attribute(run_property(run, "vertAlign", styles), "val")):
            for text in texts:
                surround(text, marks)


def form_value(field: Element) -> str:
    """Gives the state of a tick box or a drop-down list, which has no text of its own."""
    if (box := field.find("{*}checkBox")) is not None:
        state = box.find("{*}checked")
        return "☒" if is_on(box.find("{*}default") if state is None else state) else "☐"
    entries = field.findall("{*}ddList/{*}listEntry")
    chosen = int(attribute(field.find("{*}ddList/{*}result"), "val") or 0)
    return attribute(entries[chosen], "val") if chosen < len(entries) else ""


def insert_run(before: Element, text: str) -> None:
    run = add_child(before.getparent(), "r")
    words = add_child(run, "t")
    words.text = text
    words.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    before.addprevious(run)


def margins(source: Source, package: Package, main: str, kind: str) -> list[str]:
    texts = []
    for name in package.links(main, kind).values():
        spell_out_runs(source, part := package.xml(name), {})
        texts.append(aside(kind.title(), plain_text(part)))
    return list(dict.fromkeys(texts))


def prepare(source: Source, package: Package, main: str) -> None:
    definitions = package.xml(package.linked(main, "styles")).iter("{*}style")
    styles = {attribute(each, "styleId"): each for each in definitions}
    comments = {
        attribute(each, "id"): comment(attribute(each, "author"), plain_text(each))
        for each in package.xml(package.linked(main, "comments"))
    }
    notes = [package.linked(main, kind) for kind in ("footnotes", "endnotes")]
    for name in filter(None, [main, *notes]):
        spell_out_runs(source, part := package.xml(name), styles)
        for reference in list(part.iter("{*}commentReference")):
            insert_run(reference.getparent(), f" {comments.get(attribute(reference, 'id'), '')}")
        for field in list(part.iter("{*}ffData")):
            insert_run(field.getparent().getparent(), form_value(field))
        etree.strip_elements(part, *LOOKS)
        package.save(name, part)


def read(source: Source) -> Iterator[Page]:
    package = Package(source)
    main = package.linked("", "officeDocument") or "word/document.xml"
    prepare(source, package, main)
    headers, footers = (margins(source, package, main, kind) for kind in ("header", "footer"))
    body = document_text(source, package.to_bytes(), "docx")
    inserted = (  # web pages and the like, which Word converts only when it opens the file
        inner_text(source, PurePath(name).name, package.archive.read(name))
        for name in package.links(main, "aFChunk").values()
    )
    yield None, paragraphs([*headers, body, *inserted, *footers])
