"""What a model is and what it needs, kept so that its header is read only once."""

from typing import Literal

from msgspec import Struct, structs

Kind = Literal["chat", "embedding", "speech"]


class Facts(Struct, frozen=True, omit_defaults=True):
    """Sizes are in bytes."""

    kind: Kind
    architecture: str
    size: int
    quant: str = ""
    parameters: int = 0
    trained_context: int = 0
    has_template: bool = False
    thinking: Literal["", "switch", "effort"] = ""  # the control that its template offers
    layers: int = 0
    width: int = 0
    feed_forward: int = 0
    vocabulary: int = 0
    read_per_token: int = 0  # the weights that writing one token touches
    experts_size: int = 0
    cache_per_token: int = 0  # in layers that see the whole context
    window: int = 0
    window_cache_per_token: int = 0
    recurrent_state: int = 0
    projector_size: int = 0

    def resized(self, size: int, projector_size: int) -> "Facts":
        """Gives the facts of the same model at another quantisation."""
        scale = size / self.size
        return structs.replace(
            self,
            size=size,
            read_per_token=int(self.read_per_token * scale),
            experts_size=int(self.experts_size * scale),
            projector_size=projector_size,
        )
