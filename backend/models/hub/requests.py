"""What the workers that talk to the Hub are asked."""

from msgspec import Struct, field

from backend.engine.facts import Facts
from backend.workers.messages import Done, Request
from backend.workers.worker import Program

FETCHER = Program("backend.models.hub.fetcher:Fetcher")
BROWSER = Program("backend.models.hub.browser:Browser")


class Obtained(Struct, frozen=True):
    path: str


class Pull(Request[Obtained], frozen=True):
    repo: str
    quant: str | None
    folder: str
    or_nearest: bool = False  # the catalogue named the quantisation, so a near one will do


class Convert(Request[Obtained], frozen=True):
    source: str
    quant: str | None
    folder: str


class Variant(Struct, frozen=True):
    label: str  # empty for weights that will be converted
    download_size: int
    facts: Facts | None
    recommended: bool


class Repository(Struct, frozen=True):
    repo: str
    downloads: int = 0
    gated: bool = False
    card: str = ""
    variants: list[Variant] = field(default_factory=list)
    problem: str = ""


class Repositories(Struct, frozen=True):
    found: list[Repository]


class SearchHub(Request[Repositories], frozen=True):
    text: str


class Describe(Request[Repository], frozen=True):
    repo: str


class KeepToken(Request[Done], frozen=True):
    token: str  # empty removes it
