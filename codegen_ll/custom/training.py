"""A data set's tokens and words as tensors, and the loss. Neither needs LLVM."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from codegen_ll.compact.targets import SpelledShard, Target
from codegen_ll.custom.interface import Network, Steps
from codegen_ll.custom.tokenizer import AnyPath, Tokenizer, open_compact, stacked
from codegen_ll.data.arrays import Array
from codegen_ll.search.beam import START
from codegen_ll.system.errors import InputError

_Item = tuple[Array, Target]


class Batch(NamedTuple):
    tokens: Tensor
    mask: Tensor
    steps: Steps
    pieces: Tensor
    """(B, S): the right piece at each step, or 0 for padding."""
    positions: Tensor
    """(B, S): the token at which it is written."""
    starts_word: Tensor
    """(B, S): only these steps choose a position."""

    def to(self, device: torch.device | str) -> "Batch":
        tokens, mask, steps, *targets = self
        moved = Steps(*(one.to(device) for one in steps))
        return Batch(tokens.to(device), mask.to(device), moved, *(t.to(device) for t in targets))


class Functions(torch.utils.data.Dataset[_Item]):
    """A split of what `preprocess` wrote. Give a DataLoader `collate` as its `collate_fn`."""

    def __init__(
        self, data: AnyPath, tokenizer: Tokenizer, split: str = "train", longest: int | None = None
    ) -> None:
        """`longest` is the most source tokens in a function that is kept."""
        dataset = open_compact(data)
        if dataset.manifest.level != tokenizer.level:
            raise InputError(f"{data} is of another level than the tokenizer")
        self._tokenizer = tokenizer.reading_from(dataset.manifest.schema, f"the data set {data}")
        shards = dataset.shards(split)
        self._shards = [SpelledShard(shard, self._tokenizer.vocabulary) for shard in shards]
        kept = [np.flatnonzero(np.diff(one.token_offsets) <= (longest or np.inf)) for one in shards]
        if not any(map(len, kept)):
            raise InputError(f"{data} has no function to read in its split {split}")
        self._shard_of = np.repeat(np.arange(len(kept)), [*map(len, kept)])
        self._index_in_shard = np.concatenate(kept)

    def __len__(self) -> int:
        return len(self._shard_of)

    def __getitem__(self, number: int) -> _Item:
        shard, index = self._shards[self._shard_of[number]], int(self._index_in_shard[number])
        return shard.tokens(index), shard.target(index)

    def collate(self, items: Sequence[_Item]) -> Batch:
        sources, targets = zip(*items, strict=True)
        steps = Steps(
            stacked([np.r_[START, one.pieces[:-1]] for one in targets]),
            stacked([np.r_[0, one.positions[:-1]] for one in targets]),
            stacked([self._tokenizer.states(one.states) for one in targets]),
        )
        pieces = stacked([one.pieces for one in targets])
        positions = stacked([one.positions for one in targets])
        after_word = torch.tensor(self._tokenizer.vocabulary.ends_word)[steps.pieces]
        tokens, mask = self._tokenizer.tokens(sources)
        return Batch(tokens, mask, steps, pieces, positions, after_word & (pieces != START))


def loss(network: Network, batch: Batch) -> Tensor:
    """The cross-entropy of the right positions and pieces, in nats a step."""
    memory = network.encode(batch.tokens, batch.mask)
    hidden, where, _ = network.decode(memory, batch.mask, batch.steps, None)
    where = where.masked_fill(~batch.mask[:, None], -torch.inf)
    pointed = memory.take_along_dim(batch.positions[..., None], dim=1)
    real, points = batch.pieces != START, batch.starts_word
    what = network.choose(hidden[real], pointed[real])
    total = cross_entropy(what, batch.pieces[real], reduction="sum")
    total = total + cross_entropy(where[points], batch.positions[points], reduction="sum")
    return total / real.sum()
