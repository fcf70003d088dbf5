"""Keeps an answer inside a JSON schema, by ruling out tokens before they are sampled."""

from functools import cache
from typing import Any

import llguidance.llamacpp
import numpy as np
from llguidance import LLMatcher, LLTokenizer
from numpy.typing import NDArray

from backend.engine.llama.vocabulary import Vocabulary
from backend.errors import ParlourError

# Left free, a small model can write white space for ever.
LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@cache
def token_table(vocabulary: Vocabulary) -> LLTokenizer:
    return llguidance.llamacpp.lltokenizer_from_vocab(vocabulary.handle)


class Constraint:
    def __init__(self, vocabulary: Vocabulary, schema: str) -> None:
        try:
            grammar = LLMatcher.grammar_from_json_schema(schema, overrides=LAYOUT)
        except ValueError as error:
            raise ParlourError(f"The JSON schema cannot be used: {error}") from None
        self._matcher = LLMatcher(token_table(vocabulary), grammar, log_level=0)
        self._check()

    def restrict(self, logits: NDArray[np.float32]) -> None:
        mask = np.frombuffer(self._matcher.compute_bitmask(), np.uint8)
        logits[np.unpackbits(mask, count=len(logits), bitorder="little") == 0] = -np.inf
        self._check()

    def accept(self, token: int) -> None:
        if not self._matcher.is_stopped():
            self._matcher.consume_token(token)

    def _check(self) -> None:
        if self._matcher.is_error():
            problem = self._matcher.get_error().partition("\n")[0]
            raise ParlourError(f"The JSON schema cannot be used: {problem}")
