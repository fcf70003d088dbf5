"""Gathers words at places on a page into phrases, cells and lines."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median

from backend.documents.readers.markup import LOWERED, NUMBER, RAISED, marked

# Distances are in heights of the text.
CELL_GAP = 0.9
PARAGRAPH_GAP = 0.6
TALLEST_CELL = 10  # lines; more are a column of text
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
    lines: int = 1

    @property
    def height(self) -> float:
        return (self.bottom - self.top) / self.lines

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


def continues(upper: Box, lower: Box) -> bool:
    """Says whether a phrase can be the next line of a cell. Figures are never wrapped."""
    is_close = -0.5 < (lower.top - upper.bottom) / lower.height < PARAGRAPH_GAP
    is_figure = NUMBER.fullmatch(upper.text) or NUMBER.fullmatch(lower.text)
    return is_close and lower.shares_columns_with(upper) and not is_figure


def stacked(boxes: list[Box]) -> Box:
    left, right = min(box.left for box in boxes), max(box.right for box in boxes)
    text, lines = " ".join(box.text for box in boxes), sum(box.lines for box in boxes)
    return Box(text, left, boxes[0].top, right, boxes[-1].bottom, lines=lines)


def cells(boxes: list[Box]) -> list[Box]:
    """Joins the lines of each wrapped cell. A table is written cell by cell, left to right."""
    done, at = boxes[:1], 1
    while at < len(boxes):
        last, box = done[-1], boxes[at]
        if box.left < last.right:
            done.append(box)
            at += 1
            continue
        cell = [box]
        for below in boxes[at + 1 : at + 1 + TALLEST_CELL]:
            if not continues(cell[-1], below) or below.shares_columns_with(last):
                break
            cell.append(below)
        start = len(done) - 1
        while start and continues(done[start - 1], done[start]):
            above = done[start - 1]
            if above.shares_columns_with(box) or above.bottom < box.top + box.height / 2:
                break
            start -= 1
        left, right = stacked(done[start:]), stacked(cell)
        is_row = left.is_level_with(right) and max(left.lines, right.lines) <= TALLEST_CELL
        done[start:] = [left, right] if is_row else [*done[start:], box]
        at += len(cell) if is_row else 1
    return done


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
    for flow in flows(cells(boxes)):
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
