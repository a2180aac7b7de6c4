"""Splits a shard's words into the pieces that a model is trained to predict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.data.shards import Shard


@dataclass
class Target:
    pieces: Array
    positions: Array
    states: Array


class SpelledLexicon:
    """Maps each word of a shard's lexicon to a vocabulary's pieces."""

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


class SpelledShard:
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
        # Every piece of a word sees the machine's state from before that word.
        states = np.vstack([np.zeros_like(self.shard.states[:1]), self.shard.states[span][:-1]])
        return Target(
            pieces, np.repeat(self.shard.positions[span], lengths), np.repeat(states, lengths, 0)
        )
