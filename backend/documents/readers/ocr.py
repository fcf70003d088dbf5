"""Reads the writing in a picture, with the Tesseract that is built into liteparse."""

import io
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

import liteparse
from PIL import Image, ImageOps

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
DPI = 250
SURE = 0.8  # of Tesseract's confidence in a word


def find_words(picture: Image.Image) -> tuple[list[Box], int]:
    """Gives the words, and a score: the letters that it is sure of, less those that it is not."""
    without_rules(straightened(picture)).save(
        page := io.BytesIO(), "PDF", resolution=DPI, quality=95
    )
    with languages() as (folder, names):
        parser = liteparse.LiteParse(
            ocr_backend="tesseract",
            ocr_language=names,
            tessdata_path=str(folder),
            dpi=DPI,
            num_workers=1,
            preserve_very_small_text=True,
            quiet=True,
        )
        found = [
            item for item in parser.parse(page.getvalue()).pages[0].text_items if item.text.strip()
        ]
    score = sum(
        len(item.text) * (1 if (item.confidence or 0) > SURE and item.width > item.height else -1)
        for item in found
        if len(item.text) > 2
    )
    # Boxes hug the ink, so that "one" is lower than "Type": all get the height of a line.
    reach = 0.7 * median([item.height for item in found] or [0])
    return [box for item in found for box in between_rules(item, reach)], score


def between_rules(item: liteparse.TextItem, reach: float) -> Iterator[Box]:
    """Splits a phrase at a table's upright rules, which are read as bars. So is the word I."""
    text = re.sub(r"(?<!\S)\|(?=['’]| [a-z])", "I", item.text)
    middle, letter = item.y + item.height / 2, item.width / len(text)
    for piece in re.finditer(r"[^|\s](?:[^|]*[^|\s])?", text):
        left, right = (item.x + letter * at for at in piece.span())
        yield Box(piece[0], left, middle - reach, right, middle + reach)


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
    """Gives a picture's writing, whichever way up it is, or nothing if it has none."""
    grey = cleaned(picture)
    best: tuple[list[Box], int] = ([], 0)
    for degrees in (0, 90, 270, 180):
        words, score = find_words(grey.rotate(degrees, expand=True))
        best = max(best, (words, score), key=lambda each: each[1])
        if score > sum(len(word.text) for word in words) / 3:
            break
    return page_text(reading_order(best[0]))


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
