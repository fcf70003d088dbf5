"""Small building blocks. Text given to any of them stays text."""

from collections.abc import Callable, Iterable
from html import escape
from typing import TypeVar

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QAbstractScrollArea,
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from ui.icons import draw_icon
from ui.theme import COLUMN, colours

SCROLL_BAR_WIDTH = 10  # as in the style sheet

Action = Callable[[], object]
Item = QWidget | QLayout | None  # None is space that stretches
Margins = tuple[int, int, int, int]
L = TypeVar("L", bound=QBoxLayout)
W = TypeVar("W", bound=QWidget)


def set_look(widget: QWidget, look: str) -> None:
    if widget.property("look") != look:
        widget.setProperty("look", look)
        widget.style().polish(widget)


def set_tip(widget: QWidget, text: str) -> None:
    widget.setToolTip(as_tip(text) if text else "")


def as_tip(text: str) -> str:
    """Escapes a tooltip. Qt guesses whether one is HTML, so every one is made to be."""
    return f"<qt>{escape(text)}</qt>"


def as_caption(text: str) -> str:
    """Escapes a caption, in which an ampersand would mark a shortcut."""
    return text.replace("&", "&&")


def named(widget: W, name: str) -> W:
    widget.setAccessibleName(name)
    return widget


def label(text: str = "", look: str = "", *, wrap: bool = True) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setText(text)
    made.setWordWrap(wrap)
    made.setProperty("look", look)
    return made


def say(target: QLabel, text: str, look: str | None = None) -> None:
    """Sets a label's text. One with nothing to say takes no room."""
    target.setText(text)
    target.setVisible(bool(text))
    if look:
        set_look(target, look)


def button(text: str, action: Action, look: str = "") -> QPushButton:
    made = QPushButton(as_caption(text))
    made.setProperty("look", look)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setAutoDefault(True)  # Enter presses it when it has the focus
    made.clicked.connect(lambda: action())
    return made


def meter(name: str, width: int) -> QProgressBar:
    bar = named(QProgressBar(textVisible=False, maximum=1000), name)
    bar.setFixedWidth(width)
    return bar


def fill(layout: L, items: tuple[Item, ...], gap: int, margins: Margins) -> L:
    layout.setSpacing(gap)
    layout.setContentsMargins(*margins)
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout


def row(*items: Item, gap: int = 8, margins: Margins = (0, 0, 0, 0)) -> QHBoxLayout:
    return fill(QHBoxLayout(), items, gap, margins)


def column(*items: Item, gap: int = 8, margins: Margins = (0, 0, 0, 0)) -> QVBoxLayout:
    return fill(QVBoxLayout(), items, gap, margins)


def in_pairs(widgets: Iterable[QWidget], gap: int) -> QGridLayout:
    layout = QGridLayout()
    layout.setSpacing(gap)
    layout.setContentsMargins(0, 0, 0, 0)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, *divmod(index, 2))
    layout.setColumnStretch(2, 1)
    return layout


def frame(layout: QLayout, name: str = "") -> QFrame:
    made = QFrame()
    made.setObjectName(name)
    made.setLayout(layout)
    return made


def discard(widget: QWidget) -> None:
    widget.hide()
    widget.deleteLater()


def clear(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            discard(widget)
        elif inner := item.layout():
            clear(inner)


def reading_column(content: QWidget, top: int = 0, bottom: int = 0) -> QHBoxLayout:
    content.setMaximumWidth(COLUMN)
    layout = row(None, None, gap=0, margins=(24, top, 24, bottom))
    layout.insertWidget(1, content, 1000)
    layout.setProperty("centred", True)
    return layout


def keep_room_for_scroll_bar(area: QAbstractScrollArea) -> None:
    """Hides a scroll bar that is not needed without giving its room to the content.

    Otherwise the bar changes the width, the width the height, and the height the need for the
    bar, which for some texts never settles.
    """
    if area.verticalScrollBarPolicy() != Qt.ScrollBarPolicy.ScrollBarAlwaysOn:
        area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        bar = area.verticalScrollBar()
        bar.setEnabled(False)
        bar.rangeChanged.connect(lambda least, most: bar.setEnabled(most > least))


def scrolling(layout: QLayout, area: QScrollArea | None = None) -> QScrollArea:
    area = area or QScrollArea()
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    keep_room_for_scroll_bar(area)
    if layout.property("centred"):  # in line with the columns that have no bar beside them
        area.setViewportMargins(SCROLL_BAR_WIDTH, 0, 0, 0)
    area.setWidget(frame(layout))
    return area


def add_action(menu: QMenu, text: str, action: Action, *, checked: bool | None = None) -> None:
    entry = menu.addAction(as_caption(text))
    entry.setCheckable(checked is not None)
    entry.setChecked(bool(checked))
    entry.triggered.connect(lambda: action())


def passing_menu(parent: QWidget) -> QMenu:
    """Makes a menu for one `popup`. `exec` would nest a loop, and stall every other task."""
    menu = QMenu(parent)
    menu.aboutToHide.connect(menu.deleteLater)
    return menu


def pop_below(menu: QMenu, widget: QWidget) -> None:
    menu.popup(widget.mapToGlobal(widget.rect().bottomLeft()))


class Elided(QLabel):
    """One line that gives way when room is short."""

    def __init__(self, text: str = "", look: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("look", look)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, self.width() + 1
        )
        with QPainter(self) as painter:
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, shown)


class Switch(QCheckBox):
    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedSize(38, 22)

    def hitButton(self, pos: QPoint) -> bool:
        return self.rect().contains(pos)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, on = colours(), self.isChecked()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(theme.text if self.hasFocus() else "transparent"))
            painter.setBrush(QColor(theme.accent if on else theme.chosen))
            painter.drawRoundedRect(self.rect().adjusted(1, 1, -1, -1), 10, 10)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(theme.on_accent if on else theme.quiet))
            painter.drawEllipse(20 if on else 4, 4, 14, 14)


class Choice(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(10)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling a page must not change a setting

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        draw_icon(self, "down", colours().quiet, self.width() - 16)
