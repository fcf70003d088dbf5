"""Converts a document with anydoc, and writes its blocks without styling or escapes."""

from collections.abc import Iterable

import anydoc

from backend.documents.readers.markup import NUMBER, one_line, paragraphs, table_text
from backend.documents.readers.source import Source
from backend.errors import ParlourError

LONGEST_LABEL = 80
NUMERALS = {100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i"}


def convert(source: Source, data: bytes, kind: anydoc.Format) -> anydoc.Document:
    """Parses a document. Unlike anydoc's `to_markdown`, this call has no hosted OCR option."""
    try:
        return anydoc.to_document(data, kind)
    except anydoc.EncryptedError:
        raise source.locked() from None
    except anydoc.ResourceLimitError:
        raise ParlourError(
            f"{source.name} has more than the limit of 2 million elements or 4 million cells, "
            "or is too intricate. Attach a part of it, or save it as PDF or CSV."
        ) from None


def document_text(source: Source, data: bytes, kind: anydoc.Format) -> str:
    """Gives a document's text with its notes, or, if it has only pictures, the text in those."""
    document = convert(source, data, kind)
    writer = Writer(source, document)
    body = writer.blocks(document.blocks)
    notes = [f"[^{writer.notes[note.id]}]: {writer.blocks(note.blocks)}" for note in document.notes]
    if document.assets and not any(map(str.isalnum, body)):
        from backend.documents.readers.ocr import embedded_text

        notes.append(embedded_text(source, [asset.data for asset in document.assets]))
    return paragraphs([body, *notes])


def list_label(marker: str, number: int) -> str:
    if marker == "bullet":
        return "-"
    label = str(number)
    if marker.endswith("alpha") and number > 0:
        label = chr(ord("a") + (number - 1) % 26) * min(9, (number + 25) // 26)
    elif marker.endswith("roman") and 0 < number < 400:
        label = ""
        for value, numeral in NUMERALS.items():
            count, number = divmod(number, value)
            label += numeral * count
    return f"{label.upper() if marker.startswith('upper') else label}."


class Writer:
    def __init__(self, source: Source, document: anydoc.Document) -> None:
        self._source = source
        self.notes = {note.id: number for number, note in enumerate(document.notes, 1)}

    def blocks(self, blocks: Iterable[anydoc.Block]) -> str:
        return paragraphs(map(self._block, blocks))

    def _block(self, block: anydoc.Block) -> str:
        match block.kind:
            case "heading":
                title = one_line(self._inlines(block.content))
                return f"{'#' * (block.level or 1)} {title}" if title else ""
            case "list" if block.list:
                return self._list(block.list)
            case "table" if block.table:
                return self._table(block.table)
            case "block_quote":
                lines = self.blocks(block.blocks or ()).splitlines()
                return "\n".join(f"> {line}" for line in lines if line)
            case "code_block":
                return "```\n" + (block.text or "").strip("\n") + "\n```"
            case "math":
                return f"$${block.text}$$"
        return self._inlines(block.content).strip()

    def _list(self, listing: anydoc.List) -> str:
        lines = []
        for number, item in enumerate(listing.items, listing.start):
            label = item.marker_label or list_label(listing.marker, number)
            text = self.blocks(item.blocks).replace("\n\n", "\n").replace("\n", "\n  ")
            if text:
                lines.append(f"{label} {text}")
        return "\n".join(lines)

    def _table(self, table: anydoc.Table) -> str:
        rows: list[list[str]] = []
        for slots in table.grid:
            rows.append([])
            for column, slot in enumerate(slots):
                text = self.blocks(slot.cell.blocks) if slot.cell else ""
                if slot.origin_col == column and any(
                    each.cell and each.cell.blocks for each in slots
                ):
                    # A label that spans rows holds for each of them. A figure counts once.
                    above = rows[slot.origin_row or 0][column]
                    text = "" if NUMBER.fullmatch(above) or len(above) > LONGEST_LABEL else above
                rows[-1].append(text)
        cells = [cell for row in rows for cell in row if cell]
        holds_table = any("|\n|" in cell for cell in cells)
        is_frame = holds_table or len(cells) < 2 or max(map(len, rows)) < 2
        if table.kind == "layout" or is_frame:
            return paragraphs(dict.fromkeys(cells) if holds_table else cells)
        used = [at for at in range(max(map(len, rows))) if any(any(r[at : at + 1]) for r in rows)]
        narrowed = ([row[at] for at in used if at < len(row)] for row in rows)
        return table_text(narrowed, True if table.header_rows else None)

    def _inlines(self, inlines: Iterable[anydoc.Inline] | None) -> str:
        return "".join(map(self._inline, inlines or ())).replace("~~~~", "")

    def _inline(self, inline: anydoc.Inline) -> str:
        text = inline.text or ""
        match inline.kind:
            case "text" if inline.style and inline.style.strike and text.strip():
                return f"~~{text}~~"
            case "link":
                return self._inlines(inline.content)
            case "image":
                self._source.left_out["picture"] += 1
                return f"[Picture: {one_line(inline.alt)}]" if inline.alt else ""
            case "note_ref":
                return f"[^{self.notes.get(inline.note_id or '', '?')}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${text}$"
            case "checkbox":
                return "☒ " if inline.checked else "☐ "
        return text
