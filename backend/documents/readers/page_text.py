"""Writes the lines of a page as headings, paragraphs and tables."""

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise

from backend.documents.readers.layout import PARAGRAPH_GAP, PROSE_LENGTH, Box, Line
from backend.documents.readers.markup import table_text

# In heights of the text.
ROW_GAP = 3
HEADING_SIZE = 1.25


def column_edges(lines: list[Line]) -> list[float]:
    """Finds where columns begin. Fuller rows decide, so that a wide cell joins no two columns."""
    columns: list[Box] = []
    for line in sorted(lines, key=len, reverse=True):
        for box in line:
            met = [column for column in columns if box.shares_columns_with(column)]
            if not met:
                columns.append(replace(box))
            elif len(met) == 1:
                met[0].left, met[0].right = min(met[0].left, box.left), max(met[0].right, box.right)
    return sorted(column.left for column in columns)


def gap_above(lines: list[Line], at: int) -> float:
    top, above = min(box.top for box in lines[at]), max(box.bottom for box in lines[at - 1])
    return (top - above) / lines[at][0].height


def table_end(lines: list[Line], start: int) -> int:
    """Gives the index after the last row of the table that begins at `start`."""
    end = start
    for at in range(start, len(lines)):
        first = lines[at][0]
        if at > start and not -1 < gap_above(lines, at) < ROW_GAP:
            break
        if len(lines[at]) > 1:
            end = at + 1
        elif at == start or at - end > 5 or sum(map(first.shares_columns_with, lines[end - 1])) > 1:
            break
    return end


def table(lines: list[Line]) -> str:
    edges = column_edges(lines)
    rows: list[list[str]] = []
    for line in lines:
        row = [""] * len(edges)
        for box in line:
            column = max(
                0, bisect_right(edges, box.left + min(box.height, (box.right - box.left) / 2)) - 1
            )
            row[column] += " " + box.text
        # OCR gives lines, not cells: a row of lower-case text under long cells is their rest.
        pairs = (
            [(above, cell) for above, cell in zip(rows[-1], row, strict=True) if cell]
            if rows
            else []
        )
        if 0 < len(pairs) < len(edges) and all(
            len(a) > PROSE_LENGTH and b[1].islower() for a, b in pairs
        ):
            row = [above + cell for above, cell in zip(rows.pop(), row, strict=True)]
        rows.append(row)
    return table_text(rows)


def unstretched(line: Line, below: Line) -> Line:
    """Joins the words of a justified line, whose even gaps are as wide as those between cells."""
    gaps = [right.left - left.right for left, right in pairwise(line)]
    is_even = len(gaps) > 1 and max(gaps) < min(1.3 * min(gaps), 2.5 * line[0].height)
    heads_columns = len(line) == len(below) and all(map(Box.shares_columns_with, line, below))
    if is_even and not heads_columns and any(box.text[0].islower() for box in line):
        return [replace(line[0], text=" ".join(box.text for box in line), right=line[-1].right)]
    return line


def page_text(lines: list[Line]) -> str:
    lines = list(map(unstretched, lines, [*lines[1:], []]))
    heights = [box.height for line in lines for box in line for _ in range(len(box.text) // 8 + 1)]
    usual = sorted(heights)[len(heights) * 3 // 4] if heights else 0
    texts, at = [], 0
    while at < len(lines):
        end = table_end(lines, at)
        if end > at + 1:
            texts.append(f"\n{table(lines[at:end])}\n")
            at = end
            continue
        first, text = lines[at][0], " ".join(box.text for box in lines[at])
        is_apart = not -1 < gap_above(lines, at) < PARAGRAPH_GAP
        is_heading = first.height > HEADING_SIZE * usual and 2 < len(text) < 80
        texts.append("\n" * is_apart + "## " * (is_heading and text[0].isalnum()) + text)
        at += 1
    return re.sub(r"\n{3,}", "\n\n", "\n".join(texts)).strip()
