"""PPTX, a page for each slide."""

from collections.abc import Iterator

from lxml import etree

from backend.documents.readers.blocks import document_text
from backend.documents.readers.markup import LOWERED, RAISED, aside, comment, paragraphs
from backend.documents.readers.package import Element, Package, add_child, attribute, surround
from backend.documents.readers.source import Page, Source

NEW_SLIDE = "\uf8f4"  # anydoc runs the slides together, so each is made to begin with this
DRAWING = "http://schemas.openxmlformats.org/drawingml/2006/main"


def numbered_slides(text: str) -> list[tuple[int, str]]:
    before, first, *rest = text.split(NEW_SLIDE)
    return list(enumerate([before + first, *rest], 1))


def prepare(slide: Element) -> None:
    for run in slide.findall(".//{*}r/{*}rPr/.."):
        style, text = run.find("{*}rPr"), run.find("{*}t")
        shift = float(style.get("baseline", "0").rstrip("%"))
        if shift and text is not None:
            surround(text, RAISED if shift > 0 else LOWERED)
    shapes = slide.find("{*}cSld/{*}spTree")
    shapes.insert(0, shape := add_child(shapes, "sp"))
    line = etree.SubElement(add_child(shape, "txBody"), etree.QName(DRAWING, "p"))
    hidden = slide.get("show") in ("0", "false")
    add_child(add_child(line, "r"), "t").text = NEW_SLIDE + "[Hidden slide]" * hidden


def comments(package: Package, name: str) -> str:
    entries = package.xml(package.linked(name, "comments"))
    texts = (" ".join(t.text or "" for t in each.iter("{*}text", "{*}t")) for each in entries)
    return paragraphs(comment(None, text) for text in texts)


def fixed_texts(package: Package, name: str) -> Iterator[str]:
    """Gives a slide's footer, and the text that its layout and its master put on it."""
    layout = package.linked(name, "slideLayout")
    for part in (name, layout, package.linked(layout, "slideMaster")):
        for shape in package.xml(part).iter("{*}sp"):
            role = shape.find(".//{*}ph")
            is_footer = attribute(role, "type") == "ftr"
            if is_footer if part == name else role is None:
                text = " ".join(each.text or "" for each in shape.iter("{*}t"))
                yield aside("Footer" if is_footer else "Background", text)


def read(source: Source) -> Iterator[Page]:
    package = Package(source)
    names = [name for _, name in package.listed(package.linked("", "officeDocument"), "sldId")]
    for name in names:
        prepare(slide := package.xml(name))
        package.save(name, slide)
    said: set[str] = set()
    for number, text in numbered_slides(document_text(source, package.to_bytes(), "pptx")):
        name = names[number - 1]
        fixed = [each for each in fixed_texts(package, name) if each not in said]
        said.update(fixed)
        yield number, paragraphs([text.strip(), *fixed, comments(package, name)])
