"""What is listed besides chats: search hits, the bin's entries, backups and projects' files."""

from typing import NamedTuple

BIN_DAYS = 30
BACKUPS_KEPT = 3


class Hit(NamedTuple):
    chat: str
    title: str
    message: int | None
    snippet: str
    match: str = ""  # as the message spells it


class Deleted(NamedTuple):
    """A chat in the bin, a message with all that followed it, or a project with its chats."""

    chat: str  # or a project's id
    message: int | None
    title: str
    when: float
    messages: int
    text: str = ""  # how the message begins
    chats: int | None = None  # for a project

    @property
    def id(self) -> str:
        return self.chat if self.message is None else f"{self.chat}:{self.message}"


class Backup(NamedTuple):
    name: str
    created: float
    size: int
    chats: int | None  # None if it is damaged
    missing: int = 0  # of those, how many the database lacks

    @property
    def all_missing(self) -> bool:
        return self.missing > 0 and self.missing == self.chats


class ProjectFile(NamedTuple):
    name: str  # as its passages give it
    path: str
    version: str = ""  # its size and time when it was read
    notice: str = ""
