"""Picks a file's reader, by its content where that tells, and gives its text page by page."""

import pkgutil
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from backend.conversation.messages import Passage
from backend.documents.pictures import is_picture
from backend.documents.readers.markup import paragraphs, spell_scripts
from backend.documents.readers.source import MOST_BYTES, Page, Source
from backend.errors import ParlourError
from backend.workers.jobs import Cancelled
from backend.workers.messages import OnEvent, ignore

# Readers are named, not imported: together their libraries take a second to load.
BY_START = {b"%PDF-": "pdf:read", b"{\\rtf": "rtf:read", b"\xd0\xcf\x11\xe0": "old_office:read"}
BY_MEMBER = {
    "word/": "word:read",
    "ppt/": "slides:read",
    "xl/workbook.bin": "old_office:read",
    "xl/": "sheets:read",
    "META-INF/container.xml": "web:read_book",
    "content.xml": "opendocument:read",
}
BY_SUFFIX = {
    (".csv", ".tsv"): "separated:read",
    (".html", ".htm", ".xhtml"): "web:read",
    (".eml", ".mht", ".mhtml"): "mail:read",
    (".ipynb",): "plain:read_notebook",
}
# Programs export web pages, web archives and tab-separated text under these.
OFFICE_SUFFIXES = (".doc", ".xls")


def find_reader(source: Source) -> str:
    head = source.data[:1024]
    for start, reader in BY_START.items():
        if head.startswith(start):
            return reader
    if source.suffix == ".pdf" and b"%PDF-" in head:
        return "pdf:read"
    if is_picture(head):
        return "ocr:read"
    if head.startswith(b"PK\x03\x04"):
        return find_packed_reader(source)
    if source.suffix in OFFICE_SUFFIXES:
        if b"MIME-Version:" in head:
            return "mail:read"
        if re.search(rb"(?i)<(html|table)", head):
            return "web:read"
        if b"\0\0" in head:
            return "old_office:read"
        if source.suffix == ".xls" and b"<?xml" not in head:
            return "separated:read"
    return next((each for ends, each in BY_SUFFIX.items() if source.suffix in ends), "plain:read")


def find_packed_reader(source: Source) -> str:
    from backend.documents.readers.package import Package

    names = Package(source).names
    for start, reader in BY_MEMBER.items():
        if any(name.startswith(start) for name in names):
            return reader
    raise ParlourError(
        f"{source.name} is an archive, or a kind of document that Parlour cannot read. "
        "Unpack it, or save it as PDF."
    )


def read_source(source: Source) -> Iterator[Page]:
    """Gives the pages that have text, and then notes what was left out."""
    pages = blank = 0
    try:
        reader = pkgutil.resolve_name(f"{__package__}.{find_reader(source)}")
        for number, text in reader(source):
            pages += 1
            if text.strip():
                text = unicodedata.normalize("NFC", spell_scripts(text))
                source.left_out["unreadable character"] += text.count("\ufffd")
                yield number, text.strip("\n").rstrip()
            else:
                blank += 1
    except (ParlourError, Cancelled, ImportError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own
        raise ParlourError(
            f"{source.name} is damaged ({type(error).__name__}). Save it again."
        ) from error
    if blank == pages:
        why = "is empty, or has no readable text"
        if source.omissions:
            why = f"has no readable text, only {source.omissions}"
        raise ParlourError(f"{source.name} {why}.")
    if blank:
        source.notices.append(
            f"{blank} of the {pages} pages of {source.name} have no readable text."
        )
    if source.omissions:
        source.notices.append(f"Left out of {source.name}: {source.omissions}.")


def inner_text(outer: Source, name: str, data: bytes) -> str:
    """Reads a file that is inside another. If it cannot be read, a notice says so."""
    try:
        pages = read_source(Source(name, data, outer.notices, outer.on_event))
        return paragraphs(text for _, text in pages)
    except ParlourError as error:
        outer.notices.append(f"A part of {outer.name} was left out: {error}")
        return ""


def file_bytes(path: Path, name: str) -> bytes:
    if path.stat().st_size > MOST_BYTES:
        raise ParlourError(f"{name} is larger than the limit of 200 MB. Attach a part of it.")
    return path.read_bytes()


def read_passages(source: Source) -> Iterator[Passage]:
    return (Passage(source.name, number, text) for number, text in read_source(source))


def read_file(
    path: Path, name: str, notices: list[str], on_event: OnEvent = ignore
) -> Iterator[Passage]:
    return read_passages(Source(name, file_bytes(path, name), notices, on_event))
