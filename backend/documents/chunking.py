"""Cuts pages into passages of a size that embeds well, and joins them again."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from backend.conversation.messages import Passage

# A few sentences: in a longer passage, one fact is drowned by the rest.
LONGEST = 280
SHORTEST = 50
LONGEST_COLUMNS = 600  # every passage of a table repeats them
TITLES_KEPT = 2  # a section's own, and its parent's
BREAKS = ("\n\n", ". ", ".\n", "。", "? ", "! ", "\n", "; ", ", ", "，", " ")
TOKEN = re.compile(r"[A-Za-z]{1,7}|[!-~\n]")
LANDMARK = re.compile(
    r"^(?:(?P<fence>```|~~~)"
    r"|(?P<level>#{1,6}) +(?P<title>\S.{0,150})$"
    r"|(?P<columns>\|.*)\n\| ?:?-+[-:| ]*$"
    r"|(?<=\n\n)(?P<plain>(?:\d[\d.]* )?[^\W\d_][^\n|=:]{1,60}[\w)?])$(?=\n\n))",
    re.MULTILINE,
)
PLAIN_LEVEL = 7  # a title that is not marked ranks below all that are
TABLE_END = re.compile(r"\n(?!\|)|\Z")


def rough_tokens(text: str) -> int:
    """Estimates high: a run of letters is a token, and so is each byte beyond ASCII."""
    beyond_ascii = len(text.encode(errors="replace")) - len(text.encode("ascii", "ignore"))
    return beyond_ascii + sum(1 for _ in TOKEN.finditer(text))


def title_level(mark: re.Match[str], file: str) -> int | None:
    """Gives a title's depth, or None if the line only looks like one."""
    if mark["plain"]:
        first_letter = next(filter(str.isalpha, mark["plain"]), "")
        return PLAIN_LEVEL if first_letter.isupper() else None
    # In code and settings one # begins a comment, which sits on the line that it explains.
    stands_apart = mark.string.startswith("\n\n", mark.end())
    if mark["level"] == "#" and not stands_apart and not file.lower().endswith(".md"):
        return None
    return len(mark["level"])


class Outline:
    """Follows the titles of one file from page to page."""

    def __init__(self) -> None:
        self._titles: dict[int, str] = {}  # by level

    @property
    def title(self) -> str:
        return " > ".join(list(self._titles.values())[-TITLES_KEPT:])

    def sections(self, page: Passage) -> Iterator[tuple[int, str, str]]:
        """Yields where each section or table starts, with its title and its columns."""
        yield 0, self.title, ""
        fence, table_end = "", 0
        for mark in LANDMARK.finditer(page.text):
            if fence or mark["fence"]:
                fence = "" if mark["fence"] == fence else fence or mark["fence"]
            elif mark["columns"] and mark.start() >= table_end:
                found = TABLE_END.search(page.text, mark.end())
                table_end = found.end() if found else len(page.text)
                yield mark.start(), self.title, mark["columns"][:LONGEST_COLUMNS]
                yield table_end, self.title, ""
            elif not mark["columns"] and (level := title_level(mark, page.file)):
                # Printed pages give no levels, and a chart's label would become a parent.
                above = 0 if page.page else level
                self._titles = {at: title for at, title in self._titles.items() if at < above}
                self._titles[level] = (mark["title"] or mark["plain"]).strip()
                yield mark.start(), self.title, ""
        yield len(page.text), "", ""


def passage_end(text: str, start: int, last: int, *, in_table: bool) -> int:
    end = start + LONGEST
    if end >= last:
        return last
    if in_table and (row_end := text.rfind("\n", start + 1, end)) >= 0:
        return row_end + 1
    end = min(end, last - SHORTEST)
    found = (text.rfind(mark, start + LONGEST // 2, end) for mark in BREAKS)
    return next((at + 1 for at in found if at >= 0), end)


def cut_page(page: Passage, outline: Outline) -> Iterator[Passage]:
    start = 0
    for (_, title, columns), (last, _, _) in pairwise(outline.sections(page)):
        if not columns and last - start < SHORTEST and last < len(page.text):
            continue  # a scrap, such as a title with nothing under it, opens the next passage
        heading = "\n".join(filter(None, (title, columns)))
        while start < last:
            end = passage_end(page.text, start, last, in_table=bool(columns))
            yield Passage(page.file, page.page, page.text[start:end], heading)
            start = end


def cut_into_passages(pages: Iterable[Passage]) -> Iterator[Passage]:
    """Cuts pages, giving each passage its section's title and its table's column headings."""
    for _, of_one_file in groupby(pages, lambda page: page.file):
        outline = Outline()
        for page in of_one_file:
            yield from cut_page(page, outline)


def joined(consecutive: Iterable[Passage]) -> list[Passage]:
    """Joins consecutive passages into one for each page."""
    pages = groupby(consecutive, lambda each: (each.file, each.page))
    return [Passage(*page, "".join(each.text for each in run).strip()) for page, run in pages]


def under_heading(run: list[Passage]) -> Passage:
    """Joins consecutive passages of one page, below the heading lines that their text lacks.

    The result's `heading` is exactly what was put before the page's own text.
    """
    (whole,) = joined(run)
    opening = run[0].text.strip().splitlines()[:3]
    shown = {line.lstrip("# ").strip()[:LONGEST_COLUMNS] for line in opening}
    lines = run[0].heading.splitlines()
    heading = "\n".join(line for line in lines if line.rpartition(" > ")[2] not in shown)
    return Passage(whole.file, whole.page, f"{heading}\n{whole.text}".lstrip(), heading)
