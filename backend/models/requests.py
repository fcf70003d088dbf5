"""What the worker that finds models is asked."""

from msgspec import Struct

from backend.engine.facts import Facts
from backend.workers.messages import Request
from backend.workers.worker import Program

FINDER = Program("backend.models.discovery:Finder")


class FoundModel(Struct, frozen=True):
    app: str
    name: str
    path: str
    facts: Facts
    problem: str = ""


class Discovered(Struct, frozen=True):
    models: list[FoundModel]


class Discover(Request[Discovered], frozen=True):
    folder: str | None
