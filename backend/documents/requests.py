"""What the worker that reads files is asked."""

from msgspec import Struct

from backend.conversation.messages import Attachment, Passage
from backend.workers.messages import Request
from backend.workers.worker import Program

EXTRACTOR = Program("backend.documents.extractor:Extractor")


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
