"""The worker that draws a page of a PDF, with quoted passages marked on it."""

import io
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

import pypdfium2
from msgspec import Struct
from PIL import Image, ImageChops, ImageDraw

from backend.documents.requests import DrawPage, PagePicture
from backend.errors import ParlourError
from backend.workers.jobs import Handler, Job

LONGEST_SIDE = 2000
MARKER = (255, 224, 130)
LEAST_RUN = 3  # shorter runs of words agree by chance
WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+")


def quoted_spans(page: str, quote: str) -> Iterator[tuple[int, int]]:
    """Finds a quotation's runs of words in a page's text, which may be laid out otherwise."""
    found, wanted = list(WORD.finditer(page)), WORD.findall(quote)
    words = [each[0] for each in found]
    for at, _, size in SequenceMatcher(None, words, wanted, False).get_matching_blocks():
        if size and size >= min(LEAST_RUN, len(wanted)):
            yield found[at].start(), found[at + size - 1].end()


def draw_page(request: DrawPage) -> PagePicture:
    with pypdfium2.PdfDocument(request.path) as document:
        document.init_forms()
        page = document[request.page - 1]
        bitmap = page.render(scale=LONGEST_SIDE / max(page.get_size()))
        picture, place = bitmap.to_pil().convert("RGB"), bitmap.get_posconv(page).to_bitmap
        marks, top = Image.new("RGB", picture.size, "white"), picture.height
        text = page.get_textpage()
        # One for each of pdfium's characters, so that the places agree.
        codes = (pypdfium2.raw.FPDFText_GetUnicode(text, at) for at in range(text.count_chars()))
        written = "".join(chr(min(code, 0x10FFFF)) for code in codes)
        for start, end in (span for each in request.quotes for span in quoted_spans(written, each)):
            for index in range(text.count_rects(start, end - start)):
                left, bottom, right, upper = text.get_rect(index)
                xs, ys = map(sorted, zip(place(left, bottom), place(right, upper), strict=True))
                ImageDraw.Draw(marks).rectangle(
                    (xs[0] - 3, ys[0] - 3, xs[1] + 3, ys[1] + 3), MARKER
                )
                top = min(top, ys[0])
    ImageChops.multiply(picture, marks).save(saved := io.BytesIO(), "PNG", compress_level=1)
    return PagePicture(saved.getvalue(), top / picture.height if top < picture.height else None)


class PageDrawer(Handler):
    def handle(self, job: Job) -> Struct:
        if not isinstance(job.request, DrawPage):
            return super().handle(job)
        try:
            return draw_page(job.request)
        except (pypdfium2.PdfiumError, OSError):
            raise ParlourError("The file no longer has that page.") from None
