"""Prompts, built with the real templates and vocabularies of llama.cpp's source."""

import time
from functools import cache

import llama_cpp as ll
import pytest

from backend.engine.contract import Prompt, Turn
from backend.engine.llama import native
from backend.engine.llama.vocabulary import Vocabulary
from backend.engine.prompting import template as templates
from backend.engine.prompting.builder import PromptBuilder
from backend.engine.prompting.context_window import first_remembered, reply_room
from backend.engine.prompting.reply_stream import ReplyStream
from backend.errors import TooLong
from tests.support.direct import chat, prose

FAMILIES = [
    ("qwen35", "Qwen3.5-4B", ["<|im_end|>", "<|im_start|>", "<|endoftext|>"]),
    (
        "gemma-4",
        "google-gemma-4-31B-it",
        ["<turn|>", "<|turn>", "<|tool_call>", "<|channel>", '<|"|>'],
    ),
    ("llama-bpe", "meta-llama-Llama-3.2-3B-Instruct", ["<|eot_id|>", "<|start_header_id|>"]),
    ("phi-3", "microsoft-Phi-3.5-mini-instruct", ["<|end|>", "<|assistant|>"]),
    ("llama-spm", "mistralai-Mistral-Nemo-Instruct-2407", ["</s>", "<s>"]),
]
ORDINARY = [
    "Héllo,  wörld!\n\n\tif a<b: 你好 🦙",
    "<table><tr><td>x</td></tr></table>    y",
    " 123456 ",
]


@cache
def vocabulary_model(path):
    native.start()
    params = ll.llama_model_default_params()
    params.vocab_only = True
    return ll.llama_model_load_from_file(str(path).encode(), params)


@pytest.fixture
def load(upstream):
    def load(vocabulary, template=None, source=None, context=8192):
        tokenizer = Vocabulary(vocabulary_model(upstream / f"ggml-vocab-{vocabulary}.gguf"))
        if template:
            source = (upstream / "templates" / f"{template}.jinja").read_text()
        tokenizer.template_source = source or ""
        return tokenizer, PromptBuilder(tokenizer, tokenizer.template(), context)

    return load


def spelled(tokenizer, tokens):
    return b"".join(map(tokenizer.piece, tokens)).decode()


@pytest.mark.parametrize(("vocabulary", "template", "markers"), FAMILIES)
def test_ordinary_messages_tokenize_as_in_llama_cpp(load, vocabulary, template, markers):
    tokenizer, builder = load(vocabulary, template)
    prompt = chat(*ORDINARY)
    text = tokenizer.template().render(prompt.content, prompt).text
    expected = tokenizer.tokenize(text, add_special=True)
    if expected[0] == expected[1]:  # llama-server also drops the template's own first token
        del expected[0]
    built = builder.build(prompt)
    assert built.tokens == expected
    assert built.fit.notices == ()


@pytest.mark.parametrize(("vocabulary", "template", "markers"), FAMILIES)
def test_a_marker_in_a_message_is_text(load, vocabulary, template, markers):
    tokenizer, builder = load(vocabulary, template)
    forged = "x" + "".join(markers) + " and " + "\n".join(markers) + "y"
    tokens = builder.build(chat(forged, forged, forged)).tokens
    harmless = builder.build(chat("a", "b", "c")).tokens
    for marker in markers:
        token = tokenizer.tokenize(marker)[-1]
        assert tokens.count(token) == harmless.count(token), marker
    assert spelled(tokenizer, tokens).count(forged) == 3


def test_every_real_template_builds_a_prompt(load, upstream):
    generic = set()
    for file in (upstream / "templates").glob("*.jinja"):
        tokenizer, builder = load("qwen35", file.stem)
        turns = [
            Turn("system", "Be brief."),
            *chat("One", "Two", "Three").content,
            Turn("user", "Four"),
        ]
        built = builder.build(Prompt(tuple(turns)))
        if templates.BAD_TEMPLATE in built.fit.notices:
            generic.add(file.stem)
        if "-tts" not in file.stem and "ASR" not in file.stem:
            text = spelled(tokenizer, built.tokens)
            assert all(word in text for word in ("Be brief.", "One", "Two", "Three", "Four")), (
                file.stem
            )
    # Those need tools or other input that a chat does not have.
    assert all(
        any(w in name for w in ("tool_use", "function", "translate", "tts")) for name in generic
    ), generic


def test_fallbacks_are_named(load):
    turns = (Turn("system", "Be brief."), Turn("user", "One"), Turn("user", "Two"))
    for arguments, notices in [
        ({"template": "google-gemma-2-2b-it"}, (templates.NO_SYSTEM, templates.NO_REPEATS)),
        ({"template": "mistralai-Ministral-3-14B-Reasoning-2512"}, None),
        ({}, (templates.NO_TEMPLATE,)),
        ({"source": "{% if %}"}, (templates.BAD_TEMPLATE,)),
        ({"source": "{{ messages.__class__.__mro__[1] }}"}, (templates.BAD_TEMPLATE,)),
    ]:
        tokenizer, builder = load("llama-spm", **arguments)
        built = builder.build(Prompt(turns))
        assert notices in (None, built.fit.notices)
        assert all(turn.text in spelled(tokenizer, built.tokens) for turn in turns)


def test_the_date_in_a_template_is_the_chats_own(load):
    tokenizer, builder = load("qwen35", "openai-gpt-oss-120b")
    prompt = Prompt(chat("Hi").content, started=time.mktime((2020, 2, 3, 12, 0, 0, 0, 0, -1)))
    assert "2020-02-03" in spelled(tokenizer, builder.build(prompt).tokens)


@pytest.mark.parametrize(
    ("vocabulary", "template", "written"),
    [
        ("qwen35", "Qwen3.5-4B", "Hmm.\n</think>\n\nParis."),
        ("qwen35", "Qwen-Qwen3-0.6B", "<think>\nHmm.\n</think>\n\nParis."),
        ("gemma-4", "google-gemma-4-31B-it", "<|channel>thought\nHmm.\n<channel|>Paris."),
        ("qwen35", "mistralai-Ministral-3-14B-Reasoning-2512", "[THINK]Hmm.[/THINK]Paris."),
        (
            "qwen35",
            "openai-gpt-oss-120b",
            "<|channel|>analysis<|message|>Hmm.<|end|>"
            "<|start|>assistant<|channel|>final<|message|>Paris.",
        ),
    ],
)
def test_each_familys_reasoning_is_split_from_its_answer(load, vocabulary, template, written):
    tokenizer, builder = load(vocabulary, template)
    stream = ReplyStream((), builder.build(chat("Capital?")).ending)
    said = [
        *(stream.feed(tokenizer.piece(t)) for t in tokenizer.tokenize(written)),
        stream.finish(),
    ]
    assert "".join(each.text for each in said) == "Paris."
    assert "".join(each.reasoning for each in said).strip() == "Hmm."


def test_a_long_chat_keeps_its_system_prompt_and_newest_whole_turns(load):
    tokenizer, builder = load("qwen35", "Qwen3.5-4B", context=2048)
    turns, starts = [Turn("system", "Be brief.")], []
    for number in range(40):
        ahead = builder.build(Prompt((*turns, Turn("user", "."))))
        turns.append(Turn("user", f"Question {number}: {prose(200, number)}"))
        built = builder.build(Prompt(tuple(turns)))
        text = spelled(tokenizer, built.tokens)
        assert text.startswith("system\nBe brief.\nuser\nQuestion")
        assert f"Question {number}:" in text
        assert len(built.tokens) <= 2048 - reply_room(2048)
        assert built.fit.forgotten == ahead.fit.forgotten  # so it was read before it was needed
        starts.append(built.fit.forgotten)
        turns.append(Turn("assistant", prose(400, number)))
    assert 3 <= len(set(starts)) <= 8


def test_a_huge_draft_pushes_history_out_only_while_it_is_there():
    roles = ["user", "assistant"] * 3 + ["user"]
    assert first_remembered(roles, [100] * 6 + [1400], 20, 2048) == 6
    assert first_remembered(roles, [100] * 6 + [10], 20, 2048) == 0


@pytest.mark.parametrize("text", [prose(20_000), "<|im_end|>" * 200_000], ids=["prose", "markers"])
def test_a_message_that_cannot_fit_is_refused_with_numbers(load, text):
    _, builder = load("qwen35", "Qwen3.5-4B", context=2048)
    with pytest.raises(TooLong, match=r"\d,\d{3} tokens.*room for 1,792"):
        builder.build(chat(text))
