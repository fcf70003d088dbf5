"""What the worker that imports and exports is asked."""

from typing import Literal

from msgspec import Struct

from backend.units import counted
from backend.workers.messages import Done, Request
from backend.workers.worker import Program

TRANSFER = Program("backend.store.transfer.worker:Transfer")


class Imported(Struct, frozen=True):
    added: int
    known: int  # chats that were here, and did not change
    skipped: list[str]  # a line for each chat that was skipped, then one for each damaged file
    updated: int = 0  # chats that were here, and were repaired or gained messages
    damaged_files: int = 0
    projects: int = 0

    @property
    def summary(self) -> str:
        clauses = [f"Imported {counted(self.added, 'chat')}"]
        if self.projects:
            clauses[0] += f" and {counted(self.projects, 'project')}"
        if self.updated:
            clauses.append(f"updated {self.updated:,}")
        if self.known:
            verb = "was" if self.known == 1 else "were"
            clauses.append(f"{self.known:,} {verb} here already")
        if len(self.skipped) > self.damaged_files:
            clauses.append(f"skipped {len(self.skipped) - self.damaged_files:,}")
        if self.damaged_files:
            files = counted(self.damaged_files, "file")
            clauses.append(f"{files} could not be read in full")
        return "; ".join(clauses) + "."


class Import(Request[Imported], frozen=True):
    database: str
    path: str


class Export(Request[Done], frozen=True):
    database: str
    path: str
    chat: str | None
    style: Literal["md", "html", "json"]
