"""Splits a model's reasoning from its answer, however the stream is cut into pieces."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from backend.engine.prompting import tool_format

TAGS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<seed:think>": "</seed:think>",
}
CHANNEL_OPENERS = ("<|channel|>", "<|start|>", "to=functions.")
CHANNEL_MARKERS = ("<|channel|>", "<|start|>", "<|message|>", "<|end|>", "<|constrain|>")
# Special tokens that must reach the splitter as text. Other control tokens are never shown.
MARKERS = frozenset({*TAGS, *TAGS.values(), *CHANNEL_MARKERS, *tool_format.MARKERS, "<|channel>"})


class Said(NamedTuple):
    text: str = ""
    reasoning: str = ""


def unfinished_length(text: str, markers: Iterable[str]) -> int:
    """Measures the longest end of `text` that more text could turn into a marker."""
    longest = 0
    for marker in markers:
        at = text.find(marker[0], max(0, len(text) - len(marker) + 1))
        while at >= 0 and not marker.startswith(text[at:]):
            at = text.find(marker[0], at + 1)
        if at >= 0:
            longest = max(longest, len(text) - at)
    return longest


def lead_to_answer(prompt: str, template: str, reasoning: str) -> str:
    """Gives the text after which the next thing that a model writes is its answer."""
    if "<|channel|>" in template:
        thought = f"<|channel|>analysis<|message|>{reasoning}<|end|><|start|>assistant"
        return f"{thought if reasoning else ''}<|channel|>final<|message|>"
    for tag, closer in TAGS.items():
        thought = f"{reasoning}\n{closer}" + ("\n\n" if tag == "<think>" else "")
        if prompt.rstrip().endswith(tag):
            return thought
        if tag in template and not prompt.rstrip().endswith(closer):
            return f"{tag}\n{thought}"
    return ""


class ReasoningSplitter:
    """A tag counts only where a reply begins: an answer may well talk about `<think>`."""

    def __init__(self, prompt_ending: str = "") -> None:
        opened = [tag for tag in TAGS if prompt_ending.rstrip().endswith(tag)]
        self._place = "thought" if opened else "start"
        self._closers: tuple[str, ...] = tuple(TAGS[tag] for tag in opened)
        self._held = ""
        self._begun: set[str] = set()

    def feed(self, piece: str, *, last: bool = False) -> Said:
        self._held += piece
        said = {"answer": "", "thought": ""}
        while self._held:
            if self._place == "start":
                if not self._leave_start(last):
                    break
            elif self._place == "header":
                if not self._leave_header():
                    break
            else:
                place = self._place
                body = self._take_body(last)
                if place not in self._begun and (body := body.lstrip("\n")):
                    self._begun.add(place)
                said[place] += body
                if self._place == place:
                    break
        return Said(said["answer"], said["thought"])

    def _leave_start(self, last: bool) -> bool:
        head = self._held.lstrip()
        for tag, closer in TAGS.items():
            if head.startswith(tag):
                self._place, self._closers, self._held = "thought", (closer,), head[len(tag) :]
                return True
        if head.startswith(CHANNEL_OPENERS):
            self._place = "header"
        elif last or not any(tag.startswith(head) for tag in (*TAGS, *CHANNEL_OPENERS)):
            self._place, self._closers = "answer", ()
        return self._place != "start"

    def _leave_header(self) -> bool:
        header, found, rest = self._held.partition("<|message|>")
        if found:
            self._place = "thought" if re.search(r"<\|channel\|>\s*analysis", header) else "answer"
            if recipient := re.search(r"to=(?:functions\.)?([\w.-]+)", header):
                # gpt-oss addresses a tool in the header. It goes on in a form that others use.
                self._place, rest = "answer", f"[TOOL_CALLS]{recipient[1]}[ARGS]{rest}"
            self._closers, self._held = ("<|end|>",), rest
        return bool(found)

    def _take_body(self, last: bool) -> str:
        for closer in self._closers:
            body, found, rest = self._held.partition(closer)
            if found:
                self._place = "header" if closer == "<|end|>" else "answer"
                self._closers, self._held = (), rest
                return body
        end = len(self._held) - (0 if last else unfinished_length(self._held, self._closers))
        body, self._held = self._held[:end], self._held[end:]
        return body
