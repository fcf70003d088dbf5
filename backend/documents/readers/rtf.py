"""RTF. What anydoc would drop or flatten is written into the text beforehand."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from backend.documents.readers.blocks import document_text
from backend.documents.readers.markup import LOWERED, RAISED, aside
from backend.documents.readers.source import Page, Source

TOKEN = re.compile(
    r"(?:\\\*\s*)?\\(header[lrf]?|footer[lrf]?|annotation|super|sub|nosupersub|plain|v|bin)"
    r"(?![a-zA-Z])(\d*) ?|\\[\\{}]|[{}]"
)
HIDDEN = ("\uf8f5", "\uf8f6")
ASIDE = ("\uf8f7", "\uf8f8")
STYLES = {"super": RAISED, "sub": LOWERED, "v": HIDDEN}
LABELS = {"header": "Header", "footer": "Footer", "annota": "Comment"}


def escaped(mark: str) -> str:
    return f"{{\\uc0\\u{ord(mark) - 0x10000} }}" if mark else ""


@dataclass
class Group:
    """What must be written when a group in braces ends."""

    style_end: str = ""
    aside_end: str = ""


def with_marks(rtf: str) -> Iterator[str]:
    groups, at = [Group()], 0
    while token := TOKEN.search(rtf, at):
        yield rtf[at : token.start()]
        word, at, group = token[1] or "", token.end(), groups[-1]
        written = token[0]
        if written == "{":
            groups.append(Group())
        elif written == "}" and len(groups) > 1:
            written = group.style_end + groups.pop().aside_end + "}"
        elif word == "bin":
            at += int(token[2] or 0)
            written = rtf[token.start() : at]
        elif word[:6] in LABELS:
            written = f" {escaped(ASIDE[0])}{LABELS[word[:6]]}:"
            group.aside_end = escaped(ASIDE[1]) + "\\par " * (word != "annotation")
        elif word:
            start, end = STYLES[word] if word in STYLES and token[2] != "0" else ("", "")
            written = group.style_end + written + escaped(start)
            group.style_end = escaped(end)
        yield written
    yield rtf[at:]


def read(source: Source) -> Iterator[Page]:
    prepared = "".join(with_marks(source.data.decode("latin-1"))).encode("latin-1")
    text = document_text(source, prepared, "rtf")
    hidden = re.compile("{0}([^{0}{1}]*){1}".format(*HIDDEN))
    source.left_out["hidden phrase"] += sum(bool(each.strip()) for each in hidden.findall(text))
    asides = re.compile("{0}(\\w+):([^{0}{1}]*){1}".format(*ASIDE))
    text = asides.sub(lambda found: aside(found[1], found[2]), hidden.sub("", text))
    yield None, re.sub(f"[{''.join(HIDDEN + ASIDE)}]", "", text)
