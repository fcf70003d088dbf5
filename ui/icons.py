"""Line icons, drawn as vectors so that they are sharp at any scale."""

import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QPushButton, QToolButton, QWidget

from ui.theme import colours

SIZE = 18


@cache
def outlines() -> dict[str, str]:
    return dict(json.loads((files("resources") / "icons.json").read_bytes()))


@cache
def drawing(name: str, colour: str) -> QSvgRenderer:
    stroke = f'stroke="{colour}" stroke-width="1.7" stroke-linecap="round" stroke-linejoin="round"'
    path = f'<path d="{outlines()[name]}" fill="none" {stroke}/>'
    return QSvgRenderer(f'<svg viewBox="0 0 24 24">{path}</svg>'.encode())


def draw_icon(widget: QWidget, name: str, colour: str, x: float) -> None:
    """Draws an icon centred on `x`, half way down the widget."""
    with QPainter(widget) as painter:
        drawing(name, colour).render(
            painter, QRectF(x - SIZE / 2, (widget.height() - SIZE) / 2, SIZE, SIZE)
        )


class IconButton(QToolButton):
    def __init__(
        self,
        icon: str,
        name: str,
        action: Callable[[], object] | None = None,
        *,
        filled: bool = False,
    ) -> None:
        super().__init__()
        self.lit = False
        self._filled = filled
        self.setFixedSize(*[34 if filled else 30] * 2)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.become(icon, name)
        if action:
            self.clicked.connect(lambda: action())

    def become(self, icon: str, name: str) -> None:
        self._icon = icon
        self.setAccessibleName(name)
        self.setToolTip(name)
        self.update()

    def light(self, on: bool) -> None:
        self.lit = on
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = colours()
        solid = self._filled and self.isEnabled()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(
                QColor(theme.text if solid else theme.accent)
                if self.hasFocus()
                else Qt.PenStyle.NoPen
            )
            if self._filled or (self.underMouse() and self.isEnabled()):
                painter.setBrush(QColor(theme.accent if solid else theme.chosen))
            radius = self.width() / 2 - 1
            painter.drawEllipse(QPointF(radius + 1, radius + 1), radius, radius)
        ink = theme.quiet if self.isEnabled() or self._filled else theme.line
        if self.lit:
            ink = theme.accent
        draw_icon(self, self._icon, theme.on_accent if solid else ink, self.width() / 2)


class IconedButton(QPushButton):
    """Text with an icon before it, or after it in the plain look."""

    def __init__(self, icon: str, text: str, look: str = "nav") -> None:
        super().__init__(text)
        self._icon = icon
        self.setProperty("look", look)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        x = self.width() - 16 if self.property("look") == "plain" else 20
        draw_icon(self, self._icon, colours().text, x)
