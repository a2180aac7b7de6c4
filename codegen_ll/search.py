"""Beam search over many functions at once. A word that would make invalid IR is never taken."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from codegen_ll.models.inputs import (
    OPEN_LABELS,
    STACK_DEPTH,
    STATE_SIZES,
    pack_source,
    state_features,
)
from codegen_ll.models.stored import Model
from codegen_ll.models.transformer import Candidates, History
from codegen_ll.models.vocabulary import START
from codegen_ll.shards import Array, offsets_of

Program = list[tuple[int, bytes]]

_TOKENS_PER_BATCH = 32768
# A hypothesis this far behind its function's best, in nats, is dropped. Most steps then keep just one.
_MARGIN = 7.0
# So unlikely a hypothesis has lost its way, and would only run to the limit of steps.
_HOPELESS, _HOPELESS_PER_STEP = 80.0, 0.05
_POSITIONS, _MORE_POSITIONS = 3, 12
_STEPS_PER_TOKEN, _SPARE_STEPS = 3, 200


class Constraints(Protocol):
    @property
    def state(self) -> list[int]: ...
    @property
    def finished(self) -> bool: ...
    def after(self, position: int, codes: bytes, ends_word: bool, /) -> Self | None: ...


class Task(Protocol):
    """All that the search sees of a function."""

    def tokens(self) -> Array: ...
    def start(self) -> Constraints: ...


@dataclass(slots=True)
class _Hypothesis:
    function: int
    constraints: Constraints
    score: float = 0.0
    piece: int = START
    cursor: int = 0
    frontier: int = 0
    state: list[int] = field(default_factory=lambda: [0] * len(STATE_SIZES))
    written: "tuple[object, int, int] | None" = None
    """A linked list of positions and pieces, the last first."""
    row: int = 0
    """Its parent's row in the caches."""


_Option = tuple[float, int, int, int]  # score, row, position, piece


class _Search:
    def __init__(
        self, model: Model, tasks: Sequence[Task], tokens: Sequence[Array], beam: int
    ) -> None:
        self.network, self.vocabulary, self.beam = model.network, model.vocabulary, beam
        lengths = np.array([len(one) for one in tokens])
        window = self.network.shape.window
        source = pack_source(tokens, self.vocabulary, -(-int(lengths.sum()) // window) * window)
        self.memory = self.network.encode(source)
        self.starts = torch.from_numpy(offsets_of(lengths)[:-1])
        self.step_limits = (_STEPS_PER_TOKEN * lengths + _SPARE_STEPS).tolist()
        self.alive = [
            _Hypothesis(number, task.start(), row=number) for number, task in enumerate(tasks)
        ]
        self.done: list[list[_Hypothesis]] = [[] for _ in tasks]
        self.offsets = torch.arange(lengths.max())
        self.allowed = self.offsets < torch.from_numpy(lengths)[:, None]
        self.index = self.starts[:, None] + self.offsets
        self.keys = self.memory.keys[self.index * self.allowed]
        self.cache = self.network.new_cache(len(tasks))
        self.visited = torch.zeros_like(self.allowed)
        self.functions = torch.arange(len(tasks))
        self.row_keys = self.keys

    def _follow_parents(self) -> None:
        rows = [one.row for one in self.alive]
        if rows != list(range(len(self.cache))):
            parents = torch.tensor(rows)
            self.cache, self.visited = self.cache.index_select(0, parents), self.visited[parents]
            self.functions = self.functions[parents]
            self.row_keys = self.keys.index_select(0, self.functions)

    def _predict(self, step: int) -> tuple[Tensor, Tensor]:
        """The decoder's output, and the log-probability of each position, for each hypothesis."""
        self._follow_parents()
        table = np.array([(one.piece, one.cursor, one.frontier, *one.state) for one in self.alive])
        piece, cursor, frontier = torch.from_numpy(table[:, :3]).unbind(1)
        states = table[:, 3:]
        coordinates = np.column_stack(
            [np.full(len(table), step), states[:, STACK_DEPTH], states[:, OPEN_LABELS]]
        )
        starts = self.starts[self.functions]
        history = History(
            piece,
            torch.from_numpy(state_features(states)),
            torch.from_numpy(coordinates),
            starts + cursor,
            starts + frontier,
        )
        here = self.offsets == cursor[:, None]
        if step:
            self.visited |= here
        x = self.network.decode_step(history, self.memory, self.cache, step)
        allowed = self.allowed[self.functions]
        candidates = Candidates(
            self.index[self.functions], self.row_keys, self.visited[:, None], allowed[:, None]
        )
        pointed = self.network.point(x, history, self.memory, candidates)[:, 0]
        within_word = torch.from_numpy(~self.vocabulary.ends_word[table[:, 0]])[:, None]
        pointed = torch.where(within_word, here.float().log(), pointed)
        return x, pointed.masked_fill_(~allowed, -torch.inf)

    def _options(
        self, x: Tensor, pointed: Tensor, rows: Tensor, wide: bool
    ) -> Iterator[list[_Option]]:
        """The likely next steps of `rows`, best first, in a list for each function."""
        scores, positions = pointed[rows].topk(
            min(_MORE_POSITIONS if wide else _POSITIONS, pointed.shape[1])
        )
        among, rank = (
            (scores > (-torch.inf if wide else scores[:, :1] - _MARGIN)).nonzero().unbind(1)
        )
        rows, positions = rows[among], positions[among, rank]
        functions = self.functions[rows]
        chosen = self.network.choose(x[rows], self.memory, self.starts[functions] + positions)
        chosen[:, START] = -torch.inf
        so_far = torch.tensor([one.score for one in self.alive])[rows] + scores[among, rank]
        best, pieces = chosen.topk(chosen.shape[1] - 1 if wide else self.beam + 1)
        totals = (best + so_far[:, None]).numpy()
        pairs, ranks = np.nonzero(totals >= (-np.inf if wide else totals[:, :1] - _MARGIN))
        columns = [
            functions.numpy()[pairs],
            totals[pairs, ranks],
            rows.numpy()[pairs],
            positions.numpy()[pairs],
            pieces.numpy()[pairs, ranks],
        ]
        order = np.lexsort((-columns[1], columns[0]))
        listed = zip(*(column[order].tolist() for column in columns), strict=True)
        for _, options in groupby(listed, key=lambda option: option[0]):
            yield [option[1:] for option in options]

    def _extend(self, options: list[_Option]) -> list[_Hypothesis]:
        children: list[_Hypothesis] = []
        for score, row, position, number in options:
            if len(children) == self.beam or (children and score < children[0].score - _MARGIN):
                break
            parent, piece = self.alive[row], self.vocabulary.pieces[number]
            constraints = parent.constraints.after(position, piece.codes, piece.ends_word)
            if constraints:
                state = constraints.state if piece.ends_word else parent.state
                frontier, written = (
                    max(parent.frontier, position),
                    (parent.written, position, number),
                )
                children.append(
                    _Hypothesis(
                        parent.function,
                        constraints,
                        score,
                        number,
                        position,
                        frontier,
                        state,
                        written,
                        row,
                    )
                )
        return children

    def _advance(self, step: int) -> None:
        x, pointed = self._predict(step)
        alive = []
        for options in self._options(x, pointed, torch.arange(len(x)), wide=False):
            function = self.alive[options[0][1]].function
            children = self._extend(options)
            if not children and not self.done[function]:
                rows = (self.functions == function).nonzero()[:, 0]
                children = self._extend(next(self._options(x, pointed, rows, wide=True)))
            done = self.done[function]
            done += [child for child in children if child.constraints.finished]
            scores = sorted((one.score for one in done), reverse=True)
            floor = (
                max([*scores[self.beam - 1 : self.beam], scores[0] - _MARGIN]) if done else -np.inf
            )
            floor = max(floor, -_HOPELESS - step * _HOPELESS_PER_STEP)
            if step < self.step_limits[function]:
                alive += [
                    child
                    for child in children
                    if not child.constraints.finished and child.score > floor
                ]
        self.alive = alive

    def _program(self, hypothesis: _Hypothesis) -> Program:
        program = []
        link: object = hypothesis.written
        while isinstance(link, tuple):
            link, position, piece = link
            program.append((position, self.vocabulary.pieces[piece].codes))
        return program[::-1]

    def run(self) -> list[list[Program]]:
        step = 0
        while self.alive:
            self._advance(step)
            step += 1
        ranked = (sorted(done, key=lambda one: -one.score)[: self.beam] for done in self.done)
        return [[self._program(one) for one in best] for best in ranked]


@torch.inference_mode()
def search(model: Model, tasks: Sequence[Task], beam: int) -> list[list[Program]]:
    """For each function, up to `beam` whole programs, best first; none if no hypothesis came to an end."""
    tokens = [task.tokens() for task in tasks]
    waiting = sorted(range(len(tasks)), key=lambda number: len(tokens[number]))
    found: list[list[Program]] = [[] for _ in tasks]
    while waiting:
        count = max(1, _TOKENS_PER_BATCH // max(len(tokens[waiting[-1]]), 128))
        batch, waiting = waiting[-count:], waiting[:-count]
        results = _Search(
            model, [tasks[number] for number in batch], [tokens[number] for number in batch], beam
        ).run()
        for number, programs in zip(batch, results, strict=True):
            found[number] = programs
    return found
