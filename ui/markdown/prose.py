"""A text view that is as tall as its content, and redraws only the paragraphs that changed."""

import math
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QCursor,
    QDesktopServices,
    QFont,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextFormat,
    QTextImageFormat,
    QTextLength,
    QTextOption,
    QTextTableCellFormat,
    QTextTableFormat,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QTextBrowser, QToolTip

from ui.markdown.maths import draw_formula
from ui.markdown.slow_work import SlowWork
from ui.markdown.typeset import Paragraph, Run, Table
from ui.parts import as_tip
from ui.theme import CODE_FONTS, Colours, colours, text_size

INDENT = 26
HEADINGS = {"h1": 7, "h2": 4, "h3": 2, "h4": 0, "h5": 0, "h6": 0}
SPACE_ABOVE = {"line": 0, "item": 4} | dict.fromkeys(HEADINGS, 20)
ALIGNMENTS = {"right": Qt.AlignmentFlag.AlignRight, "center": Qt.AlignmentFlag.AlignHCenter}
Flow = Paragraph | Table


@lru_cache(maxsize=256)
def letters(
    marks: frozenset[str], style: str, link: str, theme: Colours, size: int
) -> QTextCharFormat:
    form = QTextCharFormat()
    if "strong" in marks or style in HEADINGS:
        form.setFontWeight(QFont.Weight.DemiBold)
    form.setFontItalic("em" in marks)
    form.setFontStrikeOut("s" in marks)
    if marks & {"code", "mono"}:
        form.setFontFamilies(CODE_FONTS)
        size -= 2
    if "code" in marks:
        form.setBackground(QColor(theme.bubble))
    form.setProperty(QTextFormat.Property.FontPixelSize, size + HEADINGS.get(style, 0))
    for colour in marks.intersection(theme._fields):
        form.setForeground(QColor(getattr(theme, colour)))
    if link:
        form.setAnchor(True)
        form.setAnchorHref(link)
        form.setFontUnderline(True)
        form.setForeground(QColor(theme.accent))
    return form


def reads_leftwards(paragraph: Paragraph) -> bool:
    """Says whether a paragraph runs from right to left, going by its first letter."""
    kinds = (unicodedata.bidirectional(each) for run in paragraph.runs for each in run.text)
    return next((kind for kind in kinds if kind in ("L", "R", "AL")), "L") != "L"


class Prose(QTextBrowser):
    def __init__(
        self, name: str, slow: SlowWork | None = None, *, wrap: bool = True, hug: bool = False
    ) -> None:
        super().__init__(openLinks=False)
        self.setUndoRedoEnabled(False)
        self.setAccessibleName(name)
        self._slow = slow
        self._hug = hug
        self._shown: list[Flow] = []
        self._starts: list[int] = []
        self._undrawn: int | None = None  # the first paragraph whose formula was not ready
        self._widest = 0
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setWordWrapMode(
            QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere
            if wrap
            else QTextOption.WrapMode.NoWrap
        )
        self.document().setDocumentMargin(0)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        self.horizontalScrollBar().rangeChanged.connect(self._fit)
        self.anchorClicked.connect(QDesktopServices.openUrl)
        self.highlighted.connect(self._show_address)

    def show_flow(self, flow: Sequence[Flow], *, redraw_formulas: bool = False) -> None:
        same = next(
            (
                at
                for at, pair in enumerate(zip(flow, self._shown, strict=False))
                if pair[0] != pair[1]
            ),
            min(len(flow), len(self._shown)),
        )
        if redraw_formulas and self._undrawn is not None:
            same = min(same, self._undrawn)
        if same == len(flow) == len(self._shown):
            return
        if self._undrawn is not None and self._undrawn >= same:
            self._undrawn = None
        selection = self.textCursor()
        kept = (selection.anchor(), selection.position())
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        cursor.movePosition(QTextCursor.MoveOperation.End)
        if same < len(self._starts):
            cursor.setPosition(self._starts[same], QTextCursor.MoveMode.KeepAnchor)
            cursor.removeSelectedText()
        self._shown, self._starts = list(flow), self._starts[:same]
        for index in range(same, len(flow)):
            self._starts.append(cursor.position())
            piece = flow[index]
            if isinstance(piece, Table):
                self._add_table(cursor, piece, index)
            else:
                self._add_paragraph(cursor, piece, index)
        cursor.endEditBlock()
        selection.setPosition(min(kept[0], cursor.position()))
        selection.setPosition(min(kept[1], cursor.position()), QTextCursor.MoveMode.KeepAnchor)
        if selection.hasSelection():
            self.setTextCursor(selection)
        if self._hug:
            lines = (
                "".join(run.text[:200] for run in p.runs) for p in flow if isinstance(p, Paragraph)
            )
            self.ensurePolished()
            self._widest = max(map(self.fontMetrics().horizontalAdvance, lines), default=0) + 4
        self._fit()

    def sizeHint(self) -> QSize:
        return QSize(self._widest or 600, self.minimumHeight())

    def minimumSizeHint(self) -> QSize:
        return QSize(8, 0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.angleDelta().x():
            super().wheelEvent(event)
        else:
            event.ignore()

    def _fit(self) -> None:
        bar = self.horizontalScrollBar()
        self.setFixedHeight(
            math.ceil(self.document().size().height()) + (10 if bar.maximum() else 0) + 3
        )

    def _show_address(self, link: QUrl) -> None:
        QToolTip.showText(QCursor.pos(), "" if link.isEmpty() else as_tip(link.toString()), self)

    def _add_paragraph(self, cursor: QTextCursor, paragraph: Paragraph, index: int) -> None:
        form = QTextBlockFormat()
        form.setLineHeight(
            1.5 * (text_size() + HEADINGS.get(paragraph.style, 0)),
            QTextBlockFormat.LineHeightTypes.MinimumHeight.value,
        )
        form.setTopMargin(SPACE_ABOVE.get(paragraph.style, 10) if index else 0)
        indent = INDENT * min(paragraph.depth, 8)
        if leftwards := reads_leftwards(paragraph):
            form.setLayoutDirection(Qt.LayoutDirection.RightToLeft)
            form.setRightMargin(indent)
        else:
            form.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
            form.setLeftMargin(indent)
        marks = frozenset({"quiet"} if paragraph.quoted else ())
        runs = (
            [run._replace(marks=run.marks | marks) for run in paragraph.runs]
            if marks
            else list(paragraph.runs)
        )
        if paragraph.bullet:
            form.setTextIndent(-INDENT + 4)
            form.setTabPositions([QTextOption.Tab(INDENT - 4, QTextOption.TabType.LeftTab)])
            tabbed = len(paragraph.bullet) < 3 and not leftwards
            runs.insert(0, Run(paragraph.bullet + ("\t" if tabbed else " ")))
        if paragraph.style == "maths":
            form.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        if paragraph.style == "rule":
            form.setProperty(
                QTextFormat.Property.BlockTrailingHorizontalRulerWidth,
                QTextLength(QTextLength.Type.PercentageLength, 100),
            )
        # A table leaves an empty paragraph behind it.
        if index and not isinstance(self._shown[index - 1], Table):
            cursor.insertBlock(form)
        else:
            cursor.setBlockFormat(form)
        self._add_runs(cursor, runs, paragraph.style, index)

    def _add_table(self, cursor: QTextCursor, piece: Table, index: int) -> None:
        form = QTextTableFormat()
        form.setBorder(0)
        form.setBorderCollapse(True)
        form.setCellPadding(7)
        form.setTopMargin(8)
        form.setBottomMargin(10)
        table = cursor.insertTable(len(piece.rows), len(piece.alignments), form)
        lined = QTextTableCellFormat()
        lined.setBottomBorder(1)
        lined.setBottomBorderStyle(QTextTableFormat.BorderStyle.BorderStyle_Solid)
        lined.setBottomBorderBrush(QColor(colours().line))
        lined.setRightPadding(20)
        for row, cells in enumerate(piece.rows):
            for column, runs in enumerate(cells):
                cell = table.cellAt(row, column)
                cell.setFormat(lined)
                inside, aligned = cell.firstCursorPosition(), QTextBlockFormat()
                aligned.setAlignment(
                    ALIGNMENTS.get(piece.alignments[column], Qt.AlignmentFlag.AlignLeft)
                )
                inside.setBlockFormat(aligned)
                self._add_runs(inside, runs, "" if row else "h6", index)
        cursor.movePosition(QTextCursor.MoveOperation.End)

    def _add_runs(self, cursor: QTextCursor, runs: Sequence[Run], style: str, index: int) -> None:
        theme, size = colours(), text_size()
        for run in runs:
            if run.maths and self._slow:
                scale = self.devicePixelRatioF()
                if formula := self._slow.result(
                    draw_formula, run.maths, style != "maths", size, theme.text, scale
                ):
                    picture = QTextImageFormat()
                    picture.setName(f"formula:{formula.image.cacheKey()}")
                    picture.setWidth(formula.width)
                    picture.setHeight(formula.height)
                    picture.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignMiddle)
                    self.document().addResource(
                        QTextDocument.ResourceType.ImageResource,
                        QUrl(picture.name()),
                        formula.image,
                    )
                    cursor.insertImage(picture)
                    continue
                self._undrawn = index if self._undrawn is None else self._undrawn
            cursor.insertText(run.text, letters(run.marks, style, run.link, theme, size))
