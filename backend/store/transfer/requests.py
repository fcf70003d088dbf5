"""What the worker that imports and exports is asked."""

from typing import Literal

from msgspec import Struct

from backend.workers.messages import Done, Request
from backend.workers.worker import Program

TRANSFER = Program("backend.store.transfer.worker:Transfer")


class Imported(Struct, frozen=True):
    added: int
    known: int
    skipped: list[str]

    @property
    def summary(self) -> str:
        return (
            f"Imported {self.added:,} chats; {self.known:,} were here already; skipped "
            f"{len(self.skipped):,}."
        )


class Import(Request[Imported], frozen=True):
    database: str
    path: str


class Export(Request[Done], frozen=True):
    database: str
    path: str
    chat: str | None
    style: Literal["md", "html", "json"]
