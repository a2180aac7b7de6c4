"""Packs examples into batches of one fixed size, without padding between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from codegen_ll.compact.inputs import Features, Source, pack_source
from codegen_ll.compact.network import History
from codegen_ll.compact.targets import SpelledShard, Target
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array, offsets_of, padded
from codegen_ll.data.shards import Shard
from codegen_ll.search.beam import START

GROUP = 64
"""Steps that share one set of source tokens to point at."""
REACH = 384
"""The size of that set. It keeps the cost of a step from growing with the function."""


class Batch(NamedTuple):
    source: Source[Tensor]
    history: History
    functions: Tensor
    """Which function a step belongs to; -1 for padding."""
    positions: Tensor
    pieces: Tensor
    points: Tensor
    """Whether a step's position is to be learned: it begins a word."""
    reach: Tensor
    """(group, REACH): the tokens that each group of steps may point at."""
    first_visit: Tensor
    """For each token, the first step that points at it."""

    def to(self, device: torch.device) -> "Batch":
        source = Source(*(tensor.to(device) for tensor in self.source))
        history = History(*(tensor.to(device) for tensor in self.history))
        return Batch(source, history, *(tensor.to(device) for tensor in self[2:]))


def _padded(array: Array, length: int, fill: int = 0) -> Tensor:
    return torch.from_numpy(padded(array, length, fill))


def _reach(source: Source[Tensor], positions: Tensor, cursors: Tensor) -> Tensor:
    """For each group of steps, its own tokens and those that it could mistake for them.

    These are the nearest tokens of the same functions. A token of a rare kind counts as nearer, so
    that a jump back to a far `for` is told from the other loops on the way.
    """
    functions, kinds = source.functions.numpy(), source.features[:, 0].numpy()
    needed = torch.hstack([positions.view(-1, GROUP), cursors.view(-1, GROUP)]).numpy()
    index = np.arange(len(kinds), dtype=np.int32)
    wanted = np.zeros((len(needed), len(index)), bool)
    np.put_along_axis(wanted, needed, True, 1)
    before = np.maximum.accumulate(np.where(wanted, index, -len(index)), 1)
    after = np.minimum.accumulate(np.where(wanted, index, 2 * len(index))[:, ::-1], 1)[:, ::-1]
    cost = np.minimum(index - before, after - index) * np.bincount(kinds)[kinds].astype(np.float32)
    foreign = (functions < functions[needed.min(1), None]) | (
        functions > functions[needed.max(1), None]
    )
    cost[foreign] = np.inf
    size = min(REACH, len(index))
    return torch.from_numpy(np.sort(np.argpartition(cost, size - 1, 1)[:, :size], 1))


class Examples:
    def __init__(self, shards: Sequence[Shard], vocabulary: Vocabulary) -> None:
        self.vocabulary, self.features = vocabulary, Features(vocabulary)
        self._shards = [SpelledShard(shard, vocabulary) for shard in shards]
        self._starts = offsets_of([len(shard) for shard in shards])
        self.tokens = np.concatenate([np.diff(shard.token_offsets) for shard in shards])
        self.steps = np.concatenate([shard.steps() for shard in self._shards])

    def __len__(self) -> int:
        return len(self.tokens)

    def pairs(self, examples: Array) -> tuple[list[Array], list[Target]]:
        shards = np.searchsorted(self._starts, examples, side="right") - 1
        located = [
            (self._shards[shard], example - self._starts[shard])
            for shard, example in zip(shards, examples, strict=True)
        ]
        return [shard.tokens(index) for shard, index in located], [
            shard.target(index) for shard, index in located
        ]

    def batch(self, examples: Array, tokens: int, steps: int) -> Batch:
        sources, targets = self.pairs(examples)
        source = Source(*map(torch.from_numpy, pack_source(sources, self.features, tokens)))
        functions = np.repeat(np.arange(len(examples)), self.steps[examples])
        first_token = offsets_of(self.tokens[examples])[functions]
        number = np.arange(len(functions)) - offsets_of(self.steps[examples])[functions]
        pieces = np.concatenate([target.pieces for target in targets])
        positions = np.concatenate([target.positions for target in targets]) + first_token
        states = np.concatenate([target.states for target in targets])
        previous = np.where(number == 0, START, np.roll(pieces, 1))
        cursors = np.where(number == 0, first_token, np.roll(positions, 1))
        first_visit = np.full(tokens, steps)
        np.minimum.at(first_visit, positions, np.arange(len(positions)))

        last = int(positions[-1])
        all_positions, all_cursors = _padded(positions, steps, last), _padded(cursors, steps, last)
        reach = _reach(source, all_positions, all_cursors)
        points = _padded(self.vocabulary.ends_word[previous], steps).bool()
        history = History(
            _padded(previous, steps),
            _padded(self.features.of_states(states), steps),
            _padded(self.features.step_coordinates(number, states), steps),
            all_cursors,
            all_cursors.cummax(0).values,
        )
        return Batch(
            source,
            history,
            _padded(functions, steps, -1),
            all_positions,
            _padded(pieces, steps),
            points,
            reach,
            torch.from_numpy(first_visit),
        )
