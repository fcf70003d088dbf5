from hypothesis import given
from hypothesis import strategies as st

from backend.engine.prompting.reasoning import MARKERS
from backend.engine.prompting.reply_stream import ReplyStream


def streamed(pieces, stops=(), ending=""):
    stream = ReplyStream(stops, ending)
    said = [*map(stream.feed, pieces), stream.finish()]
    return "".join(each.text for each in said), "".join(each.reasoning for each in said)


fragments = st.sampled_from(
    [*sorted(MARKERS), "analysis", "final", "a", "b", "ab", "\n", " ", "<", "é🦙"]
)


@given(
    st.lists(fragments, max_size=14).map("".join),
    st.lists(st.sampled_from(["ab", "bab", "a\n", "🦙a", "aaba"]), max_size=2),
    st.sampled_from(["", "<think>\n", None]),
    st.data(),
)
def test_any_split_gives_the_same_as_the_whole(text, stops, ending, data):
    raw = text.encode()
    cuts = sorted(data.draw(st.sets(st.integers(0, len(raw)))))
    pieces = [raw[a:b] for a, b in zip([0, *cuts], [*cuts, len(raw)], strict=True)]
    whole, split = streamed([raw], stops, ending), streamed(pieces, stops, ending)
    assert split[0] == whole[0]
    assert stops or split[1] == whole[1]
    assert "\ufffd" not in whole[0]
    assert not any(stop in whole[0] for stop in stops)


def test_part_of_a_stop_string_is_held_back_until_it_is_known():
    stream = ReplyStream(["END"])
    assert stream.feed(b"one EN").text == "one "
    assert stream.feed(b"ough E").text == "ENough "
    assert stream.feed(b"ND two").text == ""
    assert stream.stopped


def test_an_answer_may_talk_about_think_tags():
    assert streamed([b"Use <think> and </think>."]) == ("Use <think> and </think>.", "")


def test_a_stop_string_inside_reasoning_does_not_end_the_reply():
    assert streamed([b"<think>END</think>Yes END no"], ["END"]) == ("Yes ", "END")
