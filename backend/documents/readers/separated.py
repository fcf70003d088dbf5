"""CSV and TSV, with whichever separator they were saved."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from backend.documents.readers.markup import table_text
from backend.documents.readers.source import MOST_BYTES, Page, Source

SEPARATORS = "\t;,|"  # of two that fit equally well, the earlier is the less likely in a value
SAMPLE = 50_000
DECIMAL_COMMA = re.compile(r"\W*\d[\d. ]*,\d+\W*")


def rows(text: str, separator: str) -> Iterator[list[str]]:
    """Splits a table. A quotation mark that is never closed is part of its cell."""
    # Bytes, since StringIO would hold four for each character.
    stream = io.BytesIO(data := text.encode())
    lines = map(bytes.decode, stream)
    while (start := stream.tell()) < len(data):
        try:
            yield next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            stream.seek(start)
            line = next(lines).rstrip("\n")
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            yield cells if separator == "," and line.count('"') % 2 == 0 else line.split(separator)


def find_separator(sample: str) -> str:
    def regularity(separator: str) -> int:
        """Counts the rows of the commonest width. Titles and notes are the odd ones out."""
        widths = Counter(len(row) for row in rows(sample, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    counts = {separator: regularity(separator) for separator in SEPARATORS}
    best = next(each for each in SEPARATORS if counts[each] >= 0.8 * max(counts.values()))
    heading, *values = sample.split("\n")[:-1] or [""]
    with_commas = [value for value in values if "," in value]
    is_one_column = "," not in heading and all(map(DECIMAL_COMMA.fullmatch, with_commas))
    return ";" if best == "," and is_one_column else best


def read(source: Source) -> Iterator[Page]:
    csv.field_size_limit(MOST_BYTES)
    text = source.text()
    if stated := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        text, separator = text[stated.end() :], stated[1]
    else:
        separator = find_separator(text[:SAMPLE])
    yield None, table_text(rows(text, separator))
