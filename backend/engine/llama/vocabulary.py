"""A model's tokenizer, and which of its tokens are markers rather than text."""

import ctypes
from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

import llama_cpp as ll

from backend.engine.prompting import reasoning

if TYPE_CHECKING:
    from backend.engine.prompting.template import ChatTemplate

RESERVED = ll.LLAMA_TOKEN_ATTR_CONTROL | ll.LLAMA_TOKEN_ATTR_UNKNOWN


class Vocabulary:
    def __init__(self, model: ll.llama_model_p, template: str | None = None) -> None:
        handle = ll.llama_model_get_vocab(model)
        assert handle
        self.handle = handle
        self.size = ll.llama_vocab_n_tokens(handle)
        own = ll.llama_model_chat_template(model, None) or b""
        self.template_source = template or own.decode(errors="replace")
        self._bos = ll.llama_vocab_bos(handle)
        self._marker = cache(self._marker_afresh)
        self.piece = cache(self._piece_afresh)

    def template(self) -> "ChatTemplate":
        from backend.engine.prompting.template import (
            ChatTemplate,  # Jinja loads while the model does
        )

        return ChatTemplate(
            self.template_source,
            self._spelling(self._bos),
            self._spelling(ll.llama_vocab_eos(self.handle)),
            knows_chatml=len(self.tokenize("<|im_start|>")) == 1,
        )

    def tokenize(self, text: str, *, add_special: bool = False, markers: bool = True) -> list[int]:
        data = text.encode()
        room = 3 * len(data) + 8  # a space can become three byte tokens
        tokens = (ll.llama_token * room)()
        count = ll.llama_tokenize(self.handle, data, len(data), tokens, room, add_special, markers)
        return tokens[:count]

    def tokenize_continuation(self, text: str) -> list[int]:
        """Tokenizes without the space that SentencePiece puts before the start of a text."""
        lead, tokens = self.tokenize("\n"), self.tokenize("\n" + text)
        return tokens[len(lead) :] if tokens[: len(lead)] == lead else self.tokenize(text)

    def with_bos(self, tokens: list[int]) -> list[int]:
        wanted = ll.llama_vocab_get_add_bos(self.handle) or not tokens
        return [self._bos, *tokens] if wanted and tokens[:1] != [self._bos] else tokens

    def markers_in(self, tokens: Sequence[int]) -> set[str]:
        return {marker for token in set(tokens) if (marker := self._marker(token))}

    def ends_turn(self, token: int) -> bool:
        return ll.llama_vocab_is_eog(self.handle, token)

    @cached_property
    def turn_endings(self) -> list[int]:
        return [token for token in range(self.size) if self.ends_turn(token)]

    def suppressed(self) -> list[int]:
        count = ctypes.c_int32()
        tokens = ll.llama_vocab_get_suppress_tokens(self.handle, ctypes.pointer(count))
        return tokens[: count.value] if tokens else []

    def _spelling(self, token: int) -> str:
        if token < 0:
            return ""
        return ll.llama_vocab_get_text(self.handle, token).decode(errors="replace")

    def _marker_afresh(self, token: int) -> str | None:
        attributes = ll.llama_vocab_get_attr(self.handle, token)
        if not attributes & (RESERVED | ll.LLAMA_TOKEN_ATTR_USER_DEFINED):
            return None
        text = self._spelling(token)
        if len(text.strip()) < 2:
            return None
        # Some vocabularies also list plain text as user-defined: runs of spaces, HTML tags.
        reserved = (
            attributes & RESERVED
            or text in self.template_source
            or text in reasoning.MARKERS
            or text.startswith("<|")
            or text.endswith("|>")
            or self.ends_turn(token)
        )
        return text if reserved else None

    def _piece_afresh(self, token: int) -> bytes:
        shown = self._spelling(token) in reasoning.MARKERS
        size = -ll.llama_token_to_piece(self.handle, token, b"", 0, 0, shown)
        buffer = ctypes.create_string_buffer(size)
        ll.llama_token_to_piece(self.handle, token, buffer, size, 0, shown)
        return buffer.raw
