"""Turns the marked spans in ChatGPT's text into Markdown: names, links and citations."""

import re

from backend.store.transfer.parts import link, links, placeholder, text_in
from backend.store.transfer.values import Json, as_list, as_object, clean, objects, parsed

SPAN = re.compile("\ue200([^\ue200\ue201]*)\ue201")
CUT_CITATION = re.compile("\ue200(?:file)?cite[\\w\ue202]*$")  # in a reply that was stopped
STRAY_MARK = re.compile("[\ue200-\ue206]")
OLD_CITATION = re.compile(r"【\d+(?::\d+)?†[^【】]*】")


def with_spans_shown(text: str, metadata: Json) -> str:
    """Replaces each span with what ChatGPT shows for it."""
    if not STRAY_MARK.search(text):
        return text
    references = references_in(metadata)
    text = SPAN.sub(lambda span: shown(span[1], references.get(span[0], {})), text)
    return STRAY_MARK.sub("", CUT_CITATION.sub("", text).replace("\ue202", " "))


def with_old_citations_linked(text: str, metadata: Json) -> str:
    """Replaces each mark such as 【3†source】 with its source, or drops it if none is given."""
    marks = OLD_CITATION.findall(text)
    if not marks:
        return text
    references = references_in(metadata)
    citations = objects(metadata.get("citations"))
    # Offsets drift after an emoji, so order is trusted first.
    if len(citations) != len(marks):
        at = {each.get("start_ix"): each for each in citations}
        citations = [at.get(mark.start(), {}) for mark in OLD_CITATION.finditer(text)]
    for mark, each in zip(marks, citations, strict=True):
        if each.get("metadata"):
            references[mark] = as_object(each["metadata"])
    return OLD_CITATION.sub(lambda mark: citation(references.get(mark[0], {})), text)


def references_in(metadata: Json) -> dict[str, Json]:
    references = objects(metadata.get("content_references"))
    return {clean(each.get("matched_text")): each for each in reversed(references)}


def citation(reference: Json) -> str:
    pages = objects(reference.get("items")) or [reference]
    supporting = [each for page in pages for each in objects(page.get("supporting_websites"))]
    listed = links(pages + supporting)
    if listed:
        return f" ({listed})"
    return f" {clean(reference.get('alt'))}".rstrip()


def shown(span: str, reference: Json) -> str:
    kind, *fields = span.split("\ue202")
    first = fields[0] if fields else ""
    value = parsed(first)
    if kind in ("cite", "filecite"):
        return citation(reference)
    if kind.endswith("entity") and len(as_list(value)) > 1:
        return clean(value[1]) or placeholder(kind)
    if kind == "url" and len(fields) > 1 and fields[1].startswith("http"):
        return link(first, fields[1])
    if alternative := clean(reference.get("alt")).strip():
        # A picture would be fetched from the web, so it becomes a link.
        return alternative.replace("![", "[")
    if reference.get("url") or reference.get("items"):
        return links(objects(reference.get("items")) or [reference]) or placeholder(kind)
    if isinstance(value, dict | list):
        return names_in(value) or placeholder(kind)
    words = [field for field in fields if not re.match(r"turn\d+[a-z]+\d", field)]
    return " ".join(words) or placeholder(kind)


def names_in(value: object) -> str:
    """Finds the visible text in a span's JSON, such as the names of products."""
    fields = as_object(value)
    products = [as_list(each)[-1:] for each in as_list(fields.get("selections"))]
    names = [fields.get("name"), fields.get("title"), *products, value]
    return ", ".join(filter(None, map(text_in, names)))
