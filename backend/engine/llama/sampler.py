"""llama.cpp's samplers, chained in the order that llama-server uses."""

import ctypes
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import llama_cpp as ll
import msgspec
import numpy as np
from numpy.typing import NDArray

from backend.engine.contract import Alternatives
from backend.engine.llama.model import Model
from backend.engine.sampling import Sampling

FALLBACK = Sampling(temperature=0.7, top_k=40, top_p=0.95, min_p=0.05, repeat_window=64)
HEADER_KEYS = {
    "temperature": "temp",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "repeat_penalty": "penalty_repeat",
    "repeat_window": "penalty_last_n",
}


def recommended_sampling(model: Model) -> Sampling:
    sampling = FALLBACK
    for name, key in HEADER_KEYS.items():
        with suppress(msgspec.ValidationError):
            value = {name: model.metadata(f"general.sampling.{key}")}
            sampling = msgspec.convert(value, Sampling, strict=False).over(sampling)
    return sampling


class Sampler:
    def __init__(
        self, model: Model, options: Sampling, prompt: Sequence[int], schema: str | None
    ) -> None:
        self._constraint = None
        if schema:
            from backend.engine.llama.constraint import Constraint  # slow to import, seldom used

            self._constraint = Constraint(model.vocabulary, schema)
        self._context = model.context
        self._size = model.vocabulary.size
        self._chain = ll.llama_sampler_chain_init(ll.llama_sampler_chain_default_params())
        banned = model.vocabulary.suppressed()
        if options.ignore_eos:
            banned += model.vocabulary.turn_endings
        if banned:
            biases = (ll.llama_logit_bias * len(banned))(
                *(ll.llama_logit_bias(token, -math.inf) for token in banned)
            )
            self._add(ll.llama_sampler_init_logit_bias(self._size, len(banned), biases))

        window = model.context_length if options.repeat_window == -1 else options.repeat_window
        penalties = (
            options.repeat_penalty or 1.0,
            options.frequency_penalty or 0.0,
            options.presence_penalty or 0.0,
        )
        if window and penalties != (1.0, 0.0, 0.0):
            self._add(ll.llama_sampler_init_penalties(self._size, window, *penalties))
            for token in prompt[-window:]:
                ll.llama_sampler_accept(self._chain, max(0, token))

        if not options.temperature:
            self._add(ll.llama_sampler_init_greedy())
            return
        self._add(ll.llama_sampler_init_top_k(options.top_k or 0))
        self._add(ll.llama_sampler_init_top_p(1.0 if options.top_p is None else options.top_p, 1))
        self._add(ll.llama_sampler_init_min_p(options.min_p or 0.0, 1))
        self._add(ll.llama_sampler_init_temp(options.temperature))
        seed = ll.LLAMA_DEFAULT_SEED if options.seed is None else options.seed
        self._add(ll.llama_sampler_init_dist(seed))

    def pick(self, row: int) -> int:
        if self._constraint:
            self._constraint.restrict(self._logits(row))
        token: int = ll.llama_sampler_sample(self._chain, self._context, row)
        if self._constraint:
            self._constraint.accept(token)
        return token

    def skip(self, written: Sequence[int]) -> None:
        """Catches up with tokens that were chosen before a pause, so that a seed still repeats."""
        last = ll.llama_sampler_chain_get(self._chain, ll.llama_sampler_chain_n(self._chain) - 1)
        pair = (ll.llama_token_data * 2)()
        for token in written:
            ll.llama_sampler_apply(
                last, ctypes.pointer(ll.llama_token_data_array(pair, 2, -1, False))
            )
            if self._constraint:
                self._constraint.accept(token)

    def logprobs(self, row: int, token: int, top: int) -> tuple[float, Alternatives]:
        """Gives the model's own log-probabilities, before any sampling option."""
        logits = self._logits(row)
        peak = logits.max()
        total = peak + np.log(np.exp(logits - peak).sum())
        best = np.argpartition(logits, -top)[-top:] if top else np.empty(0, int)
        ranked = sorted(((int(at), float(logits[at] - total)) for at in best), key=lambda p: -p[1])
        return float(logits[token] - total), tuple(ranked)

    def close(self) -> None:
        ll.llama_sampler_free(self._chain)

    def _logits(self, row: int) -> NDArray[np.float32]:
        return np.ctypeslib.as_array(ll.llama_get_logits_ith(self._context, row), (self._size,))

    def _add(self, sampler: Any) -> None:
        ll.llama_sampler_chain_add(self._chain, sampler)
