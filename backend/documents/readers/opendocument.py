"""ODT, ODS and ODP. What anydoc would drop or flatten is written into the text beforehand."""

from collections.abc import Iterator

import anydoc
from lxml import etree

from backend.documents.readers.blocks import document_text
from backend.documents.readers.markup import LOWERED, RAISED, aside, comment, paragraphs
from backend.documents.readers.package import (
    Element,
    Package,
    add_child,
    attribute,
    local_name,
    replace_with_text,
    surround,
)
from backend.documents.readers.slides import NEW_SLIDE, numbered_slides
from backend.documents.readers.source import Page, Source

TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"


def plain_text(element: Element) -> str:
    for gap in element.iter(TEXT + "s", TEXT + "tab", TEXT + "line-break"):
        gap.text = " "
    return " ".join("".join(line.itertext()) for line in element.iter(TEXT + "p", TEXT + "h"))


def spell_out_spans(source: Source, content: Element, styles: dict[str, Element]) -> None:
    """Removes hidden spans, and marks raised and lowered ones."""
    looks = {name: style.find("{*}text-properties") for name, style in styles.items()}
    for span in list(content.iter(TEXT + "span", TEXT + "p")):
        look = looks.get(attribute(span, "style-name"))
        shift = attribute(look, "text-position")
        if attribute(look, "display") == "none":
            source.left_out["hidden phrase"] += 1
            replace_with_text(span, "")
        elif shift and not shift.startswith("0"):
            surround(span, LOWERED if shift.startswith(("sub", "-")) else RAISED)


def spell_out_comments(content: Element) -> None:
    for note in list(content.iter("{*}annotation")):
        parent = note.getparent()
        text = comment(note.findtext("{*}creator"), plain_text(note))
        if local_name(parent) == "table-cell":
            etree.SubElement(parent, TEXT + "p").text = text
            parent.remove(note)
        elif local_name(parent) == "page":
            add_text_box(parent, text)
        elif not note.tag.endswith("MathML}annotation"):
            replace_with_text(note, f" {text} ")


def add_text_box(slide: Element, text: str) -> Element:
    frame = add_child(slide, "frame")
    etree.SubElement(add_child(frame, "text-box"), TEXT + "p").text = text
    return frame


def remove_hidden_cells(source: Source, content: Element, styles: dict[str, Element]) -> None:
    for sheet in content.findall(".//{*}spreadsheet/{*}table"):
        style = styles.get(attribute(sheet, "style-name"))
        if style is not None and attribute(style.find("{*}table-properties"), "display") == "false":
            source.left_out["hidden sheet"] += 1
            sheet.getparent().remove(sheet)
    for row in list(content.iter("{*}table-row")):
        if attribute(row, "visibility") in ("collapse", "filter"):
            source.left_out["hidden row"] += int(attribute(row, "number-rows-repeated") or 1)
            row.getparent().remove(row)


def read(source: Source) -> Iterator[Page]:
    package = Package(source)
    if package.xml("META-INF/manifest.xml").find(".//{*}encryption-data") is not None:
        raise source.locked()
    kind = anydoc.format_from_bytes(source.data) or "odt"
    content, shared = package.xml("content.xml"), package.xml("styles.xml")
    definitions = [*shared.iter("{*}style"), *content.iter("{*}style")]
    styles = {attribute(each, "name"): each for each in definitions}
    spell_out_spans(source, content, styles)
    spell_out_comments(content)
    remove_hidden_cells(source, content, styles)
    slides = content.findall(".//{*}presentation/{*}page")
    for slide in slides:
        slide.insert(0, add_text_box(slide, NEW_SLIDE))
    for footer in content.iter("{*}footer-decl") if slides else ():
        add_text_box(slides[0], aside("Footer", footer.text or ""))
    package.save("content.xml", content)
    text = document_text(source, package.to_bytes(), kind)
    if slides:
        yield from numbered_slides(text)
        return

    def margins(edge: str) -> Iterator[str]:
        found = shared.iter(*(f"{{*}}{edge}{page}" for page in ("", "-first", "-left")))
        texts = dict.fromkeys(map(plain_text, found) if kind == "odt" else ())
        return (aside(edge.title(), each) for each in texts)

    yield None, paragraphs([*margins("header"), text, *margins("footer")])
