"""The little Markdown that readers write: pipe tables, raised and lowered text, and asides."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

# Private characters that carry raised and lowered text through a converter that would flatten it.
RAISED = ("\uf8f0", "\uf8f1")
LOWERED = ("\uf8f2", "\uf8f3")
PLAIN = "0123456789+-−=()"
SCRIPTS = (
    (RAISED, "^", str.maketrans(PLAIN + "n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ")),
    (LOWERED, "_", str.maketrans(PLAIN, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")),
)
CLEAR_ON_THE_LINE = re.compile(r"st|nd|rd|th|[\[(].*[\])]|\W*")
NUMBER = re.compile(r"[\W\d]*\d[\W\d]*")
YEAR = re.compile(r"(19|20)\d\d")
ROWS_TO_FIND_HEADING = 30


def marked(text: str, marks: tuple[str, str]) -> str:
    return marks[0] + text + marks[1]


def spell_script(text: str, sign: str, letters: dict[int, int]) -> str:
    core = text.strip()
    if all(ord(letter) in letters for letter in core):
        return text.translate(letters)
    if CLEAR_ON_THE_LINE.fullmatch(core):
        return text
    return text.replace(core, f"{sign}({core})")


def spell_scripts(text: str) -> str:
    """Writes marked text as 10⁶ and H₂O, or as x^(a) where Unicode lacks the letters."""
    for (start, end), sign, letters in SCRIPTS:
        parts = re.split(f"{start}([^{start}{end}\n]*){end}", text.replace(end + start, ""))
        parts[1::2] = [spell_script(part, sign, letters) for part in parts[1::2]]
        text = "".join(parts).replace(start, "").replace(end, "")
    return text


def one_line(text: str) -> str:
    return " ".join(text.split())


def aside(label: str, text: str) -> str:
    """Sets off a header, a comment or the like from the text around it."""
    return f"[{label}: {one_line(text)}]" if text.strip() else ""


def comment(author: str | None, text: str) -> str:
    author = one_line(author or "")
    return aside(f"Comment by {author}" if author else "Comment", text)


def is_heading(row: Sequence[str], width: int) -> bool:
    """Says whether a row names columns: most of its cells are filled, and with words or years."""
    cells = [cell.partition(" [Comment")[0] for cell in row if cell]
    figures = [cell for cell in cells if NUMBER.fullmatch(cell)]
    years = len(figures) > 1 and all(map(YEAR.fullmatch, figures))
    is_label = row[0].endswith(":")
    return 2 * len(cells) >= width and (not figures or years) and not is_label


def table_row(cells: Sequence[str], width: int) -> str:
    padded = [*cells, *[""] * (width - len(cells))]
    return "|" + "|".join(cell.replace("|", "\\|") for cell in padded) + "|"


def filled_rows(rows: Iterable[Iterable[str]]) -> Iterator[list[str]]:
    for row in rows:
        cells = [one_line(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield cells


def table_lines(rows: Iterable[Iterable[str]], has_heading: bool | None = None) -> Iterator[str]:
    """Writes a pipe table. Unless told of its heading, it looks for one, below any titles."""
    rest = filled_rows(rows)
    first = list(islice(rest, ROWS_TO_FIND_HEADING))
    if not first:
        return
    width = max(map(len, first))
    if has_heading is None:
        counts = [sum(map(bool, row)) for row in first]
        titles = next((at for at, count in enumerate(counts) if count > 1), 0)
        for at in range(titles, len(first) - 1):
            if 2 * counts[at] > max(counts):
                titles = at if is_heading(first[at], width) else titles
                break
        has_heading = len(first) > titles + 1 and is_heading(first[titles], width)
        if has_heading:
            yield from (" ".join(filter(None, row)) for row in first[:titles])
            del first[:titles]
    for at, row in enumerate(chain(first, rest)):
        yield table_row(row, width)
        if at == 0 and has_heading:
            yield "|---" * width + "|"


def table_text(rows: Iterable[Iterable[str]], has_heading: bool | None = None) -> str:
    lines = table_lines(rows, has_heading)
    batches = iter(lambda: "\n".join(islice(lines, 1000)), "")  # a list of all would be large
    return "\n".join(batches)


def paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(text for text in texts if text.strip())
