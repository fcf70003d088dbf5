"""Text from outside, as people really save it."""

import json
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from backend.errors import ParlourError


class Decoded(NamedTuple):
    text: str
    notice: str  # names the encoding, unless it was Unicode


def decode(data: bytes, name: str) -> Decoded:
    """Decodes Unicode exactly, and anything else as a browser does: as declared, or by a guess."""
    encoding: str = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        encoding, text = html_to_unicode(None, data)
    if "\0" in text:
        raise ParlourError(
            f"{name} is binary data, or text in an unknown encoding. Save it as UTF-8."
        )
    label = encoding.replace("cp125", "Windows-125").replace("cp932", "Shift-JIS")
    notice = "" if encoding.startswith("utf") else f"{name} was read as {label}."
    return Decoded(text.replace("\r\n", "\n").replace("\r", "\n"), notice)
