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
