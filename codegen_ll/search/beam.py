"""Batched beam search, independent of the kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from codegen_ll.data.arrays import Array

START = 0
"""The id of the start-of-sequence piece, in every vocabulary."""
# A hypothesis this many nats behind its function's best is dropped. Most steps then keep just one.
MARGIN = 5.0
REFUSED, ALLOWED, FINISHED = range(3)
_SPARE_OPTIONS = 3
# The size of a batch: its functions on each device, and their mean length.
ROWS_PER_BATCH, TOKENS_PER_ROW = {"cpu": 128, "cuda": 2048}, 512
Steps = list[tuple[int, int]]
"""The position and the piece of each step."""


class Finished(NamedTuple):
    """A hypothesis that came to an end."""

    steps: Steps
    log_probability: float
    """In nats, including any penalties."""


class Searched(list[tuple[int, bytes]]):
    """A program that a search found, with the score of its `Finished` hypothesis."""

    log_probability: float


class Steered(Searched):
    """A program whose ending was forced: the search allowed only words that lead to an end."""


class Options(NamedTuple):
    """A table of candidate next steps."""

    function: Array
    row: Array
    position: Array
    piece: Array
    score: Array
    attempt: Array

    def at(self, index: Array | slice) -> "Options":
        return Options(*[column[index] for column in self])

    def best(self, count: int) -> "Options":
        """Keeps each function's best `count` options, if they are within `MARGIN` of its best."""
        if len({*self.function.tolist()}) == len(self.function):  # No function has a choice.
            return self
        order = self.ranking()
        functions, scores = self.function[order], self.score[order]
        first = functions.searchsorted(functions)
        kept = (np.arange(len(first)) - first < count) & (scores >= scores[first] - MARGIN)
        return self.at(order[kept])

    def ranking(self) -> Array:
        """The options' indices, by function and then best first."""
        return np.lexsort((-self.score, self.function))


def _in_their_parents_rows(parents: Array) -> Array:
    """Orders the children so that most stay in their parent's row, and need no cache copy."""
    order = np.full(len(parents), -1)
    (fitting,) = (parents < len(parents)).nonzero()
    order[parents[fitting]] = fitting
    placed = np.zeros(len(parents) + 1, bool)
    placed[order] = True
    order[order < 0] = (~placed[:-1]).nonzero()[0]
    return order


class Beam(ABC):
    def __init__(self, limits: Array, size: int, floor: float = -np.inf) -> None:
        """`limits` has each function's maximum number of steps, and `size` is the beam width.

        A hypothesis is dropped once its log-probability is no longer above `floor`.
        """
        self.limits, self.size = limits, size
        rows, zeros = np.arange(len(limits)), np.zeros(len(limits), int)
        self.alive = Options(rows, rows, zeros, zeros + START, zeros.astype(float), rows)
        self._trail: list[Options] = []
        self._done: list[list[tuple[float, int, int, Steps]]] = [[] for _ in limits]
        self._floor = np.full(len(limits), floor)
        self._lowest = floor
        self._outcomes: list[Array] = []

    @abstractmethod
    def predict(self, step: int) -> None:
        """Runs the decoder for one step of each living hypothesis."""

    @abstractmethod
    def choices(self, rows: Array, wide: bool) -> tuple[Array, Array, Array, Array]:
        """Returns candidate (row, position) pairs and their scores, as four arrays.

        These are the rows, the positions, log P(position), and log P(piece | position) for every
        piece. With `wide`, unlikely positions are included too.
        """

    @abstractmethod
    def attempt(self, options: Options) -> Array:
        """Returns REFUSED, ALLOWED or FINISHED for each option."""

    @abstractmethod
    def follow(self, children: Options, moved: Array) -> None:
        """Makes `children` the live hypotheses, in row order.

        `moved` lists the rows whose parent was in another row, so that its cache must be copied.
        """

    def _options(self, rows: Array, wide: bool) -> Options:
        rows, positions, pointed, chosen = self.choices(rows, wide)
        chosen[:, START] = -np.inf
        floor = -np.inf if wide else chosen.max(1, keepdims=True) - MARGIN
        pairs, pieces = np.divmod((chosen > floor).ravel().nonzero()[0], chosen.shape[1])
        rows = rows[pairs]
        scores = self.alive.score[rows] + pointed[pairs] + chosen[pairs, pieces]
        return Options(self.alive.function[rows], rows, positions[pairs], pieces, scores, pairs)

    def _allowed(self, options: Options) -> Options:
        first = sum(map(len, self._outcomes))
        self._outcomes.append(outcomes := self.attempt(options))
        options = Options(*options[:-1], np.arange(first, first + len(outcomes)))
        return options.at(outcomes != REFUSED) if REFUSED in outcomes.tolist() else options

    def _way_out(self, function: int) -> Options:
        """Finds the best allowed steps for a function whose likely steps were all refused."""
        options = self._options(np.flatnonzero(self.alive.function == function), wide=True)
        options, start, end = options.at(options.ranking()), 0, 32
        while not len((found := self._allowed(options.at(slice(start, end)))).row) and end < len(
            options.row
        ):
            start, end = end, 4 * end
        return found

    def _children(self) -> Options:
        self._outcomes = []
        likely = self._options(np.arange(len(self.alive.row)), wide=False).best(
            self.size + _SPARE_OPTIONS
        )
        children = self._allowed(likely)
        if len(children.row) < len(likely.row):
            stuck = sorted({*likely.function.tolist()} - {*children.function.tolist()})
            if found := [self._way_out(function) for function in stuck if not self._done[function]]:
                children = Options(*map(np.concatenate, zip(children, *found, strict=True)))
        return children.best(self.size)

    def _finish(self, last: Options, step: int) -> None:
        for function, row, position, piece, score, _ in zip(
            *(one.tolist() for one in last), strict=True
        ):
            done = self._done[function]
            done.append((score, step, row, [(position, piece)]))
            done.sort(reverse=True)
            del done[self.size :]
            to_beat = done[-1][0] if len(done) == self.size else done[0][0] - MARGIN
            self._floor[function] = max(to_beat, self._lowest)

    def _advance(self, step: int) -> None:
        self.predict(step)
        children = self._children()
        ended = np.concatenate(self._outcomes)[children.attempt] == FINISHED
        if np.count_nonzero(ended):
            self._finish(children.at(ended & (children.score > self._lowest)), step)
        owners = children.function
        (going,) = (
            ~ended & (children.score > self._floor[owners]) & (step < self.limits[owners])
        ).nonzero()
        if children.row.tolist() == [*range(len(going))]:  # Each row simply goes on.
            self.alive, moved = children, going[:0]
        else:
            self.alive = children.at(going[_in_their_parents_rows(children.row[going])])
            (moved,) = (self.alive.row != np.arange(len(going))).nonzero()
        self._trail.append(self.alive)
        self.follow(self.alive, moved)

    def run(self) -> list[list[Finished]]:
        """The finished hypotheses of each function, best first."""
        while len(self.alive.row):
            self._advance(len(self._trail))
        trail = [
            (one.row.tolist(), one.position.tolist(), one.piece.tolist()) for one in self._trail
        ]

        def traced_back(score: float, step: int, row: int, steps: Steps) -> Finished:
            for parents, positions, pieces in reversed(trail[:step]):
                steps.append((positions[row], pieces[row]))
                row = parents[row]
            return Finished(steps[::-1], score)

        return [[traced_back(*one) for one in done] for done in self._done]


def by_length(lengths: Sequence[int], most_rows: int, most_tokens: int) -> Iterator[list[int]]:
    """Yields batches of indices of functions of similar length, longest first."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        count = min(most_rows, max(1, most_tokens // lengths[waiting[-1]]))
        yield waiting[-count:]
        del waiting[-count:]


def by_total_length(lengths: Sequence[int], most_rows: int) -> Iterator[list[int]]:
    """As `by_length`, for a model that does not pad functions to one length.

    A step costs much the same for one row as for ten, so long functions should share their steps.
    """
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        totals = np.cumsum([lengths[one] for one in reversed(waiting[-most_rows:])])
        count = max(1, int(totals.searchsorted(most_rows * TOKENS_PER_ROW, side="right")))
        yield waiting[-count:]
        del waiting[-count:]


def search(batches: Iterator[list[int]], make: Callable[[list[int]], Beam]) -> list[list[Finished]]:
    found = {
        number: results
        for batch in batches
        for number, results in zip(batch, make(batch).run(), strict=True)
    }
    return [found[number] for number in range(len(found))]
