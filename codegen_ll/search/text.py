"""Search with the text model, which has no constraints."""

from collections.abc import Sequence

import torch
from torch import Tensor

from codegen_ll.models.layers import Attended
from codegen_ll.models.text import END, TextTransformer, in_rows
from codegen_ll.search.beam import Beam, Hypothesis, by_length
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
        self.sources = network.read(in_rows(sources).to(self.device), language)
        self.cache = network.new_cache(len(sources), _FIRST_CACHE)

    def follow(self, parents: Tensor) -> None:
        parents = parents.to(self.device)
        self.cache = self.cache.index_select(0, parents)
        self.sources = [
            Attended(*(part.index_select(0, parents) for part in one)) for one in self.sources
        ]

    def predict(self, step: int) -> None:
        if step == self.cache.shape[4]:
            self.cache = torch.cat([self.cache, torch.empty_like(self.cache)], 4)
        pieces = torch.tensor([one.piece for one in self.alive], device=self.device)
        x = self.network.decode_step(pieces, self.target, self.sources, self.cache, step)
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
