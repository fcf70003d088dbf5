"""XLSX, a row at a time. anydoc holds a whole grid in memory, so it only formats the numbers."""

import re
from collections.abc import Iterator
from itertools import islice

from backend.documents.readers.blocks import convert
from backend.documents.readers.markup import (
    LOWERED,
    RAISED,
    comment,
    marked,
    paragraphs,
    table_text,
)
from backend.documents.readers.package import Element, Package, attribute, zipped
from backend.documents.readers.source import Page, Source

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
MARKS = {"superscript": RAISED, "subscript": LOWERED}
ON = ("1", "true")
ROWS_AT_ONCE = 500
DRAWN = {"chart": "chart", "image": "picture"}

Number = tuple[int, float]  # its style and its value
Row = dict[int, str]  # by column


def column_number(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789"):
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def rich_text(element: Element) -> str:
    pieces = [element.findtext("{*}t") or ""]
    for run in element.iterchildren("{*}r"):
        text = run.findtext("{*}t") or ""
        marks = MARKS.get(attribute(run.find("{*}rPr/{*}vertAlign"), "val"))
        strike = run.find("{*}rPr/{*}strike")
        if strike is not None and strike.get("val", "1") in ON:
            text = f"~~{text}~~"
        pieces.append(marked(text, marks) if marks else text)
    return re.sub("_x00[01][0-9A-F]_", " ", "".join(pieces))


def relationship(kind: str, target: str) -> str:
    return (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        f'<Relationship Id="a" Type="{LINKS}/{kind}" Target="{target}"/></Relationships>'
    )


class Workbook:
    def __init__(self, source: Source, package: Package, main: str) -> None:
        self._source, self._package = source, package
        strings, styles = package.linked(main, "sharedStrings"), package.linked(main, "styles")
        self._strings = list(map(rich_text, package.stream(strings, "si"))) if strings else []
        self._styles = package.archive.read(styles) if styles else f"<styleSheet {MAIN}/>"
        self._from_1904 = attribute(package.xml(main).find("{*}workbookPr"), "date1904") in ON
        self.uncalculated = 0

    def sheet_text(self, name: str) -> str:
        rows: list[Row] = []
        pending = self._rows(name)
        while batch := list(islice(pending, ROWS_AT_ONCE)):
            numbers = {cell for row, _ in batch for cell in row.values() if isinstance(cell, tuple)}
            shown = self._format(list(numbers))
            for row, remarks in batch:
                texts = {at: shown[v] if isinstance(v, tuple) else v for at, v in row.items()}
                rows.append(texts | {at: f"{texts.get(at, '')} {v}" for at, v in remarks.items()})
        used = sorted({column for row in rows for column in row})
        return paragraphs(
            [table_text([row.get(at, "") for at in used] for row in rows), *self._drawn(name)]
        )

    def _drawn(self, name: str) -> Iterator[str]:
        """Gives the text boxes on a sheet, and counts its charts and pictures."""
        drawing = self._package.linked(name, "drawing")
        for kind, noun in DRAWN.items():
            self._source.left_out[noun] += len(self._package.links(drawing, kind))
        for kind in ("oleObject", "package"):
            self._source.left_out["embedded file"] += len(self._package.links(name, kind))
        for line in self._package.xml(drawing).iter("{*}p"):
            yield "".join(text.text or "" for text in line.iter("{*}t"))

    def _comments(self, name: str) -> dict[int, Row]:
        found: dict[int, Row] = {}
        for each in self._package.xml(self._package.linked(name, "comments")).iter("{*}comment"):
            place = each.get("ref").partition(":")[0]
            row = found.setdefault(int(re.sub(r"\D", "", place)), {})
            row[column_number(place)] = comment(None, rich_text(each.find("{*}text")))
        return found

    def _rows(self, name: str) -> Iterator[tuple[dict[int, str | Number], Row]]:
        """Gives each visible row's filled cells, and its comments."""
        comments, number = self._comments(name), 0
        hidden: set[int] = set()
        hidden_and_filled: set[int] = set()
        for element in self._package.stream(name, "col", "row"):
            is_hidden = element.get("hidden") in ON
            if element.tag.endswith("col"):
                if is_hidden:
                    hidden.update(range(int(element.get("min")), int(element.get("max")) + 1))
                continue
            number = int(element.get("r", number + 1))
            row, remarks = self._cells(element), comments.pop(number, {})
            for column in hidden.intersection(row):
                hidden_and_filled.add(column)
                del row[column]
            if is_hidden:
                self._source.left_out["hidden row"] += bool(row)
            elif row or remarks:
                yield row, remarks
        yield from (({}, remarks) for remarks in comments.values())
        self._source.left_out["hidden column"] += len(hidden_and_filled)

    def _cells(self, row: Element) -> dict[int, str | Number]:
        cells, column = {}, 0
        for cell in row.iterchildren("{*}c"):
            column = column_number(cell.get("r", "")) or column + 1
            if value := self._value(cell):
                cells[column] = value
        return cells

    def _value(self, cell: Element) -> str | Number:
        parts = {child.tag.rpartition("}")[2]: child for child in cell}
        kind: str = cell.get("t", "n")
        value: str = (parts["v"].text or "") if "v" in parts else ""
        if "is" in parts:
            return rich_text(parts["is"])
        if not value and "f" in parts and not (kind == "str" and "v" in parts):
            self.uncalculated += 1
            return f"={parts['f'].text or '…'}"
        if not value.strip():
            return ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if value in ON else "FALSE"
        return (int(cell.get("s", 0)), float(value)) if kind == "n" else value

    def _format(self, numbers: list[Number]) -> dict[Number, str]:
        """Shows numbers in their styles, by converting a workbook that holds only them."""
        if not numbers:
            return {}
        # The first cell keeps a row whose number is styled to show nothing.
        rows = (f'<row><c><v>0</v></c><c s="{s}"><v>{v!r}</v></c></row>' for s, v in numbers)
        book = {
            "_rels/.rels": relationship("officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": (
                f'<workbook {MAIN} xmlns:r="{LINKS}"><workbookPr date1904="{self._from_1904:d}"/>'
                '<sheets><sheet name="a" r:id="a"/></sheets></workbook>'
            ),
            "xl/_rels/workbook.xml.rels": relationship("worksheet", "a.xml"),
            "xl/styles.xml": self._styles,
            "xl/a.xml": f"<worksheet {MAIN}><sheetData>{''.join(rows)}</sheetData></worksheet>",
        }
        table = convert(self._source, zipped(book), "xlsx").blocks[0].table
        assert table
        texts = (
            "".join(
                inline.text or ""
                for slot in row[1:]
                for block in (slot.cell.blocks if slot.cell else ())
                for inline in block.content or ()
            )
            for row in table.grid
        )
        return dict(zip(numbers, texts, strict=True))


def read(source: Source) -> Iterator[Page]:
    package = Package(source)
    main = package.linked("", "officeDocument")
    workbook = Workbook(source, package, main)
    sheets = list(package.listed(main, "sheet"))
    for entry, name in sheets:
        if entry.get("state", "visible") != "visible":
            source.left_out["hidden sheet"] += 1
        elif text := workbook.sheet_text(name):
            yield None, f"## {entry.get('name')}\n\n{text}" if len(sheets) > 1 else text
    if workbook.uncalculated:
        source.notices.append(f"{source.name} has formulas with no saved result, shown as written.")
