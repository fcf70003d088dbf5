"""The one Markdown parser. Raw HTML is text, pictures are links, and few links are live."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

LIVE_LINK = re.compile(r"(https?://|mailto:)", re.IGNORECASE)
MOST_NESTING = 20
# Beyond this a block is shown as it is: parsing some texts takes quadratic time.
LONGEST_BLOCK = 20_000
# Pandoc's rule keeps prices as text: no space inside the dollars, and no digit after them.
INLINE_MATHS = re.compile(
    r"\$\$(.{1,2000}?)\$\$|\$(?!\s)([^$\n]{1,500}?)(?<![\s\\])\$(?!\d)|\\\((.{1,500}?)\\\)|\\\[(.{1,2000}?)\\\]",
    re.DOTALL,
)
UNRULED_HEADING = re.compile(r"(?m)(?:\A|^[^|\n]*\n)( *\|[^\n]*(\n[-|: ]*)?)\Z")
DISPLAY_MATHS = {"$$": "$$", "\\[": "\\]"}


class Block(NamedTuple):
    source: str
    tokens: Sequence[Token]
    start: int  # in the whole text


def inline_maths(state: StateInline, silent: bool) -> bool:
    if not (match := INLINE_MATHS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        token = state.push("maths", "", 0)
        token.content, token.info = match[match.lastindex or 0], match[0]
    state.pos = match.end()
    return True


def display_maths(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    start = state.bMarks[first] + state.tShift[first]
    if not (closer := DISPLAY_MATHS.get(state.src[start : start + 2])):
        return False
    for line in range(first, min(end, first + 60)):
        written = state.src[start : state.eMarks[line]].rstrip()
        if closer in written[2:]:
            if closer in written[2:-2] or not written.endswith(closer):
                return False
            if not silent:
                token = state.push("display_maths", "", 0)
                token.content = written[2:-2].strip()
                token.info = written
                token.map = [first, line + 1]
                state.line = line + 1
            return True
    return False


def limit_blocks(state: StateCore) -> None:
    for token in state.tokens:
        if token.type == "inline":
            plain = len(token.content) > LONGEST_BLOCK
            token.children = [Token("text", "", 0, content=token.content)] if plain else []
            if not plain:
                state.md.inline.parse(token.content, state.md, state.env, token.children)


@cache
def parser() -> MarkdownIt:
    md = MarkdownIt("commonmark", {"html": False, "breaks": True, "maxNesting": MOST_NESTING})
    md.enable(["table", "strikethrough"]).disable("image")
    md.validateLink = lambda url: bool(LIVE_LINK.match(url))  # type: ignore[method-assign]
    md.inline.ruler.before("escape", "maths", inline_maths)
    md.block.ruler.before("fence", "display_maths", display_maths, {"alt": ["paragraph", "list"]})
    md.core.ruler.at("inline", limit_blocks)
    return md


def blocks(text: str, offset: int = 0) -> list[Block]:
    """Parses `text[offset:]` into its top-level blocks."""
    source = text[offset:]
    starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", source)), len(source)]
    tokens, found = parser().parse(source), []
    firsts = [at for at, token in enumerate(tokens) if token.level == 0 and token.nesting >= 0]
    for first, after in zip(firsts, [*firsts[1:], len(tokens)], strict=False):
        start, end = (starts[line] for line in tokens[first].map or (0, 0))
        own: Sequence[Token] = tokens[first:after]
        if any(token.level >= MOST_NESTING - 1 for token in own):  # the parser dropped the rest
            own = [Token("fence", "", 0, content=source[start:end])]
        found.append(Block(source[start:end], own, offset + start))
    return found


class StreamedMarkdown:
    """Parses a growing text again only from its last two blocks, which may still merge."""

    def __init__(self) -> None:
        self._text = ""
        self._blocks: list[Block] = []

    def shown(self, text: str, *, complete: bool) -> list[Block]:
        return self.update(text if complete else tidy_ending(text), complete=complete)

    def update(self, text: str, *, complete: bool) -> list[Block]:
        kept = self._blocks[:-2]
        offset = self._blocks[len(kept)].start if kept else 0
        settled = self._blocks[-1].start if kept else 0
        # A link's definition may come long after it, so with one the whole is parsed at the end.
        if text[:settled] != self._text[:settled] or (complete and "]:" in text):
            kept, offset = [], 0
        self._text, self._blocks = text, kept + blocks(text, offset)
        return self._blocks


def tidy_ending(text: str) -> str:
    """Closes or hides the markup that a reply is in the middle of, so that it never flashes up."""
    head, newline, line = text.rpartition("\n")
    if len(line) > LONGEST_BLOCK:
        return text
    if len(re.findall(r"(?m)^ *(?:```|~~~)", head)) % 2:
        return head + newline if re.fullmatch(" *[`~]*", line) else text
    # A table's heading is not one until the line below it is complete.
    if heading := UNRULED_HEADING.search(text, max(0, len(text) - 2000)):
        return text[: heading.start(1)]
    if re.fullmatch(r"[ >]*([-*+=#`~_|:$ ]*|\d+[.)]? ?)", line):
        return head + newline
    line = re.sub(r"\[([^\[\]]*)\]\([^)]*$", r"\1", line).rstrip("*`~ ")
    if line.count("`") % 2:
        line += "`"
    outside_code = re.sub(r"`[^`]*`", "x", line)
    for mark in ("~~", "**"):
        if outside_code.count(mark) % 2 and re.search(
            re.escape(mark) + r"\S(?:(?!" + re.escape(mark) + ").)*$", outside_code
        ):
            line += mark
    return head + newline + line
