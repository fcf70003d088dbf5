"""Reads the writing in a picture, with Tesseract."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

import tesserocr
from PIL import Image, ImageDraw, ImageOps

from backend.documents.pictures import frames, is_picture
from backend.documents.readers.layout import PROSE_LENGTH, Box, Line, phrases
from backend.documents.readers.markup import paragraphs
from backend.documents.readers.ocr_cleaning import cleaned, straightened, without_rules
from backend.documents.readers.ocr_languages import languages
from backend.documents.readers.page_text import page_text
from backend.documents.readers.source import Page, Source
from backend.errors import ParlourError
from backend.workers.messages import Progress

LONGEST_SIDE = 4000
# Tesseract's confidence in a word, out of 100.
SURE = 80
LEGIBLE = 30


class Word(NamedTuple):
    box: Box
    confidence: float

    @property
    def is_legible(self) -> bool:
        """A doubtful figure is kept, since a gap would mislead more."""
        return self.confidence >= LEGIBLE or sum(map(str.isdigit, self.box.text)) > 1


def words_in(engine: tesserocr.PyTessBaseAPI, page: Image.Image, layout: int) -> list[Word]:
    engine.SetPageSegMode(layout)
    engine.SetImageBytes(page.tobytes(), page.width, page.height, 1, page.width)
    words = []
    for row in engine.GetTSVText(0).splitlines():
        *_, left, top, width, height, confidence, text = row.split("\t")
        if text := text.strip():
            x, y = int(left), int(top)
            words.append(Word(Box(text, x, y, x + int(width), y + int(height)), float(confidence)))
    return words


def overlooked(engine: tesserocr.PyTessBaseAPI, page: Image.Image, found: list[Word]) -> list[Word]:
    """Reads what is left of a page as one block, since its layout may hide short cells."""
    pen = ImageDraw.Draw(page)
    for box, _ in found:
        pen.rectangle((box.left - 3, box.top - 3, box.right + 3, box.bottom + 3), 255)
    rest = words_in(engine, page, tesserocr.PSM.SINGLE_BLOCK)
    return [each for each in rest if each.confidence > SURE and re.search(r"\w", each.box.text)]


def find_words(engine: tesserocr.PyTessBaseAPI, picture: Image.Image) -> list[Word]:
    """Reads a picture whichever way up it reads best."""
    tries = []
    for degrees in (0, 90, 270, 180):
        page = without_rules(straightened(picture.rotate(degrees, expand=True)))
        words = words_in(engine, page, tesserocr.PSM.AUTO)
        tries.append((words, page))
        if score(words) > sum(len(word.box.text) for word in words) / 3:
            break
    words, page = max(tries, key=lambda each: max(0, score(each[0])))
    words += overlooked(engine, page, words)
    is_writing = sum(len(box.text) for box, sure in words if sure > SURE) > max(2, len(words) / 4)
    return words if is_writing else []


def score(words: list[Word]) -> int:
    """Counts the letters of sure, level words, less those of all others."""
    return sum(
        len(box.text) * (1 if confidence > SURE and box.right - box.left > box.height else -1)
        for box, confidence in words
        if len(box.text) > 2
    )


def of_one_height(words: list[Box]) -> list[Box]:
    """Gives all words the height of a line. Their boxes hug the ink: "one" is lower than "Type"."""
    reach = 0.7 * median([word.height for word in words] or [0])
    middles = ((word, (word.top + word.bottom) / 2) for word in words)
    return [replace(word, top=y - reach, bottom=y + reach) for word, y in middles]


def rows(words: list[Box]) -> list[Line]:
    found: list[Line] = []
    for word in sorted(words, key=lambda word: word.top):
        if not found or not word.is_level_with(found[-1][0]):
            found.append([])
        found[-1].append(word)
    return [sorted(row, key=lambda word: word.left) for row in found]


def find_gutter(lines: list[Line]) -> float | None:
    """Finds a gap that parts prose from prose on several lines."""
    gaps = [
        (left.right, right.left)
        for line in lines
        for left, right in pairwise(line)
        if min(len(left.text), len(right.text)) >= PROSE_LENGTH
    ]
    counts = {x: sum(start < x < end for start, end in gaps) for x in (end - 2 for _, end in gaps)}
    best = max(counts, key=counts.__getitem__, default=None)
    return best if best is not None and counts[best] > 3 else None


def reading_order(words: list[Box]) -> list[Line]:
    """Makes lines, column after column between any lines that span the columns."""
    level = rows(words)
    lines = [phrases(row) for row in level]
    gutter = find_gutter(lines)
    if gutter is None:
        return lines
    ordered: list[Line] = []
    for spans, band in groupby(level, lambda row: any(w.left < gutter < w.right for w in row)):
        if spans:
            ordered += map(phrases, band)
            continue
        inside = [word for row in band for word in row]
        ordered += reading_order([word for word in inside if word.left < gutter])
        ordered += reading_order([word for word in inside if word.left >= gutter])
    return ordered


def recognise(picture: Image.Image) -> str:
    """Gives a picture's writing, or nothing if it has none."""
    with languages() as (folder, names), tesserocr.PyTessBaseAPI(str(folder), names) as engine:
        words = find_words(engine, cleaned(picture))
    boxes = [word.box if word.is_legible else replace(word.box, text="\ufffd") for word in words]
    text = page_text(reading_order(of_one_height(boxes)))
    return re.sub(r"(?<!\S)\|(?=['’]| [a-z])", "I", text)  # Tesseract's commonest slip


def picture_texts(source: Source, data: bytes) -> Iterator[str]:
    for index, total, picture in frames(data, source.name):
        source.on_event(Progress(f"Running OCR on page {index + 1}", index, total))
        shrink = LONGEST_SIDE / (picture.width * picture.height) ** 0.5
        yield recognise(ImageOps.scale(picture, shrink) if shrink < 1 else picture)


def embedded_text(source: Source, pictures: list[bytes]) -> str:
    """Reads the pictures of a document that has nothing else."""
    text = paragraphs(
        t for data in pictures if is_picture(data) for t in picture_texts(source, data)
    )
    if text:
        source.notices.append(
            f"OCR read the pictures in {source.name}, and may have made mistakes."
        )
    return text


def read(source: Source) -> Iterator[Page]:
    texts = list(picture_texts(source, source.data))
    if not any(texts):
        raise ParlourError(
            f"{source.name} is a picture with no readable text. "
            "Attach it by itself to a model that sees pictures."
        )
    yield from enumerate(texts, 1) if len(texts) > 1 else [(None, texts[0])]
    source.notices.append(f"OCR read only the text in {source.name}, and may have made mistakes.")
