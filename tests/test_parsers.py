"""Properties of the Markdown and model header parsers."""

from hypothesis import given
from hypothesis import strategies as st

from backend.conversation.markdown import StreamedMarkdown, blocks, tidy_ending
from backend.errors import ParlourError
from backend.models.formats.inspection import inspect_model
from ui.markdown.typeset import Paragraph, pieces_of

MARKDOWN = [
    "\n",
    "\n\n",
    "- ",
    "1. ",
    "> ",
    "# ",
    "```",
    "    ",
    "a",
    "b c",
    "**",
    "`",
    "|a|b|\n",
    "|-|-|\n",
    "---",
    "$$",
    "[x]",
    "[x]: https://a.example",
]


def drawn(found):
    return [piece for block in found for piece in pieces_of(block.tokens)]


@given(st.lists(st.sampled_from(MARKDOWN), max_size=25))
def test_markdown_that_streamed_ends_as_the_whole_does(pieces):
    streamed, text = StreamedMarkdown(), ""
    for piece in pieces:
        streamed.update(tidy_ending(text := text + piece), complete=False)
    assert drawn(streamed.update(text, complete=True)) == drawn(blocks(text))


def test_half_written_markup_never_shows():
    text = (
        "## Plan\n\nSome **bold words** and `code`, a [link](https://a.example).\n\n| a | b "
        "|\n|---|---|\n| 1 | 2 |\n\n- item"
    )
    for end in range(len(text)):
        paragraphs = [
            each for each in drawn(blocks(tidy_ending(text[:end]))) if isinstance(each, Paragraph)
        ]
        assert not set("".join(run.text for each in paragraphs for run in each.runs)) & set(
            "*`#|"
        ), text[:end]


@given(
    st.lists(st.tuples(st.integers(0, 6000), st.binary(min_size=1, max_size=8)), max_size=4),
    st.integers(0, 8000) | st.none(),
)
def test_any_damage_to_a_header_gives_facts_or_a_plain_refusal(random_models, harm, length):
    data = bytearray(random_models["hybrid"].read_bytes()[:length])
    for at, junk in harm:
        data[at : at + len(junk)] = junk
    (path := random_models["hybrid"].with_name("harmed.gguf")).write_bytes(data)
    try:
        assert inspect_model(path).size == len(data)
    except ParlourError as refusal:
        assert "harmed.gguf" in str(refusal)
