"""Packs examples into batches of one fixed size, without padding between them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from codegen_ll.compact.inputs import Features, Source, pack_source
from codegen_ll.compact.network import History
from codegen_ll.compact.targets import SpelledLexicon, Target
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array, offsets_of, padded
from codegen_ll.data.shards import Lexicon, Shard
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


def _nearest(wanted: Array, weights: Array, inside: Array) -> Array:
    """Returns the REACH lowest-cost columns of each row, in order.

    All three arguments are (group, column). A column's cost is its distance to the nearest `wanted`
    column, times its weight.
    """
    width = wanted.shape[1]
    columns = np.arange(width, dtype=np.int32)
    before = np.maximum.accumulate(np.where(wanted, columns, -width), 1)
    after = np.minimum.accumulate(np.where(wanted, columns, 2 * width)[:, ::-1], 1)[:, ::-1]
    costs = np.minimum(columns - before, after - columns) * weights
    # The column number in a key's low bits breaks ties the same way on every machine.
    bits = width.bit_length()
    keys = np.where(inside, costs << bits | columns, 1 << 62 | columns.astype(np.int64))
    keys.partition(REACH - 1, 1)
    return np.sort(keys[:, :REACH] & (1 << bits) - 1, 1)


def _reach(kinds: Array, needed: Array, firsts: Array, ends: Array) -> Array:
    """Chooses each group's candidate tokens: those `needed`, and hard negatives.

    The negatives are the nearest tokens of the group's functions, which span `firsts` to `ends`. A
    token of a rare kind counts as nearer, so that a jump back to a distant `for` competes with the
    loops in between. Only that span is searched, so the work is linear in the batch's size.
    """
    size = min(REACH, len(kinds))
    # If the span has at most REACH tokens, any run of tokens that covers it will do.
    reach = np.minimum(firsts, len(kinds) - size)[:, None] + np.arange(size)
    weights = np.bincount(kinds)[kinds]
    widths = np.minimum(-((firsts - ends) // REACH) * REACH, len(kinds))
    for width in set(widths[widths > size].tolist()):
        (groups,), columns = (widths == width).nonzero(), np.arange(width)
        at_once = max(1, _CELLS_AT_ONCE // width)
        for some in (groups[at : at + at_once] for at in range(0, len(groups), at_once)):
            starts = np.minimum(firsts[some], len(kinds) - width)[:, None]
            tokens, wanted = starts + columns, np.zeros((len(some), width), bool)
            wanted[np.arange(len(some))[:, None], needed[some] - starts] = True
            inside = (tokens >= firsts[some, None]) & (tokens < ends[some, None])
            reach[some] = starts + _nearest(wanted, weights.take(tokens), inside)
    return reach


class Examples:
    """The functions of several shards, numbered in one sequence."""

    def __init__(self, shards: Sequence[Shard], vocabulary: Vocabulary) -> None:
        self.vocabulary, self.features = vocabulary, Features(vocabulary)
        self._shards, self._merged_numbers = list[Shard](), list[Array]()
        # With one lexicon for all shards, a whole batch can be split into pieces at once.
        self._merged, self._split = Lexicon(), cache(vocabulary.split)
        self.steps: Array = np.zeros(0, int)
        self.add(shards)

    def add(self, shards: Sequence[Shard]) -> None:
        numbers = [self._merged.numbers(shard.lexicon) for shard in shards]
        self._shards += shards
        self._merged_numbers += numbers
        self._starts = offsets_of([len(shard) for shard in self._shards])
        self.tokens = np.concatenate([np.diff(shard.token_offsets) for shard in self._shards])
        self._lexicon = SpelledLexicon(replace(shards[0], **self._merged.arrays()), self._split)
        counts = (
            self._lexicon.counts(own[shard.words], shard.word_offsets)
            for shard, own in zip(shards, numbers, strict=True)
        )
        self.steps = np.concatenate([self.steps, *counts])

    def __len__(self) -> int:
        return len(self.tokens)

    def pairs(self, examples: Array) -> tuple[list[Array], Target]:
        """Each function's tokens, and their targets laid end to end."""
        owners = np.searchsorted(self._starts, examples, side="right") - 1
        sources, words, positions, states = (list[Array]() for _ in range(4))
        first_state = np.zeros_like(self._shards[0].states[:1])
        for owner, at in zip(
            owners.tolist(), (examples - self._starts[owners]).tolist(), strict=True
        ):
            shard = self._shards[owner]
            sources.append(shard.tokens[slice(*shard.token_offsets[at : at + 2].tolist())])
            start, end = shard.word_offsets[at : at + 2].tolist()
            words.append(self._merged_numbers[owner].take(shard.words[start:end]))
            positions.append(shard.positions[start:end])
            # A shard has the state after each word, and the model is shown the one before.
            states += first_state, shard.states[start : end - 1]
        numbers = np.concatenate(words)
        lengths = self._lexicon.lengths[numbers]
        by_step = (np.concatenate(one).repeat(lengths, 0) for one in (positions, states))
        return sources, Target(self._lexicon.spell(numbers), *by_step)

    def batch(self, examples: Array, tokens: int, steps: int) -> Batch:
        sources, target = self.pairs(examples)
        source = pack_source(sources, self.features, tokens)
        bounds, counts = offsets_of(self.tokens[examples]), self.steps[examples]
        functions, first_steps = np.arange(len(examples)).repeat(counts), counts.cumsum() - counts
        index = np.arange(len(functions))
        # Padding stays at the last real position, so it adds no token to any group's reach.
        positions = target.positions + bounds[functions]
        positions = padded(positions, steps, positions[-1])
        pieces, previous, cursors = (
            padded(target.pieces, steps),
            np.zeros(steps, int),
            positions.copy(),
        )
        previous[1 : len(index)], cursors[1:] = target.pieces[:-1], positions[:-1]
        previous[first_steps], cursors[first_steps] = START, bounds[:-1]
        first_visit = np.full(tokens, steps)
        np.minimum.at(first_visit, positions[: len(index)], index)

        needed = np.concatenate([one.reshape(-1, GROUP) for one in (positions, cursors)], 1)
        firsts = bounds[source.functions[needed.min(1)]]
        ends = bounds[source.functions[needed.max(1)] + 1]
        numbers = index - first_steps[functions]
        history = (
            previous,
            padded(self.features.of_states(target.states).astype(np.int32), steps),
            padded(self.features.step_coordinates(numbers, target.states), steps),
            cursors,
            np.maximum.accumulate(cursors),
        )
        functions = padded(functions, steps, -1)
        points = self.vocabulary.ends_word[previous] & (functions >= 0)
        reach = _reach(source.features[:, 0], needed, firsts, ends)
        # The features are most of a batch's bytes, which are copied thrice on the way to a GPU.
        source = source._replace(features=source.features.astype(np.int32))
        return Batch(
            Source(*map(torch.from_numpy, source)),
            History(*map(torch.from_numpy, history)),
            *map(torch.from_numpy, (functions, positions, pieces, points, reach, first_visit)),
        )
