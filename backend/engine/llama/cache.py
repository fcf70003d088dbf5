"""What the model has read, and how to go back in it without changing the answer.

A dense model's cache can be cut anywhere. A recurrent state cannot be cut at all, and a sliding
window only while the cells before the cut survive. Those go back to a checkpoint instead.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import llama_cpp as ll
import numpy as np
from numpy.typing import NDArray

from backend.engine.fit import BATCH, CHECKPOINT_BYTES, MOST_CHECKPOINTS
from backend.engine.llama.model import Model
from backend.engine.prompting.builder import common_length
from backend.errors import ParlourError

if TYPE_CHECKING:
    from backend.engine.llama.vision import Vision

PARTIAL = ll.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
WHOLE = ll.LLAMA_STATE_SEQ_FLAGS_NONE
ABORTED = 2

Bytes = NDArray[np.uint8]


class Checkpoint(NamedTuple):
    length: int
    state: Bytes
    before_reply: bool = False


class Cache:
    def __init__(self, model: Model, vision: "Vision | None" = None) -> None:
        self._vision = vision
        self.pictures: list[tuple[int, int]] = []  # where each ends; its tokens less its positions
        self.tokens: list[int] = []
        self.checkpoints: list[Checkpoint] = []
        self.has_logits = False  # whether the context's last row of logits follows `tokens`
        self.recurrent = bool(
            ll.llama_model_is_recurrent(model.handle) or ll.llama_model_is_hybrid(model.handle)
        )
        self._window = ll.llama_model_n_swa(model.handle)
        self.needs_checkpoints = self.recurrent or self._window > 0
        self.budget = min(CHECKPOINT_BYTES, model.spare_bytes // 2)
        self._context = model.context
        self._model = model
        memory = ll.llama_get_memory(model.context)
        assert memory
        self._memory = memory
        self._batch = ll.llama_batch_init(BATCH, 0, 1)
        for slot in range(BATCH):
            self._batch.n_seq_id[slot], self._batch.seq_id[slot][0] = 1, 0
        self._slots = [
            np.ctypeslib.as_array(field, (BATCH,))
            for field in (self._batch.token, self._batch.pos, self._batch.logits)
        ]
        self._interrupt: Callable[[], bool] = bool
        self._ask_to_abort = ll.ggml_abort_callback(lambda _: self._interrupt())

    def append(
        self, tokens: Sequence[int], outputs: int, interrupt: Callable[[], bool] | None = None
    ) -> bool:
        """Reads one batch, with logits for its last `outputs` tokens. False if interrupted."""
        start, count = self._position(len(self.tokens)), len(tokens)
        ids, positions, wanted = self._slots
        ids[:count] = tokens
        positions[:count] = range(start, start + count)
        wanted[: count - outputs], wanted[count - outputs : count] = 0, 1
        self._batch.n_tokens = count
        if not self._decode(lambda: self._model.decode(self._batch), interrupt):
            return False
        self.tokens += tokens
        self.has_logits = outputs > 0
        return True

    def append_tile(
        self, token: int, pictures: Sequence[bytes], interrupt: Callable[[int], bool] | None
    ) -> bool:
        """Reads one tile of a picture. False if interrupted; `interrupt` is told where it ends."""
        vision = self._vision
        assert vision
        tile = vision.tile(token, pictures)
        position, end = self._position(len(self.tokens)), len(self.tokens) + tile.tokens
        should_stop = partial(interrupt, end) if interrupt else None
        embeddings = vision.encode(token, tile, should_stop)
        if embeddings is None:
            return False
        if not self._decode(lambda: vision.decode(tile, embeddings, position), should_stop):
            return False
        self.tokens += [token] * tile.tokens
        self.pictures.append((end, tile.tokens - tile.positions))
        return True

    def _decode(self, compute: Callable[[], int], interrupt: Callable[[], bool] | None) -> bool:
        """Runs the model, and undoes its work if it is interrupted."""
        self.has_logits = False
        # ggml asks after every operation, which is too dear for single tokens.
        if interrupt:
            self._interrupt = interrupt
            ll.llama_set_abort_callback(self._context, self._ask_to_abort, ctypes.c_void_p())
        status = compute()
        if interrupt:
            ll.llama_set_abort_callback(self._context, ll.ggml_abort_callback(), ctypes.c_void_p())
        if status == 0:
            return True
        if status != ABORTED:
            self.clear()
            raise ParlourError("The model failed while computing, probably for lack of memory.")
        if self.needs_checkpoints:  # the state is half updated
            self._restore(len(self.tokens))
        else:
            ll.llama_memory_seq_rm(self._memory, 0, self._position(len(self.tokens)), -1)
        return False

    def _position(self, length: int) -> int:
        return length - sum(saved for end, saved in self.pictures if end <= length)

    def wait(self) -> None:
        """Waits for a GPU, which is still computing when `append` returns."""
        ll.llama_synchronize(self._context)

    def keep_prefix_of(self, tokens: Sequence[int]) -> None:
        """Leaves a prefix of `tokens` in the cache: all of them only if their logits are there."""
        shared = common_length(self.tokens, tokens)
        if not (self.has_logits and shared == len(tokens) == len(self.tokens)):
            self.cut(min(shared, len(tokens) - 1))

    def cut(self, length: int) -> None:
        """Goes back to `length` tokens, or to the last checkpoint before that."""
        if length < len(self.tokens) and not (self._can_cut(length) and self._truncate(length)):
            self._restore(length)

    def usable_for(self, tokens: Sequence[int]) -> int:
        shared = common_length(self.tokens, tokens)
        if shared == len(self.tokens) or self._can_cut(shared):
            return shared
        return max((each.length for each in self.checkpoints if each.length <= shared), default=0)

    def _can_cut(self, length: int) -> bool:
        if self.recurrent or not self._window:
            return not self.recurrent
        # llama.cpp reports success for a cut behind the sliding window, then computes nonsense.
        return ll.llama_memory_seq_pos_min(self._memory, 0) <= max(
            0, self._position(length) - self._window
        )

    def clear(self) -> None:
        ll.llama_memory_clear(self._memory, False)
        self.tokens, self.checkpoints, self.pictures, self.has_logits = [], [], [], False

    def checkpoint(self) -> None:
        newest = self.checkpoints[-1].length if self.checkpoints else 0
        if self.needs_checkpoints and len(self.tokens) > newest:
            self.checkpoints.append(Checkpoint(len(self.tokens), self.export(PARTIAL)))
            self._thin_out()

    def mark_reply(self) -> None:
        """Marks the newest checkpoint as the one that Regenerate and the next turn will need."""
        if self.checkpoints:
            self.checkpoints[-1] = self.checkpoints[-1]._replace(before_reply=True)

    def essential_checkpoints(self) -> list[Checkpoint]:
        marked = [each for each in self.checkpoints if each.before_reply][-1:]
        return marked + [each for each in self.checkpoints[-1:] if not each.before_reply]

    def export(self, flags: int = WHOLE) -> Bytes:
        size = ll.llama_state_seq_get_size_ext(self._context, 0, flags)
        state = np.empty(size, np.uint8)
        ll.llama_state_seq_get_data_ext(
            self._context, np.ctypeslib.as_ctypes(state), size, 0, flags
        )
        return state

    def adopt(
        self,
        tokens: list[int],
        state: Bytes,
        checkpoints: list[Checkpoint],
        pictures: list[tuple[int, int]],
    ) -> None:
        self.clear()
        if self._import(state, WHOLE):
            self.tokens, self.checkpoints, self.pictures = tokens, checkpoints, pictures
        else:
            self.clear()

    def _import(self, state: Bytes, flags: int) -> bool:
        source = state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        return ll.llama_state_seq_set_data_ext(self._context, source, len(state), 0, flags) > 0

    def _truncate(self, length: int) -> bool:
        self.has_logits = False
        del self.tokens[length:]
        self.checkpoints = [point for point in self.checkpoints if point.length <= length]
        self.pictures = [picture for picture in self.pictures if picture[0] <= length]
        return ll.llama_memory_seq_rm(self._memory, 0, self._position(length), -1)

    def _restore(self, most: int) -> None:
        point = next((each for each in reversed(self.checkpoints) if each.length <= most), None)
        if not (point and self._import(point.state, PARTIAL) and self._truncate(point.length)):
            self.clear()

    def _thin_out(self) -> None:
        """Drops checkpoints that exceed the budget, mostly far back, where edits are rarer."""
        points = self.checkpoints
        while len(points) > 2 and (
            len(points) > MOST_CHECKPOINTS or sum(len(each.state) for each in points) > self.budget
        ):
            last_reply = next((each for each in reversed(points) if each.before_reply), None)
            edges = [0, *(each.length for each in points)]
            losses = {
                index: (edges[index + 2] - edges[index]) / (edges[-1] - point.length + 16)
                for index, point in enumerate(points[:-1])
                if point is not last_reply
            }
            del points[min(losses, key=losses.__getitem__)]
