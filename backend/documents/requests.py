"""What the worker that reads files is asked."""

import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import force_setattr

from backend.conversation.messages import Attachment, Passage
from backend.documents.memory_cap import LAST_WORDS, TOO_MUCH_MEMORY
from backend.workers.messages import Request
from backend.workers.worker import Program

EXTRACTOR = Program(
    "backend.documents.extractor:Extractor",
    environment={"OMP_THREAD_LIMIT": "1"},  # Tesseract's threads mostly wait for each other
    last_words={LAST_WORDS: TOO_MUCH_MEMORY},
)
ESCAPED = "\0"  # begins a path in hexadecimal; no real path holds it


def readable_name(name: str) -> str:
    """Spells a file name that is not UTF-8, as an older system left it, in Windows-1252."""
    return re.sub(
        "[\udc80-\udcff]", lambda byte: os.fsencode(byte[0]).decode("cp1252", "replace"), name
    )


class Extracted(Struct, frozen=True):
    """The next passages to index, or else the finished attachment."""

    passages: list[Passage] = []
    attachment: Attachment | None = None


class Extract(Request[Extracted], frozen=True):
    """Reads one of a path, a picture and a text. It is repeated until it gives an attachment."""

    name: str
    document: str  # its id, should it prove too large to go in whole
    room: int  # tokens
    path: str = ""
    picture: bytes = b""
    text: str = ""
    sees_pictures: bool = True  # if not, a picture is read by OCR

    def __post_init__(self) -> None:
        force_setattr(self, "name", readable_name(self.name))
        if readable_name(self.path) != self.path:  # only valid text can cross to the worker
            force_setattr(self, "path", ESCAPED + os.fsencode(self.path).hex())

    @property
    def file(self) -> Path:
        if self.path.startswith(ESCAPED):
            return Path(os.fsdecode(bytes.fromhex(self.path.removeprefix(ESCAPED))))
        return Path(self.path)


PAGE_DRAWER = Program("backend.documents.page_picture:PageDrawer")


class PagePicture(Struct, frozen=True):
    png: bytes
    first_mark: float | None  # how far down the page it is; None if no quotation was found


class DrawPage(Request[PagePicture], frozen=True):
    path: str
    page: int
    quotes: list[str]
