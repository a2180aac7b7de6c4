"""Search with the text model, which has no constraints."""

from collections.abc import Sequence

import torch
from torch import Tensor

from codegen_ll.models.layers import Attended
from codegen_ll.models.text import END, TextTransformer, in_rows
from codegen_ll.search.beam import Beam, Hypothesis, Rows, by_length
from codegen_ll.shards import Array

_TOKENS_PER_BATCH = 8192
_FIRST_CACHE = 64


class _TextBeam(Beam[None]):
    def __init__(
        self,
        network: TextTransformer,
        sources: Sequence[Array],
        language: int,
        size: int,
        limit: int,
    ) -> None:
        super().__init__([None] * len(sources), size)
        self.network, self.target, self.limit = network, 1 - language, limit
        self.device = network.word_head.weight.device
        read = network.read(in_rows(sources).to(self.device), language)
        cache = network.new_cache(len(self.alive), _FIRST_CACHE)
        self.by_row = [Rows(cache), *(Rows(part.clone()) for layer in read for part in layer)]

    def predict(self, step: int) -> None:
        cache, *parts = (rows.now for rows in self.by_row)
        if step == cache.shape[4]:
            cache = torch.cat([cache, torch.empty_like(cache)], 4)
            self.by_row[0] = Rows(cache)
        size = len(Attended._fields)
        sources = [Attended(*parts[start : start + size]) for start in range(0, len(parts), size)]
        pieces = torch.tensor([one.piece for one in self.alive], device=self.device)
        x = self.network.decode_step(pieces, self.target, sources, cache, step)
        self.scores = self.network.predict(x).cpu()
        if step == self.limit:
            self.scores[:, END] = self.scores.amax(1) + 1

    def choices(self, rows: Tensor, wide: bool) -> tuple[Tensor, Tensor, Tensor]:
        return rows, torch.zeros_like(rows), self.scores[rows]

    def after(self, parent: Hypothesis[None], position: int, piece: int) -> tuple[None, bool]:
        return None, piece == END

    def is_hopeless(self, hypothesis: Hypothesis[None], step: int) -> bool:
        return step >= self.limit


def search_text(
    network: TextTransformer, sources: Sequence[Array], language: int, beam: int, limit: int
) -> list[list[list[int]]]:
    """Translates from `language` to the other one. An output is ended after `limit` pieces."""
    found = by_length(
        [len(source) for source in sources],
        _TOKENS_PER_BATCH,
        lambda batch: _TextBeam(
            network, [sources[number] for number in batch], language, beam, limit
        ),
    )
    return [[[piece for _, piece in steps] for steps in results] for results in found]
