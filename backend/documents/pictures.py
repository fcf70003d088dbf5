"""A picture as the model should get it: upright, of a sane size, and without its metadata."""

import io
import warnings

from PIL import Image, ImageOps

from backend.conversation.messages import Picture
from backend.errors import ParlourError

LONGEST_SIDE = 1280


def is_picture(head: bytes) -> bool:
    return head.startswith((b"\x89PNG\r\n", b"\xff\xd8\xff")) or (head[:4], head[8:12]) == (
        b"RIFF",
        b"WEBP",
    )


def read_picture(data: bytes, name: str) -> Picture:
    try:
        with warnings.catch_warnings(action="ignore"):
            opened = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "WEBP"))
        opened.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
        upright = ImageOps.exif_transpose(opened)
        if upright.mode.startswith(
            "I"
        ):  # 16-bit grey, which a plain conversion would clip to white
            upright = upright.convert("I").point(lambda value: value / 256)
        upright = upright.convert("RGBA")
    except Image.DecompressionBombError:
        raise ParlourError(f"{name} has too many pixels. Save a smaller copy.") from None
    except (OSError, ValueError, SyntaxError):
        raise ParlourError(f"{name} is a damaged picture. Save it again.") from None
    upright.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    flat.save(saved := io.BytesIO(), "PNG" if opened.format == "PNG" else "JPEG", quality=90)
    return Picture(name, saved.getvalue())
