"""What the user may override for one model."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from backend.engine.sampling import Stop


class Tuning(Struct, frozen=True, omit_defaults=True):
    """One model's overrides. None is automatic."""

    device: (
        Annotated[
            str,
            Meta(title="Device", description="CPU, or a GPU's name.", extra={"choices": "devices"}),
        ]
        | None
    ) = None
    gpu_layers: (
        Annotated[
            int,
            Meta(title="GPU layers", description="How many layers the GPU holds.", ge=0, le=1024),
        ]
        | None
    ) = None
    context: (
        Annotated[
            int,
            Meta(
                title="Context length",
                description="Tokens that the model can keep in mind.",
                ge=256,
                le=2**24,
            ),
        ]
        | None
    ) = None
    threads: (
        Annotated[
            int,
            Meta(
                title="Threads",
                description="Automatic is one for each physical core.",
                ge=1,
                le=256,
            ),
        ]
        | None
    ) = None
    cache_type: (
        Annotated[
            Literal["f16", "q8_0", "q4_0"],
            Meta(title="Cache type", description="Smaller saves memory, and is less exact."),
        ]
        | None
    ) = None
    template: (
        Annotated[
            str,
            Meta(
                title="Chat template",
                description="Jinja, in place of the model's own.",
                extra={"choices": "lines"},
            ),
        ]
        | None
    ) = None
    stop: Stop | None = None
