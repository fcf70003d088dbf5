"""HTML and EPUB. A page is read as a book of one chapter, since anydoc takes no bare HTML."""

import re
from collections.abc import Iterator

from lxml import etree, html

from backend.documents.readers.blocks import document_text
from backend.documents.readers.markup import LOWERED, RAISED
from backend.documents.readers.package import (
    Element,
    Package,
    add_child,
    local_name,
    replace_with_text,
    surround,
    zipped,
)
from backend.documents.readers.source import Page, Source
from backend.errors import ParlourError

BOOK = {
    "META-INF/container.xml": '<container><rootfile full-path="book.opf"/></container>',
    "book.opf": '<package><item id="a" href="page.xhtml"/><itemref idref="a"/></package>',
}
XML_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
CONTROLS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(x0*1?[0-8bcef]|0*[0-8]);", re.I)
BLOCKS = ["{*}" + tag for tag in ("p", "div", "table", "ul", "ol", "pre", "h1", "h2", "h3")]
SHIFT = re.compile(r"vertical-align:\s*(super|sub)")


def form_value(field: Element) -> str:
    if field.get("type") in ("checkbox", "radio"):
        return "☒ " if field.get("checked") is not None else "☐ "
    if field.get("type") in ("hidden", "password"):
        return ""
    options = field.findall(".//{*}option")
    chosen = [each for each in options if each.get("selected") is not None] or options[:1]
    return f" {', '.join(each.text or '' for each in chosen) or field.get('value', '')} "


def gather_into_items(listing: Element) -> None:
    """Moves what lies loose in a list, such as another list, into an item."""
    item = None
    for child in list(listing.iterchildren(etree.Element)):
        if local_name(child) == "li":
            item = child
            continue
        if item is None:
            child.addprevious(item := add_child(listing, "li"))
        item.append(child)


def shifted_classes(css: str) -> dict[str, str]:
    """Finds the classes that raise or lower their text."""
    rules = (rule.rpartition("{") for rule in css.split("}"))
    return {
        name: shift[1]
        for selectors, _, body in rules
        if (shift := SHIFT.search(body))
        for name in re.findall(r"\.([\w-]+)\s*(?:,|$)", selectors)
    }


def prepare(root: Element, css: str = "") -> None:
    """Writes into the text what anydoc would drop or flatten."""
    classes = shifted_classes(css + "".join(each.text or "" for each in root.iter("{*}style")))
    for element in list(root.iterdescendants(etree.Element)):
        tag = local_name(element)
        if tag == "span":
            shifts = SHIFT.findall(element.get("style", ""))
            shifts += [
                classes[name] for name in element.get("class", "").split() if name in classes
            ]
            tag = shifts[0] if shifts else tag
        if element.get("hidden") not in (None, "until-found"):
            replace_with_text(element, "")
        elif tag in ("input", "select"):
            replace_with_text(element, form_value(element))
        elif tag in ("sup", "super", "sub"):
            surround(element, LOWERED if tag == "sub" else RAISED)
        elif tag in ("p", "a") and next(element.iterdescendants(*BLOCKS), None) is not None:
            element.tag = element.tag.removesuffix(tag) + "div"  # or it would become one line
        elif tag in ("ul", "ol"):
            gather_into_items(element)
        elif tag == "br" and next(element.iterancestors("{*}pre"), None) is not None:
            replace_with_text(element, "\n")


def html_text(source: Source, page: str) -> str:
    parser = html.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = etree.fromstring(CONTROLS.sub(" ", page).encode(), parser)
    if root is None or root.find("body") is None:
        return ""
    root.find("body").extend(list(root.find("body").itersiblings()))
    for element in root.iter(etree.Element):  # HTML allows names that XML does not
        if not XML_NAME.fullmatch(element.tag):
            element.tag = "span"
        if not all(XML_NAME.fullmatch(key) and key != "xmlns" for key in element.attrib):
            kept = {k: v for k, v in element.items() if XML_NAME.fullmatch(k) and k != "xmlns"}
            element.attrib.clear()
            element.attrib.update(kept)
    for picture in root.iter("img"):
        picture.set("src", "about:blank")  # anydoc passes over one whose file is not in the book
    prepare(root)
    chapter = etree.tostring(root, encoding="utf-8")
    return document_text(source, zipped({**BOOK, "page.xhtml": chapter}), "epub")


def read(source: Source) -> Iterator[Page]:
    yield None, html_text(source, source.text())


def read_book(source: Source) -> Iterator[Page]:
    package = Package(source)
    locked = package.xml("META-INF/encryption.xml").iter("{*}CipherReference")
    if any("htm" in each.get("URI", "") for each in locked):
        raise ParlourError(f"{source.name} is locked by DRM. Attach a copy without it.")
    sheets = (package.archive.read(name) for name in package.names if name.endswith(".css"))
    css = b"".join(sheets).decode("latin-1")
    for name in package.names:
        if name.lower().endswith((".xhtml", ".html", ".htm")):
            try:
                chapter = package.xml(name)
            except etree.XMLSyntaxError:  # anydoc is more forgiving
                continue
            prepare(chapter, css)
            package.save(name, chapter)
    yield None, document_text(source, package.to_bytes(), "epub")
