"""What was added to a PDF page afterwards: values in a form, comments and strokes through text."""

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from backend.documents.readers.layout import Box
from backend.documents.readers.markup import comment, one_line
from backend.documents.readers.pdf_words import upright

TICKED = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
SILENT = (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP)


def wide_text(getter: Callable[..., int], *arguments: Any) -> str:
    """Calls one of pdfium's functions that give UTF-16: once for the size, once for the text."""
    buffer = (ctypes.c_ushort * (getter(*arguments, None, 0) // 2))()
    getter(*arguments, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")


def field_value(form: Any, field: Any) -> str:
    if pdfium.FPDFAnnot_GetFormFieldType(form, field) in TICKED:
        return "☒" if pdfium.FPDFAnnot_IsChecked(form, field) else "☐"
    for option in range(pdfium.FPDFAnnot_GetOptionCount(form, field)):
        if pdfium.FPDFAnnot_IsOptionSelected(form, field, option):
            return wide_text(pdfium.FPDFAnnot_GetOptionLabel, form, field, option)
    return one_line(wide_text(pdfium.FPDFAnnot_GetFormFieldValue, form, field))


class Annotations:
    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self.values: list[Box] = []
        self.rules: list[Box] = []
        self.comments: list[str] = []
        self.files = 0
        for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
            annotation = pdfium.FPDFPage_GetAnnot(page, index)
            if not pdfium.FPDFAnnot_GetFlags(annotation) & pdfium.FPDF_ANNOT_FLAG_HIDDEN:
                self._add(page, annotation)
            pdfium.FPDFPage_CloseAnnot(annotation)

    def _add(self, page: pypdfium2.PdfPage, annotation: Any) -> None:
        def entry(key: bytes) -> str:
            return wide_text(pdfium.FPDFAnnot_GetStringValue, annotation, key)

        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        pdfium.FPDFAnnot_GetRect(annotation, place := pdfium.FS_RECTF())
        box = upright("", (place.left, place.bottom, place.right, place.top))
        self.files += kind == pdfium.FPDF_ANNOT_FILEATTACHMENT
        if kind == pdfium.FPDF_ANNOT_WIDGET:
            box.text = field_value(page.formenv, annotation) if page.formenv else entry(b"V")
            box.bottom = min(box.bottom, box.top + 16)  # a tall field belongs to its first line
            self.values += [box] if box.text else []
        elif kind not in SILENT:
            self.comments.append(comment(entry(b"T"), entry(b"Contents")))
        if kind == pdfium.FPDF_ANNOT_STRIKEOUT:
            for index in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
                pdfium.FPDFAnnot_GetAttachmentPoints(
                    annotation, index, span := pdfium.FS_QUADPOINTSF()
                )
                middle = (span.y1 + span.y3) / 2
                self.rules.append(upright("", (span.x1, middle, span.x2, middle)))
