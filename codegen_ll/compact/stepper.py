"""The interface between the search and any model that points at tokens and writes words."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array
from codegen_ll.search.caches import Rows

Candidates = tuple[Array, Array, Array]
"""At least one row, candidate positions for each, and the log-probabilities of those positions."""


class Stepper(ABC):
    """Steps a model through a batch of functions, with a row for each hypothesis."""

    def __init__(self, vocabulary: Vocabulary, sources: Sequence[Array]) -> None:
        self.vocabulary = vocabulary
        self.lengths = np.array([*map(len, sources)])
        self._visits = Rows([np.zeros((len(sources), self.lengths.max()), np.int32)])
        self.most_visits = np.zeros(len(sources), np.int32)
        """The largest number in each row of `visits`."""
        self.wandering = np.zeros(len(sources), int)
        """For each function, rises when a step must score all its tokens, and else decays to 0."""

    @property
    def visits(self) -> Array:
        """(row, token): how many words each hypothesis has written at each token."""
        return self._visits.now[0]

    def follow(self, parents: Array, moved: Array) -> None:
        """Each row now continues row `parents[row]`. `moved` lists those where the two differ."""
        self._visits.follow(parents, moved)
        self.most_visits = self.most_visits[parents]

    def step(
        self, number: int, functions: Array, pieces: Array, cursor: Array, states: Array
    ) -> None:
        """Advances each row, given its last piece and position and the machine's new state."""
        self.functions, self.cursor = functions, cursor
        self.in_word = ~self.vocabulary.ends_word[pieces]
        if number:
            cells = np.arange(len(cursor)), cursor
            self.visits[cells] = counts = self.visits[cells] + ~self.in_word
            self.most_visits = np.maximum(self.most_visits, counts)

    def point(
        self, rows: Array, everywhere: bool = False, held: Array | None = None
    ) -> Iterator[Candidates]:
        """Where the next piece may be written. The pieces of one word share a position.

        `everywhere` scores all of a function's tokens, except in the rows that `held` marks.
        """
        in_word = self.in_word[rows]
        if len(staying := rows[in_word]):
            yield staying, self.cursor[staying, None], np.zeros((len(staying), 1))
        if len(staying) < len(rows):
            yield from self._point_for_new_words(rows[~in_word], everywhere, held)

    @abstractmethod
    def _point_for_new_words(
        self, rows: Array, everywhere: bool, held: Array | None
    ) -> Iterator[Candidates]: ...

    @abstractmethod
    def choose(self, rows: Array, positions: Array) -> Array:
        """Log-probabilities of the pieces, for each pair of a row and a position."""


class SteppedModel(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    def batches(self, sources: Sequence[Array]) -> Iterator[list[int]]:
        """The numbers of the sources that are to be searched together."""

    def start(self, sources: Sequence[Array]) -> Stepper: ...
