"""Packs examples into batches of one fixed size, without padding between them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from codegen_ll.models.inputs import OPEN_LABELS, STACK_DEPTH, Source, pack_source, padded, state_features
from codegen_ll.models.transformer import History
from codegen_ll.models.vocabulary import START, Vocabulary
from codegen_ll.shards import Array, Shard, offsets_of

GROUP = 64
"""Steps that share one stretch of the source to point into."""
REACH = 384
"""The length of that stretch."""
_LOOKAHEAD = 64


class Batch(NamedTuple):
    source: Source
    history: History
    functions: Tensor
    """Which function a step belongs to; -1 for padding."""
    positions: Tensor
    pieces: Tensor
    points: Tensor
    """Whether a step's position is to be learned: it begins a word, and lies within reach."""
    reach: Tensor
    """(group, REACH): the tokens that each group of steps may point at."""
    first_visit: Tensor
    """For each token, the first step that points at it."""

    def to(self, device: torch.device) -> "Batch":
        source = Source(*(tensor.to(device) for tensor in self.source))
        history = History(*(tensor.to(device) for tensor in self.history))
        return Batch(source, history, *(tensor.to(device) for tensor in self[2:]))


@dataclass
class _Target:
    pieces: Array
    positions: Array
    states: Array


class _Spelled:
    """A shard, with its words spelled in a vocabulary's pieces."""

    def __init__(self, shard: Shard, vocabulary: Vocabulary) -> None:
        self.shard = shard
        spellings = [vocabulary.split(word) for word in shard.lexicon]
        self.lengths = np.array([len(spelling) for spelling in spellings], np.int32)
        self.starts = offsets_of(self.lengths)
        self.pieces = np.concatenate(spellings)

    def steps(self) -> Array:
        return np.add.reduceat(self.lengths[self.shard.words], self.shard.word_offsets[:-1])

    def tokens(self, index: int) -> Array:
        return self.shard.tokens[slice(*self.shard.token_offsets[index : index + 2])]

    def target(self, index: int) -> _Target:
        span = slice(*self.shard.word_offsets[index : index + 2])
        words = self.shard.words[span]
        lengths = self.lengths[words]
        ends = np.cumsum(lengths)
        pieces = self.pieces[np.repeat(self.starts[words] - ends + lengths, lengths) + np.arange(ends[-1])]
        # Within a word, the state is the one from before it.
        states = np.vstack([np.zeros_like(self.shard.states[:1]), self.shard.states[span][:-1]])
        return _Target(pieces, np.repeat(self.shard.positions[span], lengths), np.repeat(states, lengths, 0))


def _reach(positions: Array, cursors: Array, tokens: int) -> Array:
    """Centres each group's stretch on what it needs, and failing that on most of it."""
    needed = np.hstack([positions.reshape(-1, GROUP), cursors.reshape(-1, GROUP)])
    low, high = needed.min(1), needed.max(1)
    centres = np.where(high - low < REACH, (low + high + 1) // 2, np.median(needed, 1).astype(np.int64))
    length = min(REACH, tokens)
    reach: Array = np.clip(centres - length // 2, 0, tokens - length)[:, None] + np.arange(length)
    return reach


class Examples:
    def __init__(self, shards: Sequence[Shard], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._shards = [_Spelled(shard, vocabulary) for shard in shards]
        self._starts = offsets_of([len(shard) for shard in shards])
        self.tokens = np.concatenate([np.diff(shard.token_offsets) for shard in shards])
        self.steps = np.concatenate([shard.steps() for shard in self._shards])

    def __len__(self) -> int:
        return len(self.tokens)

    def plan(self, order: Array, tokens: int, steps: int) -> list[Array]:
        """Fills batches from `order`, looking a little ahead for examples that still fit."""
        upcoming = deque(zip(order.tolist(), self.tokens[order].tolist(), self.steps[order].tolist(), strict=True))
        batches = []
        while upcoming:
            chosen, passed = [], []
            tokens_left, steps_left = tokens, steps
            while upcoming and len(passed) < _LOOKAHEAD:
                example = upcoming.popleft()
                if example[1] <= tokens_left and example[2] <= steps_left:
                    chosen.append(example[0])
                    tokens_left, steps_left = tokens_left - example[1], steps_left - example[2]
                else:
                    passed.append(example)
            upcoming.extendleft(reversed(passed))
            batches.append(np.array(chosen))
        return batches

    def batch(self, examples: Array, tokens: int, steps: int) -> Batch:
        shards = np.searchsorted(self._starts, examples, side="right") - 1
        located = [(self._shards[shard], example - self._starts[shard]) for shard, example in zip(shards, examples, strict=True)]
        source = pack_source([shard.tokens(index) for shard, index in located], self.vocabulary, tokens)
        targets = [shard.target(index) for shard, index in located]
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
        reach = torch.from_numpy(_reach(all_positions.numpy(), all_cursors.numpy(), tokens))
        low, high = reach[:, [0, -1]].repeat_interleave(GROUP, 0).unbind(1)
        points = padded(self.vocabulary.ends_word[previous], steps).bool()
        for needed in (all_positions, all_cursors):
            points &= (low <= needed) & (needed <= high)
        history = History(
            padded(previous, steps),
            padded(state_features(states), steps),
            padded(np.column_stack([number, states[:, STACK_DEPTH], states[:, OPEN_LABELS]]), steps),
            all_cursors,
            all_cursors.cummax(0).values,
        )
        return Batch(
            source, history, padded(functions, steps, -1), all_positions, padded(pieces, steps), points, reach,
            torch.from_numpy(first_visit),
        )
