"""Pictures, through llama.cpp's mtmd.

In a prompt, a picture is a run of one negative number that its content decides. So pictures are
compared, cached and saved like any other tokens.
"""

import ctypes
import io
from collections import OrderedDict
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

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


class Piece(NamedTuple):
    """A picture, or one tile of it."""

    chunk: Any
    tokens: int
    positions: int  # fewer than its tokens in models that number pictures in two dimensions


class Vision:
    def __init__(self, model: Model, projector: str) -> None:
        self.pieces: dict[int, Piece] = {}
        self.tokens = lru_cache(maxsize=128)(self._tokens_afresh)
        self._model = model
        self._projector = projector
        self._encoded: OrderedDict[int, NDArray[np.float32]] = OrderedDict()

    @cached_property
    def _context(self) -> Any:
        """Loaded when the first picture needs it."""
        mtmd.mtmd_helper_log_set(native.keep_errors, ctypes.c_void_p())
        params = mtmd.mtmd_context_params_default()
        params.use_gpu = self._model.gpu is not None
        params.n_threads = self._model.threads
        params.print_timings = params.warmup = False
        context = mtmd.mtmd_init_from_file(self._projector.encode(), self._model.handle, params)
        if not context:
            raise ParlourError(
                f"{self._projector} is missing, damaged or made for another model, so pictures "
                "cannot be read. Download the model again."
            )
        return context

    def read(self, token: int, position: int) -> bool:
        piece = self.pieces[token]
        embeddings = self._encode(token).ctypes.data_as(ctypes.POINTER(ctypes.c_float))
        reached = ctypes.pointer(ll.llama_pos())
        no_callback = mtmd.mtmd_helper_post_decode_callback()
        arguments = (piece.chunk, embeddings, position, 0, BATCH, reached, no_callback, None)
        return not mtmd.mtmd_helper_decode_image_chunk(
            self._context, self._model.context, *arguments
        )

    def _encode(self, token: int) -> NDArray[np.float32]:
        """Remembered, so that an edit before a picture does not run the encoder again."""
        if token not in self._encoded:
            piece = self.pieces[token]
            if mtmd.mtmd_encode_chunk(self._context, piece.chunk):
                raise ParlourError("The model could not read a picture. Try a smaller one.")
            size = piece.tokens * ll.llama_model_n_embd_inp(self._model.handle)
            output: Any = mtmd.mtmd_get_output_embd(self._context)
            while sum(each.nbytes for each in self._encoded.values()) > ENCODED_BYTES:
                self._encoded.popitem(last=False)
            self._encoded[token] = np.ctypeslib.as_array(output, (size,)).copy()
        return self._encoded[token]

    def _tokens_afresh(self, picture: bytes) -> list[int]:
        context = self._context
        try:
            image = Image.open(io.BytesIO(picture), formats=("PNG", "JPEG")).convert("RGB")
        except OSError:
            raise ParlourError("A picture in this chat is damaged. Delete its message.") from None
        pixels = np.ctypeslib.as_ctypes(np.array(image).ravel())
        bitmap = mtmd.mtmd_bitmap_init(image.width, image.height, pixels)
        marker = mtmd.mtmd_default_marker()
        text = mtmd.mtmd_input_text(marker, len(marker), False, True)
        chunks = mtmd.mtmd_input_chunks_init()
        try:
            bitmaps = (ctypes.c_void_p * 1)(bitmap)
            if mtmd.mtmd_tokenize(context, chunks, ctypes.pointer(text), bitmaps, 1):
                raise ParlourError("The model could not read a picture. Try a smaller one.")
            tokens: list[int] = []
            for index in range(mtmd.mtmd_input_chunks_size(chunks)):
                chunk = mtmd.mtmd_input_chunks_get(chunks, index)
                count = ctypes.c_size_t()
                if ids := mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.pointer(count)):
                    tokens += ids[: count.value]
                elif size := mtmd.mtmd_input_chunk_get_n_tokens(chunk):
                    token = -1 - (xxhash.xxh3_64_intdigest(picture, seed=index) >> 2)
                    if token not in self.pieces:
                        positions = mtmd.mtmd_input_chunk_get_n_pos(chunk)
                        self.pieces[token] = Piece(
                            mtmd.mtmd_input_chunk_copy(chunk), size, positions
                        )
                    tokens += [token] * size
            return tokens
        finally:
            mtmd.mtmd_input_chunks_free(chunks)
            mtmd.mtmd_bitmap_free(bitmap)
