"""Finds Tesseract's language files: the English that Parlour carries, and the system's own."""

import locale
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

CARRIED = Path(sys.prefix, "share/tessdata/eng.traineddata")  # a bundle's prefix is its folder
SYSTEM_FOLDERS = (
    "/usr/share/tesseract-ocr/5/tessdata",
    "/usr/share/tesseract-ocr/4.00/tessdata",
    "/usr/share/tesseract/tessdata",
    "/usr/share/tessdata",
    "/usr/local/share/tessdata",
    "/opt/homebrew/share/tessdata",
    "C:/Program Files/Tesseract-OCR/tessdata",
)
LANGUAGE = re.compile(r"(?!eng|equ|osd)[a-z]{3}(_sim|_tra|_latn|_cyrl)?")
MOST_OTHERS = 3  # each one slows every page
# Tesseract's names for the languages whose name does not begin with the locale's two letters.
IRREGULAR = {
    "bg": "bul", "bn": "ben", "cs": "ces", "es": "spa", "et": "est", "ja": "jpn", "lt": "lit",
    "lv": "lav", "nb": "nor", "pl": "pol", "pt": "por", "sk": "slk", "sl": "slv", "sv": "swe",
    "tr": "tur", "zh": "chi", "fr": "fra",
}  # fmt: skip


def user_languages() -> tuple[str, ...]:
    """Gives the beginnings of Tesseract's names for the languages of the user's locale."""
    names = [*os.environ.get("LANGUAGE", "").split(":"), os.environ.get("LANG", "")]
    codes = [name[:2].lower() for name in (*names, locale.getlocale()[0] or "") if name]
    return tuple(IRREGULAR.get(code, code) for code in codes)


def other_languages() -> list[Path]:
    """Picks the installed languages: all of a few, or of many only the user's own."""
    chosen = os.environ.get("TESSDATA_PREFIX")
    for folder in [chosen] if chosen else SYSTEM_FOLDERS:
        files = sorted(Path(folder).glob("*.traineddata"))
        files = [file for file in files if LANGUAGE.fullmatch(file.stem) and file.is_file()]
        own = [file for file in files if file.stem.startswith(user_languages())]
        if files:
            return files if len(files) <= MOST_OTHERS else own[:MOST_OTHERS]
    return []


@contextmanager
def languages() -> Iterator[tuple[Path, str]]:
    """Gives one folder, and the languages to use from it, joined as Tesseract wants them."""
    if not CARRIED.is_file():
        raise ImportError(f"{CARRIED} is missing")
    others = other_languages()
    # English goes last, or it would take "für" for "fur".
    names = "+".join(file.stem for file in (*others, CARRIED))
    folder = (others or [CARRIED])[0].parent
    if (folder / CARRIED.name).is_file():
        yield folder, names
        return
    with TemporaryDirectory(prefix="parlour-ocr-") as together:
        for file in (*others, CARRIED):
            link = Path(together, file.name)
            if sys.platform == "win32":  # where links need a privilege
                link.write_bytes(file.read_bytes())
            else:
                link.symlink_to(file.resolve())
        yield Path(together), names
