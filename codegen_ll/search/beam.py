"""Keeps the best hypotheses of each function, whatever kind of model extends them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from codegen_ll.models.vocabulary import START

State = TypeVar("State")
# A hypothesis this many nats behind its function's best is dropped. Most steps then keep just one.
MARGIN = 5.0
_Option = tuple[float, int, int, int]  # score, row, position, piece


@dataclass(slots=True)
class Hypothesis(Generic[State]):
    function: int
    state: State
    row: int
    """Its parent's row in the caches."""
    score: float = 0.0
    position: int = 0
    piece: int = START
    parent: "Hypothesis[State] | None" = None

    def steps(self) -> list[tuple[int, int]]:
        written, step = [], self
        while step.parent:
            written.append((step.position, step.piece))
            step = step.parent
        return written[::-1]


class Rows:
    """A tensor with a row for each hypothesis. Most steps copy few rows, or none."""

    def __init__(self, tensor: Tensor) -> None:
        self.now = self._room = tensor

    def follow(self, parents: Tensor) -> None:
        moved = (parents != torch.arange(len(parents))).nonzero()[:, 0]
        copies = self.now[parents[moved]]
        if len(parents) > len(self._room):
            self._room = self._room.new_empty(len(parents) * 3 // 2, *self.now.shape[1:])
            self._room[: len(self.now)] = self.now
        self.now = self._room[: len(parents)]
        self.now[moved] = copies


def _in_their_parents_rows(children: list[Hypothesis[State]]) -> list[Hypothesis[State]]:
    kept: dict[int, Hypothesis[State]] = {}
    others = [
        one
        for one in children
        if one.row >= len(children) or kept.setdefault(one.row, one) is not one
    ]
    return [kept.get(row) or others.pop() for row in range(len(children))]


class Beam(ABC, Generic[State]):
    def __init__(self, states: Sequence[State], size: int) -> None:
        self.size = size
        self.alive = [Hypothesis(number, state, number) for number, state in enumerate(states)]
        self.done: list[list[Hypothesis[State]]] = [[] for _ in states]
        self.functions = torch.arange(len(states))
        """The function of each row."""
        self.by_row: list[Rows] = []
        """Caches, whose rows go on from their parents'."""

    @abstractmethod
    def predict(self, step: int) -> None:
        """Runs the decoder for one step of each living hypothesis."""

    @abstractmethod
    def choices(self, rows: Tensor, wide: bool) -> tuple[Tensor, Tensor, Tensor]:
        """Pairs of a row and a position, and for each pair the log-probability of every piece."""

    @abstractmethod
    def after(
        self, parent: Hypothesis[State], position: int, piece: int
    ) -> tuple[State, bool] | None:
        """The next state and whether it is the last; None if the step is not allowed."""

    @abstractmethod
    def is_hopeless(self, hypothesis: Hypothesis[State], step: int) -> bool: ...

    def _options(self, rows: Tensor, wide: bool) -> Iterator[list[_Option]]:
        """The likely next steps of `rows`, best first, in a list for each function."""
        rows, positions, scores = self.choices(rows, wide)
        scores[:, START] = -torch.inf
        best, pieces = scores.topk(
            scores.shape[1] - 1 if wide else min(self.size + 1, scores.shape[1] - 1)
        )
        totals = best.numpy() + np.array([self.alive[row].score for row in rows.tolist()])[:, None]
        pairs, ranks = np.nonzero(totals >= (-np.inf if wide else totals[:, :1] - MARGIN))
        by_pair = (column.numpy()[pairs] for column in (self.functions[rows], rows, positions))
        functions, *rest = by_pair
        columns = [functions, totals[pairs, ranks], *rest, pieces.numpy()[pairs, ranks]]
        order = np.lexsort((-columns[1], functions))
        listed = zip(*(column[order].tolist() for column in columns), strict=True)
        for _, options in groupby(listed, key=lambda option: option[0]):
            yield [option[1:] for option in options]

    def _extend(self, options: list[_Option]) -> list[tuple[Hypothesis[State], bool]]:
        children: list[tuple[Hypothesis[State], bool]] = []
        for score, row, position, piece in options:
            if len(children) == self.size or (children and score < children[0][0].score - MARGIN):
                break
            parent = self.alive[row]
            if following := self.after(parent, position, piece):
                state, is_last = following
                children.append(
                    (
                        Hypothesis(parent.function, state, row, score, position, piece, parent),
                        is_last,
                    )
                )
        return children

    def _advance(self, step: int) -> None:
        rows = [one.row for one in self.alive]
        if rows != list(range(len(self.functions))):
            parents = torch.tensor(rows)
            self.functions = self.functions[parents]
            for cache in self.by_row:
                cache.follow(parents)
        self.predict(step)
        alive = []
        for options in self._options(torch.arange(len(rows)), wide=False):
            function = self.alive[options[0][1]].function
            children, done = self._extend(options), self.done[function]
            if not children and not done:
                own_rows = (self.functions == function).nonzero()[:, 0]
                children = self._extend(next(self._options(own_rows, wide=True)))
            done += [child for child, is_last in children if is_last]
            done.sort(key=lambda one: -one.score)
            del done[self.size :]
            floor = (
                done[-1].score
                if len(done) == self.size
                else done[0].score - MARGIN
                if done
                else -np.inf
            )
            alive += [
                child
                for child, is_last in children
                if not is_last and child.score > floor and not self.is_hopeless(child, step)
            ]
        self.alive = _in_their_parents_rows(alive)

    def run(self) -> list[list[Hypothesis[State]]]:
        """The finished hypotheses of each function, best first."""
        step = 0
        while self.alive:
            self._advance(step)
            step += 1
        return self.done


def by_length(
    lengths: Sequence[int], tokens_per_batch: int, make: Callable[[list[int]], Beam[State]]
) -> list[list[list[tuple[int, int]]]]:
    """Searches functions of about one length together. Returns the steps of each one's results."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    found: list[list[list[tuple[int, int]]]] = [[] for _ in lengths]
    while waiting:
        count = max(1, tokens_per_batch // max(lengths[waiting[-1]], 128))
        batch, waiting = waiting[-count:], waiting[:-count]
        with torch.inference_mode():
            for number, results in zip(batch, make(batch).run(), strict=True):
                found[number] = [result.steps() for result in results]
    return found
