"""The encoder-decoder. Its decoder reads the source by pointing or by cross-attention."""

from collections.abc import Iterator, Sequence
from typing import cast

from torch import Tensor, nn

from codegen_ll.nn.layers import (
    Attended,
    Layer,
    Past,
    Rotary,
    ShapedNetwork,
    embedding,
    linear,
    norm,
)
from codegen_ll.nn.shape import Shape


class Transformer(ShapedNetwork):
    def __init__(self, shape: Shape, pieces: int, frequencies: Tensor, *, points: bool) -> None:
        super().__init__()
        self.shape = shape
        self.piece_embedding = embedding(pieces, shape.width)
        self.rotary = Rotary(frequencies)
        self.encoder = nn.ModuleList(
            Layer(shape, linked=points) for _ in range(shape.encoder_layers)
        )
        self.decoder = nn.ModuleList(
            Layer(shape, cross=not points) for _ in range(shape.decoder_layers)
        )
        self.word_head = linear(shape.width, pieces, zero=True)

    def _decoder_layers(
        self, sources: Sequence[Attended]
    ) -> Iterator[tuple[Layer, Attended | None]]:
        for number, layer in enumerate(self.decoder):
            yield cast(Layer, layer), sources[number] if sources else None

    def run_encoder(
        self, x: Tensor, rotation: Tensor, mask: Tensor, links: Tensor | None = None
    ) -> Tensor:
        for layer in self.encoder:
            x = layer(x, rotation, mask, links)
        return norm(x)

    def run_decoder(
        self, x: Tensor, rotation: Tensor, mask: Tensor, sources: Sequence[Attended] = ()
    ) -> Tensor:
        """Decodes all the steps of known targets at once, as in training."""
        for layer, source in self._decoder_layers(sources):
            x = layer(x, rotation, mask, source=source)
        return x

    def step_decoder(
        self,
        x: Tensor,
        rotation: Tensor,
        bias: Tensor,
        caches: Sequence[Tensor],
        sources: Sequence[Attended] = (),
    ) -> list[Tensor]:
        """Decodes one step.

        `caches` has each layer's keys and values. Returns the output, followed by the new entry for
        each cache.
        """
        added = []
        for number, (layer, source) in enumerate(self._decoder_layers(sources)):
            past = Past(caches[2 * number], caches[2 * number + 1], bias)
            x, *own = layer.step(x, rotation, past, source)
            added += own
        return [x, *added]

    def predict(self, x: Tensor) -> Tensor:
        """Log-probabilities of the pieces."""
        logits: Tensor = self.word_head(norm(x))
        return logits.float().log_softmax(-1)
