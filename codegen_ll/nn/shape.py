"""The size of a Transformer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    width: int = 160
    encoder_layers: int = 6
    decoder_layers: int = 3
    window: int = 32
    """The attention window each way. The compact model's decoder sees twice as far back."""
    head_width: int = 32
    expansion: int = 3
    gelu: bool = False
    """Whether the activation is GELU instead of squared ReLU."""
    dropout: float = 0.0


LIGHT = "light"


@dataclass(frozen=True)
class Design:
    """The hyperparameters that only EECS has."""

    instruction_encoder: str = LIGHT
    """`light` for a sum of hashed word embeddings, or the name of a frozen sentence-BERT model."""
    buckets: int = 32768
    """The number of hash buckets in the light encoder's embedding table."""
    graph: str = "gat"
    graph_layers: int = 2
    first_instruction: bool = False
    """Whether a graph's vector is its first instruction's, instead of a weighted sum of all."""
    guards: bool = False
    """Whether an instruction sees the test that leads to its block, and the test's outcome."""
    detectors: int = 0
    """If not 0, the soft maxima of this many features are added to a graph's weighted sum."""
