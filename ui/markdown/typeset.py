"""From parsed Markdown to the paragraphs, tables and code that a reply is drawn from.

No HTML is made on the way, so nothing that a model writes can be taken for any.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from markdown_it.token import Token

LONGEST_PARAGRAPH = 4000  # Qt lays a paragraph out all at once
MOST_CELLS = 2000
MARKS = ("strong", "em", "s")


class Run(NamedTuple):
    text: str
    marks: frozenset[str] = frozenset()  # also "code", "quiet", or the name of a colour
    link: str = ""
    maths: str = ""  # LaTeX, for which `text` stands in until it has been drawn


class Paragraph(NamedTuple):
    runs: tuple[Run, ...]
    style: str = ""  # "h1" to "h6", "item", "rule", "maths", "line" or none
    depth: int = 0
    bullet: str = ""
    quoted: bool = False


class Table(NamedTuple):
    rows: tuple[tuple[tuple[Run, ...], ...], ...]
    alignments: tuple[str, ...]


class Code(NamedTuple):
    language: str
    text: str
    depth: int = 0


Piece = Paragraph | Table | Code


def plain_lines(text: str, marks: frozenset[str] = frozenset()) -> list[Paragraph]:
    return [
        Paragraph((Run(line[at : at + LONGEST_PARAGRAPH], marks),), "line")
        for line in text.split("\n")
        for at in range(0, len(line) or 1, LONGEST_PARAGRAPH)
    ]


def destination(link: str) -> str:
    try:
        return urlsplit(link).hostname or link.partition(":")[2]
    except ValueError:
        return link


def runs_of(inline: Token) -> tuple[Run, ...]:
    runs: list[Run] = []
    marks: frozenset[str] = frozenset()
    link = ""
    for token in inline.children or ():
        name, _, edge = token.type.rpartition("_")
        if name in MARKS:
            marks = marks | {name} if edge == "open" else marks - {name}
        elif token.type == "link_open":
            link = str(token.attrs["href"])
        elif token.type == "link_close":
            if not runs or runs[-1].text != link:  # where it really leads
                runs.append(Run(f" ({destination(link)})", frozenset({"quiet"})))
            link = ""
        elif token.type == "maths":
            runs.append(Run(token.info, marks, link, token.content))
        elif token.type in ("softbreak", "hardbreak"):
            runs.append(Run("\u2028"))
        elif token.content:
            runs.append(
                Run(token.content, marks | {"code"} if token.type == "code_inline" else marks, link)
            )
    return tuple(runs)


def table_of(tokens: Sequence[Token]) -> Table:
    rows: list[list[tuple[Run, ...]]] = []
    for token in tokens:
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(runs_of(token))
    styles = (str(token.attrs.get("style", "")) for token in tokens if token.type == "th_open")
    return Table(tuple(map(tuple, rows)), tuple(style.rpartition(":")[2] for style in styles))


def pieces_of(tokens: Sequence[Token]) -> Iterator[Piece]:
    numbers: list[int | None] = []  # for each open list, its next number
    quotes, bullet, style = 0, "", ""
    table_start: int | None = None
    for index, token in enumerate(tokens):
        depth = len(numbers) + quotes
        match token.type:
            case "table_open":
                table_start = index
            case "table_close":
                table, table_start = table_of(tokens[table_start:index]), None
                if sum(map(len, table.rows)) <= MOST_CELLS:
                    yield table
                else:
                    lines = (
                        " | ".join("".join(r.text for r in cell) for cell in cells)
                        for cells in table.rows
                    )
                    yield Code("", "\n".join(lines))
            case "bullet_list_open":
                numbers.append(None)
            case "ordered_list_open":
                numbers.append(int(token.attrs.get("start", 1)))
            case "bullet_list_close" | "ordered_list_close":
                numbers.pop()
            case "list_item_open":
                number = numbers[-1]
                bullet = "•" if number is None else f"{number}."
                numbers[-1] = None if number is None else number + 1
            case "list_item_close" if bullet:
                yield Paragraph((), "item", depth, bullet)
                bullet = ""
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "heading_open":
                style = token.tag
            case "inline" if table_start is None:
                if len(token.content) > 2 * LONGEST_PARAGRAPH:
                    yield from plain_lines(token.content)
                else:
                    yield Paragraph(
                        runs_of(token),
                        style or ("item" if numbers else ""),
                        depth,
                        bullet,
                        quotes > 0,
                    )
                bullet = style = ""
            case "fence" | "code_block":
                yield Code("".join(token.info.split()[:1]), token.content.removesuffix("\n"), depth)
            case "display_maths":
                yield Paragraph((Run(token.info, maths=token.content),), "maths")
            case "hr":
                yield Paragraph((), "rule")
