"""The text of one file, page by page. What a file is comes from its content."""

import csv
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from backend.conversation.messages import Passage
from backend.errors import ParlourError
from backend.text import decode

MOST_BYTES = 200_000_000
MOST_PAGES = 5_000
MOST_UNPACKED = 1_000_000_000
OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # also the wrapper of password-protected new files
SEPARATORS = ",;\t|"
UNREADABLE = re.compile("[\0-\x08\x0e-\x1f\ufffd\ue000-\uf8ff]")

# Each library is imported by the one reader that needs it: together they take a second.


def table_text(rows: Iterable[Iterable[object]]) -> str:
    def cell(value: object) -> str:
        return " ".join((f"{value:.15g}" if isinstance(value, float) else str(value)).split())

    lines = (" | ".join(map(cell, row)).rstrip(" |") for row in rows)
    return "\n".join(filter(None, lines))


def separated_text(text: str) -> str:
    csv.field_size_limit(MOST_BYTES)
    if stated := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        return table_text(csv.reader(io.StringIO(text[stated.end() :]), delimiter=stated[1]))

    def regularity(separator: str) -> tuple[int, int]:
        """Title rows and notes are the odd ones out, so the commonest width decides."""
        rows = csv.reader(io.StringIO(text[:50_000]), delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    separator = max(SEPARATORS, key=regularity)
    return table_text(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))


def html_text(html: str) -> str:
    from inscriptis import get_text

    return re.sub(r"\n\s*\n", "\n\n", re.sub(r" {3,}", "  ", get_text(html)))


def word_text(path: Path) -> str:
    import mammoth

    with path.open("rb") as file:
        return html_text(mammoth.convert_to_html(file, convert_image=lambda _: []).value)


def workbook_text(path: Path) -> str:
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = {
        name: table_text(book.get_sheet_by_name(name).to_python()) for name in book.sheet_names
    }
    filled = {name: text for name, text in sheets.items() if text}
    return "\n\n".join(
        f"Sheet: {name}\n{text}" if len(filled) > 1 else text for name, text in filled.items()
    )


def pdf_pages(path: Path) -> Iterator[str]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise ParlourError(
                f"{path.name} is protected by a password. Save a copy without one."
            ) from None
        raise
    with document:
        if len(document) > MOST_PAGES:
            raise ParlourError(
                f"{path.name} has {len(document):,} pages; the limit is {MOST_PAGES:,}."
            )
        for page in document:
            # pdfium marks a hyphen at the end of a line with a character of its own.
            text = re.sub("[\ufffe\x02]", "", page.get_textpage().get_text_range())
            page.close()
            yield (
                "" if len(UNREADABLE.findall(text)) > len(text) / 5 else text.replace("\r\n", "\n")
            )


def packed_text(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED:
            raise ParlourError(f"{path.name} unpacks to more than the limit of 1 GB.")
        folders = {name.partition("/")[0] for name in archive.namelist()}
    if "word" in folders:
        return word_text(path)
    if "xl" in folders:
        return workbook_text(path)
    raise ParlourError(
        f"{path.name} is an archive, or a kind of document that Parlour cannot read."
    )


def plain_text(path: Path, notices: list[str]) -> str:
    text, notice = decode(path.read_bytes(), path.name)
    notices += filter(None, [notice])
    if path.suffix.lower() in (".html", ".htm", ".xhtml"):
        return html_text(text)
    return separated_text(text) if path.suffix.lower() in (".csv", ".tsv") else text


def read_file(path: Path, name: str, notices: list[str]) -> Iterator[Passage]:
    if path.stat().st_size > MOST_BYTES:
        raise ParlourError(f"{path.name} is larger than the limit of 200 MB. Attach a part of it.")
    with path.open("rb") as file:
        head = file.read(1024)
    if head.startswith(OLD_OFFICE):
        raise ParlourError(
            f"{path.name} is protected by a password, or in an old Office format. "
            "Save a copy as DOCX or XLSX without a password."
        )
    paged = head.startswith(b"%PDF-") or (path.suffix.lower() == ".pdf" and b"%PDF-" in head)
    blank = number = 0
    try:
        whole = (
            packed_text if head.startswith(b"PK\x03\x04") else partial(plain_text, notices=notices)
        )
        for number, text in enumerate(pdf_pages(path) if paged else [whole(path)], 1):
            if text.strip():
                yield Passage(
                    name,
                    number if paged else None,
                    unicodedata.normalize("NFC", text).strip("\n").rstrip(),
                )
            else:
                blank += 1
    except (ParlourError, OSError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own
        raise ParlourError(
            f"{path.name} is damaged ({type(error).__name__}). Save it again."
        ) from None
    if blank == number:
        why = (
            "is a scan, or has no readable text. Run it through OCR first" if paged else "is empty"
        )
        raise ParlourError(f"{path.name} {why}.")
    if blank:
        notices.append(f"{blank} of the {number} pages of {name} have no readable text.")
