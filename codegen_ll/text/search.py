"""Unconstrained beam search for a text model."""

from collections.abc import Sequence

import numpy as np
import torch

from codegen_ll.data.arrays import Array
from codegen_ll.nn.layers import Attended
from codegen_ll.runtime.eager import OnDevice
from codegen_ll.search.beam import (
    ALLOWED,
    FINISHED,
    ROWS_PER_BATCH,
    TOKENS_PER_ROW,
    Beam,
    Options,
    by_length,
    search,
)
from codegen_ll.search.caches import KeysAndValues, Rows
from codegen_ll.text.network import END, TextTransformer, in_rows

# A text model's row also holds its source's keys and values, so its batches have fewer rows.
_TIMES_FEWER_ROWS = 4


class TextBeam(Beam):
    """Decodes encoded sources into `language`. It forces END after `limit` pieces."""

    def __init__(
        self,
        network: TextTransformer,
        sources: Sequence[Attended],
        language: int,
        size: int,
        limit: int,
    ) -> None:
        rows = len(sources[0].keys)
        super().__init__(np.full(rows, limit), size)
        self.network, self.language, self.limit = network, language, limit
        self.device = OnDevice(network.word_head.weight.device)
        self.caches = KeysAndValues(self.device, network.shape, rows, limit + 1)
        self.sources = Rows([part.clone() for layer in sources for part in layer], self.device)

    def predict(self, step: int) -> None:
        bias, caches = self.caches.read()
        parts, size = self.sources.now, len(Attended._fields)
        sources = [Attended(*parts[at : at + size]) for at in range(0, len(parts), size)]
        pieces, seen = self.device.put(self.alive.piece, bias)
        x, *added = self.network.decode_step(pieces, self.language, step, seen, caches, sources)
        self.caches.add(added)
        self.scores = self.device.fetch(self.network.predict(x))
        if step == self.limit:
            self.scores[:, END] = self.scores.max(1) + 1

    def choices(self, rows: Array, wide: bool) -> tuple[Array, Array, Array, Array]:
        return rows, np.zeros_like(rows), np.zeros(len(rows)), self.scores[rows]

    def attempt(self, options: Options) -> Array:
        return np.where(options.piece == END, FINISHED, ALLOWED)

    def follow(self, children: Options, moved: Array) -> None:
        for rows in (self.caches.rows, self.sources):
            rows.follow(children.row, moved)


@torch.no_grad()
def search_text(
    network: TextTransformer, sources: Sequence[Array], language: int, beam: int, limit: int
) -> list[list[list[int]]]:
    """Translates from `language` to the other one."""
    device = network.word_head.weight.device

    def begin(batch: list[int]) -> Beam:
        rows = in_rows([sources[one] for one in batch]).to(device)
        return TextBeam(network, network.read(rows, language), 1 - language, beam, limit)

    most = ROWS_PER_BATCH[device.type] // _TIMES_FEWER_ROWS
    found = search(by_length([*map(len, sources)], most, most * TOKENS_PER_ROW), begin)
    return [[[piece for _, piece in one.steps] for one in results] for results in found]
