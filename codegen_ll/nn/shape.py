"""The size of a Transformer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    width: int = 160
    encoder_layers: int = 6
    decoder_layers: int = 3
    window: int = 32
    """How far a pointing model's encoder sees each way. Its decoder sees twice as far back."""
    head_width: int = 32
    expansion: int = 3
    gelu: bool = False
    """In place of the squared ReLU."""
    dropout: float = 0.0


LIGHT = "light"


@dataclass(frozen=True)
class Design:
    """The choices for a model that reads graphs of instructions."""

    instruction_encoder: str = LIGHT
    """Or the name of a sentence-BERT model, which is not trained."""
    buckets: int = 32768
    """Rows of the light encoder, into which words are hashed."""
    graph: str = "gat"
    graph_layers: int = 2
    first_instruction: bool = False
    """Whether it stands for the whole, in place of a weighted sum of all."""
