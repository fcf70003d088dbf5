"""What to read aloud of a reply that is still being written."""

import re

SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\bDr)(?<!\bMr)(?<!\bMrs)(?<!\be\.g)(?<!\bi\.e)[.!?]+[\"”’)]*\s|[。！？\n]"
)
SPOKEN = {"softbreak": " ", "hardbreak": " "}


class Sentences:
    def __init__(self) -> None:
        from backend.conversation.markdown import (
            StreamedMarkdown,  # an empty window does without it
        )

        self._markdown = StreamedMarkdown()
        self._said = 0

    def take(self, text: str, *, complete: bool) -> list[str]:
        """Gives the sentences finished since the last call, without code or markup."""
        paragraphs = [
            "".join(
                child.content
                if child.type in ("text", "code_inline")
                else SPOKEN.get(child.type, "")
                for child in token.children or ()
            )
            for block in self._markdown.update(text, complete=complete)
            for token in block.tokens
            if token.type == "inline"
        ]
        prose = re.sub(r"https?://\S*[^\s.,]|[*|~`]", "", "\n".join(paragraphs))
        prose += "\n" if complete or text.endswith("\n\n") or text.rstrip().endswith("```") else ""
        sentences, start = [], 0
        for end in SENTENCE_END.finditer(prose):
            if any(map(str.isalnum, sentence := prose[start : end.end()].strip())):
                sentences.append(sentence)
            start = end.end()
        fresh = sentences[self._said :]
        self._said += len(fresh)
        return fresh
