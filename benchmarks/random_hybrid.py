"""Writes a model of Qwen3.5 2B's shape with random weights: `random_hybrid.py DONOR.gguf OUT.gguf`.

The donor lends its tokenizer and template, so prompts have realistic lengths.
"""

import sys

import gguf

from tests.support.random_models import Shape, write_model

SHAPE = Shape(
    24, 2048, 6144, 8, 2, 256, 16, 128, context=32768, stored_as=gguf.GGMLQuantizationType.Q4_0
)
VOCABULARY = 248_320

if __name__ == "__main__":
    fields = gguf.GGUFReader(sys.argv[1]).fields
    donor = {key.removeprefix("tokenizer."): field.contents() for key, field in fields.items()}

    def lend_vocabulary(writer):
        spare = range(len(donor["ggml.tokens"]), VOCABULARY)
        writer.add_tokenizer_model(donor["ggml.model"])
        writer.add_tokenizer_pre(donor["ggml.pre"])
        writer.add_token_list(donor["ggml.tokens"] + [f"Ġw{index}" for index in spare])
        writer.add_token_types(donor["ggml.token_type"] + [1] * len(spare))
        writer.add_token_merges(donor["ggml.merges"])
        writer.add_bos_token_id(donor["ggml.bos_token_id"])
        writer.add_eos_token_id(donor["ggml.eos_token_id"])
        return VOCABULARY

    write_model(sys.argv[2], "hybrid", SHAPE, donor["chat_template"], lend_vocabulary)
