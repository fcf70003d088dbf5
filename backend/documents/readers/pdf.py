"""PDF, page by page. Pages that are scans go to OCR."""

import re
from collections.abc import Iterator

import pypdfium2
import pypdfium2.raw as pdfium

from backend.documents.readers.layout import Box, Line, gather, phrases
from backend.documents.readers.markup import paragraphs
from backend.documents.readers.page_text import page_text
from backend.documents.readers.pdf_annotations import Annotations
from backend.documents.readers.pdf_words import LINE_END_HYPHEN, TextLayer, upright
from backend.documents.readers.source import MOST_PAGES, Page, Source
from backend.errors import ParlourError
from backend.workers.messages import Progress

UNREADABLE = re.compile("[\0-\x08\x0e-\x1f\ufffd\ue000-\uf8ef]")
BROKEN_WORD = re.compile(f"(\\w*){LINE_END_HYPHEN}(?:\\s*(?:## )?(\\w+))?")
LONGEST_STAMP = 400  # characters
SCAN_SHARE = 0.25  # of the page, under pictures
OUTLINED_TEXT = 30  # shapes, on a page with next to no text
MOST_RULES = 60  # more are a chart or a grid
SMALLEST_PICTURE = 0.01  # of the page; smaller ones are bullets and ornaments
OCR_DPI = 250


class Artwork:
    """What a page draws."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self.texts, self.shapes = [], 0
        self.rules: list[Box] = []
        self.pictures: list[float] = []  # each one's share of the page
        width, height = page.get_size()
        for drawn in page.get_objects():
            if drawn.type == pdfium.FPDF_PAGEOBJ_TEXT:
                self.texts.append(drawn)
            elif drawn.type == pdfium.FPDF_PAGEOBJ_IMAGE:
                box = page_box(drawn)
                self.pictures.append((box.right - box.left) * box.height / (width * height))
            elif drawn.type == pdfium.FPDF_PAGEOBJ_PATH:
                self.shapes += 1
                box = page_box(drawn)
                if box.height < 2.5 < box.right - box.left:
                    box.top += box.height / 2
                    self.rules.append(box)

    def is_scan(self) -> bool:
        """Says whether the page may show writing that is not text, and has had no OCR yet."""
        modes = (pdfium.FPDFTextObj_GetTextRenderMode(each) for each in self.texts)
        has_had_ocr = pdfium.FPDF_TEXTRENDERMODE_INVISIBLE in modes
        is_outlined = self.shapes - len(self.rules) > OUTLINED_TEXT and len(self.texts) < 4
        return not has_had_ocr and (sum(self.pictures) > SCAN_SHARE or is_outlined)


def page_box(drawn: pypdfium2.PdfObject) -> Box:
    place, container = drawn.get_bounds(), drawn.container
    while container:
        place, container = container.get_matrix().on_rect(*place), container.container
    return upright("", place)


def with_values(lines: list[Line], values: list[Box]) -> list[Line]:
    """Puts a form's values after the labels level with them, or else on lines of their own."""
    for value in values:
        level = [line for line in lines if value.is_level_with(line[0])]
        if level:
            line = min(level, key=lambda each: min(abs(box.right - value.left) for box in each))
            line.insert(sum(box.left < value.left for box in line), value)
        else:
            above = [at for at, line in enumerate(lines, 1) if line[0].top < value.top]
            lines.insert(max(above, key=lambda at: lines[at - 1][0].top, default=0), [value])
    return lines


def mend_broken_words(text: str, known: set[str]) -> str:
    """Joins words broken across lines. The hyphen goes if the document has the word without it."""
    known.update(re.findall(r"\w+", text.lower()))

    def mended(found: re.Match[str]) -> str:
        start, end = found[1], found[2] or ""
        is_one_word = end.isalpha() and (start + end).lower() in known
        return start + end if is_one_word else f"{start}-{end}"

    return BROKEN_WORD.sub(mended, text) if LINE_END_HYPHEN in text else text


def scanned_text(page: pypdfium2.PdfPage, without: list[pypdfium2.PdfObject]) -> str:
    from backend.documents.readers import ocr

    for drawn in without:
        pdfium.FPDFTextObj_SetTextRenderMode(drawn, pdfium.FPDF_TEXTRENDERMODE_INVISIBLE)
    scale = min(OCR_DPI / 72, ocr.LONGEST_SIDE / max(page.get_size()))
    drawing = page.render(scale, grayscale=True, draw_annots=False, may_draw_forms=False)
    return ocr.recognise(drawing.to_pil())


def open_document(source: Source) -> pypdfium2.PdfDocument:
    try:
        document = pypdfium2.PdfDocument(source.data)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise source.locked() from None
        raise
    if len(document) > MOST_PAGES:
        raise ParlourError(
            f"{source.name} has {len(document):,} pages; the limit is {MOST_PAGES:,}."
        )
    document.init_forms()
    source.left_out["attached file"] += document.count_attachments()
    source.left_out["dynamic form"] += document.get_formtype() == pdfium.FORMTYPE_XFA_FULL
    return document


def read(source: Source) -> Iterator[Page]:
    known: set[str] = set()
    scans = 0
    with open_document(source) as document:
        for index, page in enumerate(document):
            artwork, added = Artwork(page), Annotations(page)
            rules = artwork.rules if len(artwork.rules) <= MOST_RULES else []
            layer = TextLayer(page, rules + added.rules)
            is_garbled = len(UNREADABLE.findall(layer.text)) > len(layer.text) / 5
            lines = [] if is_garbled else gather(phrases(layer.words()))
            text = mend_broken_words(page_text(with_values(lines, added.values)), known)
            text = UNREADABLE.sub(
                "\ufffd", text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            )
            is_drawn = not text and (artwork.pictures or artwork.shapes)
            seen = ""
            if is_garbled or is_drawn or (len(layer.text) < LONGEST_STAMP and artwork.is_scan()):
                source.on_event(Progress(f"Running OCR on page {index + 1}", index, len(document)))
                seen = scanned_text(page, without=[] if is_garbled else artwork.texts)
            elif index % 20 == 19:
                source.on_event(Progress("Reading", index, len(document)))
            scans += bool(seen)
            if not seen:
                source.left_out["picture"] += sum(
                    each > SMALLEST_PICTURE for each in artwork.pictures
                )
            source.left_out["attached file"] += added.files
            page.close()
            yield index + 1, paragraphs([seen, text.replace("~~ ~~", " "), *added.comments])
    if scans:
        pages = "1 page" if scans == 1 else f"{scans:,} pages"
        source.notices.append(f"OCR read {pages} of {source.name}, and may have made mistakes.")
