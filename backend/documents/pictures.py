"""A picture as the model should get it: upright, of a sane size, and without its metadata."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from backend.conversation.messages import Picture
from backend.errors import ParlourError

if TYPE_CHECKING:  # every file is tested by is_picture, and few are pictures
    from PIL.Image import Image

LONGEST_SIDE = 1280
SIGNATURES = {
    "PNG": rb"\x89PNG\r\n",
    "JPEG": rb"\xff\xd8\xff",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"II\*\0|MM\0\*",
    "BMP": rb"BM....\0\0\0\0",
    "AVIF": rb"....ftypavi[fs]",
    "HEIF": rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
}


def picture_format(head: bytes) -> str:
    return next((kind for kind, start in SIGNATURES.items() if re.match(start, head, re.S)), "")


def is_picture(head: bytes) -> bool:
    return bool(picture_format(head))


def flattened(picture: "Image") -> "Image":
    """Turns a picture upright, and puts white behind what is transparent."""
    from PIL import Image, ImageOps

    upright = ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I"):  # 16-bit grey, which a plain conversion would clip to white
        upright = upright.convert("I").point(lambda value: value / 256)
    if not upright.has_transparency_data:
        return upright.convert("RGB")
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright := upright.convert("RGBA"), mask=upright)
    return flat


def frames(data: bytes, name: str, side: int = 4000) -> Iterator[tuple[int, int, "Image"]]:
    """Gives a TIFF's pages, or any other picture's first frame, each with its index and the total.

    A JPEG is decoded at no more than it takes to give `side` pixels each way.
    """
    from PIL import Image

    kind = picture_format(data)
    if kind == "HEIF":
        import pi_heif

        pi_heif.register_heif_opener()
    try:
        with warnings.catch_warnings(action="ignore"):
            opened = Image.open(io.BytesIO(data), formats=[kind or "PNG"])
        opened.draft("RGB", (side, side))
        total = getattr(opened, "n_frames", 1) if kind == "TIFF" else 1
        for index in range(total):
            if index:
                opened.seek(index)
            yield index, total, flattened(opened)
    except Image.DecompressionBombError:
        raise ParlourError(f"{name} has too many pixels. Save a smaller copy.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        raise ParlourError(f"{name} is a damaged picture. Save it again.") from None


def has_pages(data: bytes, name: str) -> bool:
    """Says whether a picture is a scan of several pages, which is read as a document."""
    return picture_format(data) == "TIFF" and next(frames(data, name))[1] > 1


def read_picture(data: bytes, name: str) -> Picture:
    from PIL import Image

    *_, picture = next(frames(data, name, LONGEST_SIDE))
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    picture.info.clear()
    is_drawing = picture_format(data) in ("PNG", "GIF", "BMP")
    picture.save(saved := io.BytesIO(), "PNG" if is_drawing else "JPEG", quality=90)
    return Picture(name, saved.getvalue())
