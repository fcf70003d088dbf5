"""Text from outside, as people really save it."""

from charset_normalizer import from_bytes

from backend.errors import ParlourError

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode(data: bytes, name: str) -> str:
    best = from_bytes(data, cp_isolation=ENCODINGS, threshold=0.1).best()
    if best is None or "\0" in (text := str(best)):
        raise ParlourError(
            f"{name} is binary data, or text in an unknown encoding. Save it as UTF-8."
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
