"""A file as its reader gets it, and the limits on it."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import PurePath

from backend.errors import ParlourError
from backend.text import decode
from backend.workers.messages import OnEvent, ignore

MOST_BYTES = 200_000_000
MOST_PAGES = 5_000
MOST_UNPACKED = 1_000_000_000

Page = tuple[int | None, str]  # its number, where the format has pages, and its text


@dataclass
class Source:
    name: str
    data: bytes
    notices: list[str] = field(default_factory=list)
    on_event: OnEvent = ignore
    left_out: Counter[str] = field(default_factory=Counter)  # by singular noun

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    def text(self) -> str:
        """Decodes the file, and notes its encoding if that was a guess."""
        text, notice = decode(self.data, self.name)
        if notice:
            self.notices.append(notice)
        return text

    @property
    def omissions(self) -> str:
        """Names all that was left out, as in "2 pictures, 1 hidden sheet"."""
        counts = (+self.left_out).items()
        return ", ".join(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts)

    def locked(self) -> ParlourError:
        return ParlourError(f"{self.name} is protected by a password. Save a copy without one.")
