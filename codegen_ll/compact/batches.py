"""Packs examples into batches of one fixed size, without padding between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from codegen_ll.compact.inputs import Features, Source, pack_source
from codegen_ll.compact.network import History
from codegen_ll.compact.targets import SpelledShard, Target
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array, offsets_of, padded
from codegen_ll.data.shards import Shard
from codegen_ll.search.beam import START

GROUP = 64
"""In training, this many consecutive steps share one set of source tokens to point at."""
REACH = 384
"""The size of that set. It keeps the cost of a step from growing with the function."""
_CELLS_AT_ONCE = 1 << 15  # keeps the arrays of `_nearest` in the CPU's cache


class Batch(NamedTuple):
    source: Source[Tensor]
    history: History
    functions: Tensor
    """Which function a step belongs to; -1 for padding."""
    positions: Tensor
    pieces: Tensor
    points: Tensor
    """Whether a step begins a word. Only then is its position predicted."""
    reach: Tensor
    """(group, REACH): the tokens that each group of steps may point at."""
    first_visit: Tensor
    """For each token, the first step that points at it."""


def _padded(array: Array, length: int, fill: int = 0) -> Tensor:
    return torch.from_numpy(padded(array, length, fill))


def _nearest(wanted: Array, weights: Array, inside: Array) -> Array:
    """The REACH cheapest columns of each row, in order. All three arguments are (group, column).

    A column costs its distance to the nearest `wanted` column, times its weight.
    """
    width = wanted.shape[1]
    columns = np.arange(width, dtype=np.int32)
    before = np.maximum.accumulate(np.where(wanted, columns, -width), 1)
    after = np.minimum.accumulate(np.where(wanted, columns, 2 * width)[:, ::-1], 1)[:, ::-1]
    costs = np.minimum(columns - before, after - columns) * weights
    # With the column in a key's low bits, ties fall the same way on every machine.
    bits = width.bit_length()
    keys = np.where(inside, costs << bits | columns, 1 << 62 | columns.astype(np.int64))
    keys.partition(REACH - 1, 1)
    return np.sort(keys[:, :REACH] & (1 << bits) - 1, 1)


def _reach(kinds: Array, needed: Array, firsts: Array, ends: Array) -> Array:
    """For each group of steps, the tokens that it `needed` and those most easily mistaken for them.

    These are the nearest tokens of the group's functions, which span `firsts` to `ends`. A token of
    a rare kind counts as nearer, so that a jump back to a distant `for` competes with the loops in
    between. Only that span is searched, so the work grows with the batch and not with its square.
    """
    size = min(REACH, len(kinds))
    # Where the span is no longer than the set, any run of tokens that covers it will do.
    reach = np.minimum(firsts, len(kinds) - size)[:, None] + np.arange(size)
    weights = np.bincount(kinds)[kinds]
    widths = np.minimum(-((firsts - ends) // REACH) * REACH, len(kinds))
    for width in np.unique(widths[widths > size]).tolist():
        groups = np.flatnonzero(widths == width)
        for some in np.array_split(groups, -(-len(groups) * width // _CELLS_AT_ONCE)):
            starts = np.minimum(firsts[some], len(kinds) - width)[:, None]
            wanted, columns = np.zeros((len(some), width), bool), np.arange(width)
            np.put_along_axis(wanted, needed[some] - starts, True, 1)
            inside = (columns >= firsts[some, None] - starts) & (
                columns < ends[some, None] - starts
            )
            spans = sliding_window_view(weights, width)[starts[:, 0]]
            reach[some] = starts + _nearest(wanted, spans, inside)
    return reach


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
        bounds = offsets_of(self.tokens[examples])
        first_token = bounds[functions]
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
        needed = torch.hstack([one.view(-1, GROUP) for one in (all_positions, all_cursors)]).numpy()
        owners = source.functions.numpy()
        firsts, ends = bounds[owners[needed.min(1)]], bounds[owners[needed.max(1)] + 1]
        reach = torch.from_numpy(_reach(source.features[:, 0].numpy(), needed, firsts, ends))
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
