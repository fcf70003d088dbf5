"""Sampling options, declared once: the flags and the settings form derive from this."""

from typing import Annotated

from msgspec import Meta, Struct, structs

Temperature = Annotated[
    float,
    Meta(ge=0, le=5, title="Temperature", description="Higher is more varied; 0 is repeatable."),
]
TopK = Annotated[
    int, Meta(ge=0, le=10**6, title="Top-k", description="Pick among this many tokens; 0 for all.")
]
TopP = Annotated[
    float,
    Meta(ge=0, le=1, title="Top-p", description="Pick among tokens that add up to this chance."),
]
MinP = Annotated[
    float,
    Meta(ge=0, le=1, title="Min-p", description="Drop tokens below this share of the likeliest."),
]
RepeatPenalty = Annotated[
    float, Meta(ge=0.01, le=5, title="Repeat penalty", description="Above 1 discourages repeats.")
]
RepeatWindow = Annotated[
    int,
    Meta(ge=-1, le=10**6, title="Repeat window", description="Tokens that penalties see; -1: all."),
]
FrequencyPenalty = Annotated[
    float,
    Meta(ge=-2, le=2, title="Frequency penalty", description="Charged for each use of a token."),
]
PresencePenalty = Annotated[
    float, Meta(ge=-2, le=2, title="Presence penalty", description="Charged once for a used token.")
]
Seed = Annotated[
    int, Meta(ge=0, le=2**32 - 2, title="Seed", description="The same seed gives the same reply.")
]
MaxTokens = Annotated[
    int,
    Meta(ge=1, le=10**7, title="Longest reply", description="End a reply after this many tokens."),
]
Stop = Annotated[
    tuple[str, ...], Meta(title="Stop strings", description="End the answer before any of these.")
]
IgnoreEos = Annotated[
    bool, Meta(title="Never end", description="Keep writing where the model would have finished.")
]


class Sampling(Struct, frozen=True, omit_defaults=True):
    """None leaves an option to the model's own recommendation."""

    temperature: Temperature | None = None
    top_k: TopK | None = None
    top_p: TopP | None = None
    min_p: MinP | None = None
    repeat_penalty: RepeatPenalty | None = None
    repeat_window: RepeatWindow | None = None
    frequency_penalty: FrequencyPenalty | None = None
    presence_penalty: PresencePenalty | None = None
    seed: Seed | None = None
    max_tokens: MaxTokens | None = None
    stop: Stop | None = None
    ignore_eos: IgnoreEos | None = None

    def over(self, fallback: "Sampling") -> "Sampling":
        chosen = {name: value for name, value in structs.asdict(self).items() if value is not None}
        return structs.replace(fallback, **chosen)
