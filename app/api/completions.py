"""A model's tokens, in the shapes of OpenAI's two completion endpoints."""

import time
from collections.abc import Sequence
from typing import Any

from backend.conversation.messages import new_id
from backend.engine.contract import Call, Finished, Token

Json = dict[str, Any]
LEAST_LOGPROB = -9999.0  # JSON has no infinity


def usage(finished: Finished) -> Json:
    used = finished.usage
    return {
        "prompt_tokens": used.prompt_tokens,
        "completion_tokens": used.completion_tokens,
        "total_tokens": used.prompt_tokens + used.completion_tokens,
        "prompt_tokens_details": {"cached_tokens": used.cached_tokens},
    }


def finish_reason(finished: Finished | None) -> str | None:
    return {"context": "length"}.get(finished.reason, finished.reason) if finished else None


def chances(token: Token) -> list[Json]:
    """Lists a token's own chance, then those of its alternatives."""
    values = (token.logprob or 0.0, *(logprob for _, logprob in token.alternatives))
    return [
        {
            "token": data.decode(errors="replace"),
            "logprob": max(value, LEAST_LOGPROB),
            "bytes": list(data),
        }
        for data, value in zip(token.spellings, values, strict=True)
    ]


class TextShape:
    whole_object = chunk_object = "text_completion"
    prefix = "cmpl"

    def __init__(self, model: str) -> None:
        self._head = {
            "id": f"{self.prefix}-{new_id()}",
            "created": int(time.time()),
            "model": model,
        }
        self._offset = 0

    def whole(self, tokens: Sequence[Token], finished: Finished) -> Json:
        choices = [self._choice(tokens, finished, streamed=False)]
        return self._head | {
            "object": self.whole_object,
            "choices": choices,
            "usage": usage(finished),
        }

    def chunk(self, tokens: Sequence[Token], finished: Finished | None) -> Json:
        return self._head | {
            "object": self.chunk_object,
            "choices": [self._choice(tokens, finished, streamed=True)],
        }

    def usage_chunk(self, finished: Finished) -> Json:
        return self._head | {"object": self.chunk_object, "choices": [], "usage": usage(finished)}

    def _choice(
        self, tokens: Sequence[Token], finished: Finished | None, *, streamed: bool
    ) -> Json:
        scored = [chances(token) for token in tokens if token.logprob is not None]
        common = {"index": 0, "finish_reason": finish_reason(finished)}
        return (
            common
            | {"logprobs": self._logprobs(scored) if scored else None}
            | self._content(tokens, finished, streamed)
        )

    def _content(self, tokens: Sequence[Token], finished: Finished | None, streamed: bool) -> Json:
        return {"text": "".join(token.text for token in tokens)}

    def _logprobs(self, scored: list[list[Json]]) -> Json:
        offsets = []
        for own, *_ in scored:
            offsets.append(self._offset)
            self._offset += len(own["token"])
        return {
            "tokens": [own["token"] for own, *_ in scored],
            "token_logprobs": [own["logprob"] for own, *_ in scored],
            "top_logprobs": [
                {each["token"]: each["logprob"] for each in rest} for _, *rest in scored
            ],
            "text_offset": offsets,
        }


def tool_call(index: int, call: Call) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"index": index, "id": call.id, "type": "function", "function": function}


class ChatShape(TextShape):
    whole_object, chunk_object = "chat.completion", "chat.completion.chunk"
    prefix = "chatcmpl"
    _introduced = False

    def __init__(self, model: str, *, one_call: bool) -> None:
        super().__init__(model)
        self._most_calls = 1 if one_call else None

    def _content(self, tokens: Sequence[Token], finished: Finished | None, streamed: bool) -> Json:
        message: Json = {} if self._introduced else {"role": "assistant"}
        self._introduced = True
        message["content"] = "".join(token.text for token in tokens)
        if reasoning := "".join(token.reasoning for token in tokens):
            message["reasoning_content"] = reasoning
        if finished and (calls := finished.calls[: self._most_calls]):
            message["tool_calls"] = [tool_call(index, call) for index, call in enumerate(calls)]
            message["content"] = message["content"] or None
        return {"delta" if streamed else "message": message}

    def _logprobs(self, scored: list[list[Json]]) -> Json:
        return {"content": [own | {"top_logprobs": rest} for own, *rest in scored]}
