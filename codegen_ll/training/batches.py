"""Packs examples into batches of one fixed size, without padding between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from codegen_ll.models.inputs import (
    OPEN_LABELS,
    STACK_DEPTH,
    Source,
    pack_source,
    padded,
    state_features,
)
from codegen_ll.models.pointing import History
from codegen_ll.models.vocabulary import START, Vocabulary
from codegen_ll.shards import Array, Shard, offsets_of

GROUP = 64
"""Steps that share one set of source tokens to point at."""
REACH = 384
"""The size of that set. It keeps the cost of a step from growing with the function."""


class Batch(NamedTuple):
    source: Source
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


@dataclass
class Target:
    pieces: Array
    positions: Array
    states: Array


class SpelledLexicon:
    """A shard's words, in a vocabulary's pieces."""

    def __init__(self, shard: Shard, split: Callable[[bytes], list[int]]) -> None:
        spellings = [split(word) for word in shard.lexicon]
        self.lengths = np.array([len(spelling) for spelling in spellings], np.int32)
        self._starts, self._pieces = offsets_of(self.lengths), np.concatenate(spellings)

    def counts(self, words: Array, offsets: Array) -> Array:
        return np.add.reduceat(self.lengths[words], offsets[:-1])

    def spell(self, words: Array) -> Array:
        lengths = self.lengths[words]
        ends = np.cumsum(lengths)
        pieces: Array = self._pieces[
            np.repeat(self._starts[words] - ends + lengths, lengths) + np.arange(ends[-1])
        ]
        return pieces


class _Spelled:
    def __init__(self, shard: Shard, vocabulary: Vocabulary) -> None:
        self.shard, self.lexicon = shard, SpelledLexicon(shard, vocabulary.split)

    def steps(self) -> Array:
        return self.lexicon.counts(self.shard.words, self.shard.word_offsets)

    def tokens(self, index: int) -> Array:
        return self.shard.tokens[slice(*self.shard.token_offsets[index : index + 2])]

    def target(self, index: int) -> Target:
        span = slice(*self.shard.word_offsets[index : index + 2])
        words = self.shard.words[span]
        pieces, lengths = self.lexicon.spell(words), self.lexicon.lengths[words]
        # Within a word, the state is the one from before it.
        states = np.vstack([np.zeros_like(self.shard.states[:1]), self.shard.states[span][:-1]])
        return Target(
            pieces, np.repeat(self.shard.positions[span], lengths), np.repeat(states, lengths, 0)
        )


def _reach(source: Source, positions: Tensor, cursors: Tensor) -> Tensor:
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
        self.vocabulary = vocabulary
        self._shards = [_Spelled(shard, vocabulary) for shard in shards]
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
        source = pack_source(sources, self.vocabulary, tokens)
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
        all_positions, all_cursors = padded(positions, steps, last), padded(cursors, steps, last)
        reach = _reach(source, all_positions, all_cursors)
        points = padded(self.vocabulary.ends_word[previous], steps).bool()
        history = History(
            padded(previous, steps),
            padded(state_features(states), steps),
            padded(
                np.column_stack([number, states[:, STACK_DEPTH], states[:, OPEN_LABELS]]), steps
            ),
            all_cursors,
            all_cursors.cummax(0).values,
        )
        return Batch(
            source,
            history,
            padded(functions, steps, -1),
            all_positions,
            padded(pieces, steps),
            points,
            reach,
            torch.from_numpy(first_visit),
        )
