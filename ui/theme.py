"""The colours and type, declared once."""

from importlib.resources import files
from string import Template
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

from backend.settings import SettingsFile

COLUMN = 760
BODY_FONTS = ["Inter", "Segoe UI", ".AppleSystemUIFont", "Noto Sans", "DejaVu Sans"]
CODE_FONTS = ["JetBrains Mono", "Cascadia Mono", "Menlo", "Consolas", "DejaVu Sans Mono"]


class Colours(NamedTuple):
    page: str
    sidebar: str
    raised: str
    bubble: str
    chosen: str
    line: str
    text: str
    quiet: str
    accent: str
    on_accent: str
    good: str
    warning: str
    bad: str
    number: str


LIGHT = Colours(
    page="#fbfaf8",
    sidebar="#f2efea",
    raised="#ffffff",
    bubble="#efeae3",
    chosen="#e3ded5",
    line="#e0dbd2",
    text="#23211e",
    quiet="#655f56",
    accent="#ad451c",
    on_accent="#ffffff",
    good="#26703f",
    warning="#805c00",
    bad="#b3261e",
    number="#2b5ea7",
)
DARK = Colours(
    page="#1d1c1a",
    sidebar="#161513",
    raised="#272522",
    bubble="#302d29",
    chosen="#37342f",
    line="#3b3833",
    text="#ece8e1",
    quiet="#a9a296",
    accent="#eb9168",
    on_accent="#1d1c1a",
    good="#84c79a",
    warning="#dfb858",
    bad="#f2928a",
    number="#8db4ec",
)


def colours() -> Colours:
    return DARK if QApplication.palette().window().color().lightness() < 128 else LIGHT


def text_size() -> int:
    return QApplication.font().pixelSize()


class Theme(QObject):
    """Keeps the application's look in step with the settings and with the system."""

    def __init__(self, app: QApplication, settings: SettingsFile) -> None:
        super().__init__()
        self._app = app
        self._settings = settings
        self._applied: tuple[Colours, int] | None = None
        app.styleHints().colorSchemeChanged.connect(self._apply)
        settings.changed.connect(self._apply)
        self._apply()

    def _apply(self) -> None:
        app, settings = self._app, self._settings.current
        system_is_dark = app.styleHints().colorScheme() == Qt.ColorScheme.Dark
        chosen = {"light": LIGHT, "dark": DARK}.get(
            settings.theme, DARK if system_is_dark else LIGHT
        )
        if self._applied == (wanted := (chosen, settings.text_size)):
            return
        self._applied, size = wanted, settings.text_size
        role = QPalette.ColorRole
        palette = QPalette(QColor(chosen.raised), QColor(chosen.page))
        for roles, colour in {
            (role.Text, role.WindowText, role.ButtonText, role.ToolTipText): chosen.text,
            (role.Base, role.ToolTipBase): chosen.raised,
            (role.Highlight, role.Link, role.Accent): chosen.accent,
            (role.HighlightedText,): chosen.on_accent,
            (role.PlaceholderText,): chosen.quiet,
        }.items():
            for each in roles:
                palette.setColor(each, QColor(colour))
        app.setPalette(palette)
        font = QFont(BODY_FONTS)
        font.setPixelSize(size)
        app.setFont(font)
        sheet = Template((files("resources") / "style.qss").read_text("utf-8"))
        app.setStyleSheet(sheet.substitute(chosen._asdict(), small=size - 2, large=size + 7))
