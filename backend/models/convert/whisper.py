"""Whisper, into whisper.cpp's ggml format."""

import struct
from pathlib import Path
from typing import BinaryIO

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Stored

from backend.engine.contract import SAMPLE_RATE
from backend.models.convert.recipe import OnStage
from backend.models.convert.source import Array, Source, to_float32
from backend.models.formats.inspection import WHISPER_MAGIC

FFT_BINS = 201
# The file's type, where the thousands are ggml's quantisation version, and its matrices' type.
FILE_TYPES = {"Q8_0": (2007, Stored.Q8_0), "F16": (1, Stored.F16), "Q5_0": (2008, Stored.Q5_0)}
# Applied in order.
RENAMES = {
    "model.": "",
    ".layers.": ".blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}
SHAPE_KEYS = (
    "vocab_size",
    "max_source_positions",
    "d_model",
    "encoder_attention_heads",
    "encoder_layers",
    "max_target_positions",
    "d_model",
    "decoder_attention_heads",
    "decoder_layers",
    "num_mel_bins",
)


def mel_filters(bands: int) -> Array:
    """Makes triangles of equal area on Slaney's scale: linear up to 1 kHz, logarithmic above."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2 / 1000) / log_step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * log_step))
    bins = np.linspace(0, SAMPLE_RATE / 2, FFT_BINS)
    corners = zip(edges, edges[1:], edges[2:], strict=False)
    return np.array([np.interp(bins, c, (0, 2 / (c[2] - c[0]), 0)) for c in corners], np.float32)


def byte_of_letter() -> dict[str, int]:
    """Maps a byte-level vocabulary's letters to bytes. Unprintable ones are spelt from U+0100."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(b): b for b in printable} | {chr(256 + at): b for at, b in enumerate(others)}


class WhisperRecipe:
    quants = tuple(FILE_TYPES)
    suffix = ".bin"

    def __init__(self, source: Source) -> None:
        self._source = source
        self._shape = [source.config[key] for key in SHAPE_KEYS]
        if source.config["num_mel_bins"] not in (80, 128):
            source.refuse(f"{source.config['num_mel_bins']} mel bands")
        vocabulary = source.json("tokenizer.json")["model"]["vocab"]
        byte_of = byte_of_letter()
        self._tokens = [
            bytes(byte_of[letter] for letter in token)
            for token in sorted(vocabulary, key=vocabulary.get)
        ]

    def write(self, target: Path, quant: str, on_stage: OnStage) -> None:
        file_type, matrix_type = FILE_TYPES[quant]
        filters = mel_filters(self._shape[-1])
        tensors = [each for each in self._source.tensors() if each.name != "proj_out.weight"]
        with target.open("wb") as file:
            file.write(WHISPER_MAGIC + struct.pack("<13i", *self._shape, file_type, *filters.shape))
            file.write(filters.tobytes() + struct.pack("<i", len(self._tokens)))
            file.writelines(struct.pack("<i", len(token)) + token for token in self._tokens)
            for index, (name, values) in enumerate(tensors):
                on_stage("Converting", index / len(tensors))
                self._write_tensor(file, name, to_float32(values), matrix_type)

    @staticmethod
    def _write_tensor(file: BinaryIO, name: str, values: Array, matrix_type: Stored) -> None:
        for theirs, ours in RENAMES.items():
            name = name.replace(theirs, ours)
        if values.ndim == 1 or name.endswith("positional_embedding"):
            stored = Stored.F32
            values = values[:, None] if ".conv" in name else values
        else:
            stored = Stored.F16 if ".conv" in name else matrix_type
        sizes = (values.ndim, len(name), stored, *values.shape[::-1])
        file.write(struct.pack(f"<{len(sizes)}i", *sizes) + name.encode())
        file.write(gguf.quantize(values, stored).tobytes())
