"""Pictures, through llama.cpp's mtmd.

In a prompt, a picture is a run of one negative number that its content decides. So pictures are
compared, cached and saved like any other tokens.
"""

import ctypes
import io
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any

import llama_cpp as ll
import numpy as np
import xxhash
from llama_cpp import mtmd_cpp as mtmd
from numpy.typing import NDArray
from PIL import Image

from backend.engine.fit import BATCH
from backend.engine.llama import native
from backend.engine.llama.model import Model
from backend.errors import ParlourError

ENCODED_BYTES = 256_000_000
LARGE_PICTURE = (2048, 2048)
UNREADABLE = "The model could not read a picture. Try a smaller one."

Embeddings = NDArray[np.float32]


class Tile:
    """A picture or one part of it, scaled for the encoder. It holds megabytes of pixels."""

    def __init__(self, chunk: Any) -> None:
        self.chunk = mtmd.mtmd_input_chunk_copy(chunk)
        self.tokens: int = mtmd.mtmd_input_chunk_get_n_tokens(chunk)
        # Fewer than its tokens in models that number pictures in two dimensions.
        self.positions: int = mtmd.mtmd_input_chunk_get_n_pos(chunk)
        weakref.finalize(self, mtmd.mtmd_input_chunk_free, self.chunk)


def split_picture(context: Any, image: Image.Image) -> list[int | Tile]:
    """Cuts a picture into tiles, with the tokens that the model expects around them."""
    pixels = np.ctypeslib.as_ctypes(np.array(image).ravel())
    bitmap = mtmd.mtmd_bitmap_init(image.width, image.height, pixels)
    marker = mtmd.mtmd_default_marker()
    text = mtmd.mtmd_input_text(marker, len(marker), False, True)
    chunks = mtmd.mtmd_input_chunks_init()
    try:
        bitmaps = (ctypes.c_void_p * 1)(bitmap)
        if mtmd.mtmd_tokenize(context, chunks, ctypes.pointer(text), bitmaps, 1):
            raise ParlourError(UNREADABLE)
        parts: list[int | Tile] = []
        for index in range(mtmd.mtmd_input_chunks_size(chunks)):
            chunk = mtmd.mtmd_input_chunks_get(chunks, index)
            count = ctypes.c_size_t()
            if ids := mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.pointer(count)):
                parts += ids[: count.value]
            elif mtmd.mtmd_input_chunk_get_n_tokens(chunk):
                parts.append(Tile(chunk))
        return parts
    finally:
        mtmd.mtmd_input_chunks_free(chunks)
        mtmd.mtmd_bitmap_free(bitmap)


def needs_token_cap(context: Any) -> bool:
    """Says whether a picture could outgrow a batch although all its tokens must see each other."""
    if not mtmd.mtmd_decode_use_non_causal(context, None):
        return False
    # mtmd's C interface does not tell a projector's own limit, so a large picture finds it.
    parts = split_picture(context, Image.new("RGB", LARGE_PICTURE))
    return any(isinstance(part, Tile) and part.tokens > BATCH for part in parts)


class Vision:
    def __init__(self, model: Model, projector: str) -> None:
        self.tokens = lru_cache(maxsize=128)(lambda picture: self._split(picture)[0])
        self._split = lru_cache(maxsize=2)(self._split_afresh)
        self._model = model
        self._projector = projector
        self._encoded: OrderedDict[int, Embeddings] = OrderedDict()
        self._interrupt: Callable[[], bool] = bool
        self._abandoned = False
        self._watcher = ll.ggml_backend_sched_eval_callback(self._watch_encoder)

    def tile(self, token: int, pictures: Sequence[bytes]) -> Tile:
        """Finds the tile that a token stands for."""
        picture = next(each for each in pictures if token in self.tokens(each))
        return self._split(picture)[1][token]

    def encode(
        self, token: int, tile: Tile, interrupt: Callable[[], bool] | None
    ) -> Embeddings | None:
        """Runs the encoder, unless its result is remembered. None if interrupted."""
        if token not in self._encoded:
            self._interrupt, self._abandoned = interrupt or bool, False
            if mtmd.mtmd_encode_chunk(self._context, tile.chunk):
                raise ParlourError(UNREADABLE)
            if self._abandoned:  # mtmd reports success, and its output is nonsense
                return None
            size = tile.tokens * ll.llama_model_n_embd_inp(self._model.handle)
            output: Any = mtmd.mtmd_get_output_embd(self._context)
            while sum(each.nbytes for each in self._encoded.values()) > ENCODED_BYTES:
                self._encoded.popitem(last=False)
            self._encoded[token] = np.ctypeslib.as_array(output, (size,)).copy()
        return self._encoded[token]

    def decode(self, tile: Tile, embeddings: Embeddings, position: int) -> int:
        """Has the model read an encoded tile, and returns llama.cpp's status."""
        values = embeddings.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
        reached = ctypes.pointer(ll.llama_pos())
        no_callback = mtmd.mtmd_helper_post_decode_callback()
        arguments = (tile.chunk, values, position, 0, BATCH, reached, no_callback, None)
        return mtmd.mtmd_helper_decode_image_chunk(self._context, self._model.context, *arguments)

    @cached_property
    def _context(self) -> Any:
        """Loads the projector, when the first picture needs it."""
        context = self._load()
        if needs_token_cap(context):
            mtmd.mtmd_free(context)
            context = self._load(most_tokens=BATCH)
        return context

    def _load(self, most_tokens: int = -1) -> Any:
        mtmd.mtmd_helper_log_set(native.keep_errors, ctypes.c_void_p())
        params = mtmd.mtmd_context_params_default()
        params.use_gpu = self._model.gpu is not None
        params.n_threads = self._model.threads
        params.print_timings = params.warmup = False
        params.image_max_tokens = most_tokens
        if not params.use_gpu:  # a GPU is quick, and would have to wait at every step
            params.cb_eval = self._watcher
        context = mtmd.mtmd_init_from_file(self._projector.encode(), self._model.handle, params)
        if not context:
            raise ParlourError(
                f"{self._projector} is missing, damaged or made for another model, so pictures "
                "cannot be read. Download the model again."
            )
        return context

    def _watch_encoder(self, operation: int, planning: bool, _: object) -> bool:
        """Tells ggml to pause after each matrix product, and then whether to go on."""
        if planning:
            name: bytes = native.ggml("ggml_op_desc", ctypes.c_char_p, native.POINTER(operation))
            return name == b"MUL_MAT"
        if not self._abandoned:
            self._abandoned = True  # stays so if the next line raises, which ctypes would hide
            self._abandoned = self._interrupt()
        return not self._abandoned

    def _split_afresh(self, picture: bytes) -> tuple[list[int], dict[int, Tile]]:
        try:
            image = Image.open(io.BytesIO(picture), formats=("PNG", "JPEG")).convert("RGB")
        except OSError:
            raise ParlourError("A picture in this chat is damaged. Delete its message.") from None
        tokens: list[int] = []
        tiles: dict[int, Tile] = {}
        for part in split_picture(self._context, image):
            if isinstance(part, Tile):
                # With the size, since a saved cache may hold this picture under another cap.
                seed = part.tokens << 32 | len(tiles)
                token = -1 - (xxhash.xxh3_64_intdigest(picture, seed=seed) >> 2)
                tiles[token] = part
                tokens += [token] * part.tokens
            else:
                tokens.append(part)
        return tokens, tiles
