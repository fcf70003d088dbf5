"""Embeds texts, several to a batch."""

from collections.abc import Iterator, Sequence

import llama_cpp as ll
import numpy as np

from backend.engine.contract import Vectors
from backend.engine.llama.model import EMBEDDED_AT_ONCE, Model
from backend.errors import ParlourError, TooLong
from backend.workers.jobs import Job

# Attention is computed over the whole batch, so on a CPU only short texts gain from sharing one.
CPU_BATCH_TOKENS = 256


class Embedder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._batch = ll.llama_batch_init(model.context_length, 0, 1)
        self._batch_tokens = model.context_length if model.gpu else CPU_BATCH_TOKENS

    def embed(self, texts: Sequence[str], job: Job, *, cut: bool) -> Vectors:
        sequences = [self._tokenize(text, cut) for text in texts]
        rows = []
        for group in self._groups(sequences):
            job.check()
            rows += self._embed_group(group)
        return Vectors(rows, sum(map(len, sequences)))

    def _tokenize(self, text: str, cut: bool) -> list[int]:
        vocabulary, most = self._model.vocabulary, self._model.context_length
        tokens = vocabulary.tokenize(text[: 100 * most], add_special=True, markers=False)
        if len(tokens) <= most:
            return tokens or vocabulary.with_bos([])
        if not cut:
            raise TooLong(f"This model embeds at most {most:,} tokens at a time. Send less text.")
        return [*tokens[: most - 1], tokens[-1]]

    def _groups(self, sequences: list[list[int]]) -> Iterator[list[list[int]]]:
        most = min(self._batch_tokens, self._model.context_length)
        group: list[list[int]] = []
        for tokens in sequences:
            if group and (
                len(group) == EMBEDDED_AT_ONCE or sum(map(len, group)) + len(tokens) > most
            ):
                yield group
                group = []
            group.append(tokens)
        if group:
            yield group

    def _embed_group(self, group: list[list[int]]) -> list[list[float]]:
        model, batch = self._model, self._batch
        token = batch.token
        pos = batch.pos
        counts = batch.n_seq_id
        ids = batch.seq_id
        wanted = batch.logits
        slot = 0
        for sequence, tokens in enumerate(group):
            for position, each in enumerate(tokens):
                token[slot] = each
                pos[slot] = position
                counts[slot] = 1
                ids[slot][0] = sequence
                wanted[slot] = 1
                slot += 1
        batch.n_tokens = slot
        if memory := ll.llama_get_memory(model.context):
            ll.llama_memory_clear(memory, False)
        failed = model.decode(batch)
        pooled = [ll.llama_get_embeddings_seq(model.context, index) for index in range(len(group))]
        if failed or not all(pooled):
            raise ParlourError(f"{model.path.name} gave no embedding. Try another model.")
        width = ll.llama_model_n_embd_out(model.handle)
        vectors = np.array([row[:width] for row in pooled])
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).tolist()
