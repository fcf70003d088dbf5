"""LaTeX as pictures."""

from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

MOST_CHARACTERS = 2000
MOST_PIXELS = 4000
AXIS = 0.27  # in ems: Qt centres a picture this far above the baseline


class Formula(NamedTuple):
    image: QImage
    width: float
    height: float


def draw_formula(latex: str, inline: bool, size: int, colour: str, scale: float) -> Formula | None:
    if len(latex) > MOST_CHARACTERS:
        return None
    # They take most of a second.
    from ziamath.config import config
    from ziamath.zmath import Latex

    config.svg2 = False  # QtSvg knows no symbols
    svg = Latex(latex, size=size * 1.1, color=colour, inline=inline).svg()
    if "href=" in svg:  # nothing may be loaded from anywhere
        return None
    renderer = QSvgRenderer(svg.encode())
    box = renderer.viewBoxF()  # its origin is on the baseline
    reach = max(-box.top() - AXIS * size, box.bottom() + AXIS * size)
    if not 0 < max(box.width(), reach) < MOST_PIXELS:
        return None
    image = QImage(
        int(box.width() * scale) + 1,
        int(2 * reach * scale) + 1,
        QImage.Format.Format_ARGB32_Premultiplied,
    )
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.scale(scale, scale)
        renderer.render(
            painter, QRectF(0, reach + AXIS * size + box.top(), box.width(), box.height())
        )
    return Formula(image, image.width() / scale, image.height() / scale)
