"""A document that is a ZIP archive of XML parts, which can be edited before it is converted."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote

from lxml import etree

from backend.documents.readers.source import MOST_UNPACKED, Source
from backend.errors import ParlourError

Element: TypeAlias = Any  # lxml declares no types
PARSER = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True)


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """Gives an attribute in any namespace, since strict and ordinary Office files differ there."""
    pairs = () if element is None else element.items()
    return next((str(value) for key, value in pairs if key.rpartition("}")[2] == name), "")


def add_child(parent: Element, name: str) -> Element:
    """Appends an element in its parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name))


def replace_with_text(element: Element, text: str) -> None:
    parent, before = element.getparent(), element.getprevious()
    text += element.tail or ""
    if before is None:
        parent.text = (parent.text or "") + text
    else:
        before.tail = (before.tail or "") + text
    parent.remove(element)


def surround(element: Element, marks: tuple[str, str]) -> None:
    element.text = marks[0] + (element.text or "")
    if len(element):
        element[-1].tail = (element[-1].tail or "") + marks[1]
    else:
        element.text += marks[1]


def zipped(members: dict[str, bytes | str]) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


class Package:
    def __init__(self, source: Source) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(source.data))
        if sum(member.file_size for member in self.archive.infolist()) > MOST_UNPACKED:
            raise ParlourError(f"{source.name} unpacks to more than the limit of 1 GB.")
        self.names = set(self.archive.namelist())
        self.edited: dict[str, bytes | str] = {}

    def xml(self, name: str) -> Element:
        """Parses a part. A missing one is empty."""
        if name not in self.names:
            return etree.Element("missing")
        return etree.fromstring(self.archive.read(name), PARSER)

    def stream(self, name: str, *tags: str) -> Iterator[Element]:
        """Gives a part's elements of these names one at a time, and frees each afterwards."""
        wanted = ["{*}" + tag for tag in tags]
        with self.archive.open(name) as part:
            for _, element in etree.iterparse(part, tag=wanted, resolve_entities=False):
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]

    def links(self, name: str, kind: str = "") -> dict[str, str]:
        """Maps the ids of a part's relationships, of one kind or of all, to the parts meant."""
        folder, base = posixpath.split(name)
        found = {}
        for link in self.xml(posixpath.join(folder, "_rels", f"{base}.rels")):
            path = posixpath.join("/", folder, unquote(link.get("Target", "")))
            target = posixpath.normpath(path).lstrip("/")
            if target in self.names and kind in ("", link.get("Type", "").rpartition("/")[2]):
                found[link.get("Id")] = target
        return found

    def linked(self, name: str, kind: str) -> str:
        return next(iter(self.links(name, kind).values()), "")

    def listed(self, name: str, tag: str) -> Iterator[tuple[Element, str]]:
        """Gives the sheets or slides that a part lists, in order, each with its own part."""
        links = self.links(name)
        for entry in self.xml(name).iter("{*}" + tag):
            link = next((value for key, value in entry.items() if key.endswith("}id")), "")
            if link in links:
                yield entry, links[link]

    def save(self, name: str, root: Element) -> None:
        self.edited[name] = etree.tostring(root, encoding="utf-8")

    def to_bytes(self) -> bytes:
        return zipped(
            {name: self.edited.get(name) or self.archive.read(name) for name in self.names}
        )
