"""Turns words at places on a page into lines, headings and tables."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median

from backend.documents.readers.markup import LOWERED, NUMBER, RAISED, marked, table_text

# Distances are in heights of the text.
CELL_GAP = 0.9
PARAGRAPH_GAP = 0.6
ROW_GAP = 3
HEADING_SIZE = 1.25
PROSE_LENGTH = 20  # characters in a line
LIST_MARK = re.compile(r"[^\w\s]|\(?\w{1,3}[.)]|\d+(\.\d+)+\.")


@dataclass(slots=True)
class Box:
    """A word or a phrase. Distances run rightward and downward, as the text is read."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    spaced: bool = True  # from the word before it

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def baseline(self) -> float:
        return self.bottom - 0.2 * self.height

    def is_level_with(self, other: "Box") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared > 0.4 * min(self.height, other.height)

    def shares_columns_with(self, other: "Box") -> bool:
        return self.left < other.right and other.left < self.right


Line = list[Box]


def script_text(word: Box, base: Box) -> str:
    """Marks a word that is small, and raised or lowered beside `base`."""
    if word.height < 0.87 * base.height:
        rise = (base.baseline - word.baseline) / base.height
        if rise > 0.15:
            return marked(word.text, RAISED)
        if rise < -0.06:
            return marked(word.text, LOWERED)
    return word.text


def phrases(words: Iterable[Box]) -> list[Box]:
    """Joins each word to the one before, unless a line or a cell ends between them."""
    found: list[Box] = []
    for word in words:
        last = found[-1] if found else word
        size = max(word.height, last.height)
        gap = max(word.left - last.right, last.left - word.right)
        reach = 4 if LIST_MARK.fullmatch(last.text) and word.text[0].isalpha() else CELL_GAP
        if not found or not word.is_level_with(last) or gap > reach * size:
            found.append(replace(word))
            continue
        last.text += " " * word.spaced + script_text(word, last)
        last.left, last.right = min(last.left, word.left), max(last.right, word.right)
        if word.height > last.height and len(last.text) < 2 * len(word.text) + 2:
            last.top, last.bottom = word.top, word.bottom
    return found


def flows(boxes: list[Box]) -> Iterator[list[Line]]:
    """Groups phrases into lines, and starts anew wherever the text goes back up the page."""
    flow: list[Line] = []
    for box in boxes:
        if flow and box.is_level_with(flow[-1][-1]):
            flow[-1].append(box)
            continue
        if flow and box.top < flow[-1][-1].top:
            yield flow
            flow = []
        flow.append([box])
    yield flow


def is_prose(boxes: list[Box]) -> bool:
    return len(boxes) > 2 and median(len(box.text) for box in boxes) >= PROSE_LENGTH


def line_beside(box: Box, lines: list[Line]) -> Line | None:
    level = (line for line in reversed(lines) if box.is_level_with(line[0]))
    return next((line for line in level if not any(map(box.shares_columns_with, line))), None)


def gather(boxes: list[Box]) -> list[Line]:
    """Makes lines in the order of writing. Cells that were written later join their row."""
    lines: list[Line] = []
    for flow in flows(boxes):
        recent = lines[-200:]
        pairs = [(line, beside) for line in flow if (beside := line_beside(line[0], recent))]
        if is_prose([beside[-1] for _, beside in pairs]) or (
            len(pairs) > 8 and is_prose([line[0] for line, _ in pairs])
        ):
            pairs = []
        for line, beside in pairs:
            beside += line
            line.clear()
        lines += filter(None, flow)
    return lines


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


def table_end(lines: list[Line], start: int) -> int:
    """Gives the index after the last row of the table that begins at `start`."""
    end = start
    for at in range(start, len(lines)):
        first = lines[at][0]
        if (
            at > start
            and not -first.height < first.top - lines[at - 1][0].bottom < ROW_GAP * first.height
        ):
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
        texts = [box.text for box in line]
        is_wrapped = len(texts) < len(edges) and not any(map(NUMBER.fullmatch, texts))
        if rows and is_wrapped and all(text[0].islower() for text in texts):
            row = [above + cell for above, cell in zip(rows.pop(), row, strict=True)]
        rows.append(row)
    return table_text(rows)


def page_text(lines: list[Line]) -> str:
    heights = [box.height for line in lines for box in line for _ in range(len(box.text) // 8 + 1)]
    usual = median(heights or [0])
    texts, at = [], 0
    while at < len(lines):
        end = table_end(lines, at)
        if end > at + 1:
            texts.append(f"\n{table(lines[at:end])}\n")
            at = end
            continue
        first, text = lines[at][0], "  ".join(box.text for box in lines[at])
        gap = first.top - lines[at - 1][0].bottom
        is_apart = not -first.height < gap < PARAGRAPH_GAP * first.height
        is_heading = first.height > HEADING_SIZE * usual and 2 < len(text) < 100
        texts.append("\n" * is_apart + "## " * (is_heading and text[0].isalnum()) + text)
        at += 1
    return re.sub(r"\n{3,}", "\n\n", "\n".join(texts)).strip()
