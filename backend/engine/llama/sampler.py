"""llama.cpp's samplers, chained in the order that llama-server uses."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import llama_cpp as ll
import msgspec
import numpy as np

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
    def __init__(self, model: Model, options: Sampling, prompt: Sequence[int]) -> None:
        self._context = model.context
        self._size = model.vocabulary.size
        self._chain = ll.llama_sampler_chain_init(ll.llama_sampler_chain_default_params())
        banned = model.vocabulary.suppressed()
        if options.ignore_eos:
            banned += model.vocabulary.turn_endings
        if banned:
            biases = (ll.llama_logit_bias * len(banned))(*((token, -math.inf) for token in banned))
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
                ll.llama_sampler_accept(self._chain, token)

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
        return ll.llama_sampler_sample(self._chain, self._context, row)

    def logprobs(self, row: int, token: int, top: int) -> tuple[float, list[tuple[int, float]]]:
        """The model's own figures, before any sampling option."""
        pointer: Any = ll.llama_get_logits_ith(self._context, row)
        logits = np.ctypeslib.as_array(pointer, (self._size,))
        peak = logits.max()
        total = peak + np.log(np.exp(logits - peak).sum())
        best = np.argpartition(logits, -top)[-top:] if top else []
        ranked = sorted(((int(at), float(logits[at] - total)) for at in best), key=lambda p: -p[1])
        return float(logits[token] - total), ranked

    def close(self) -> None:
        ll.llama_sampler_free(self._chain)

    def _add(self, sampler: Any) -> None:
        ll.llama_sampler_chain_add(self._chain, sampler)
