"""Search with the pointing model. A word that would make invalid IR is never taken."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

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
from codegen_ll.models.pointing import Candidates, History, PointingTransformer
from codegen_ll.models.vocabulary import Vocabulary
from codegen_ll.search.beam import MARGIN, Beam, Hypothesis, Rows, by_length
from codegen_ll.shards import Array, offsets_of

Program = list[tuple[int, bytes]]

_TOKENS_PER_BATCH = 16384
_POSITIONS, _MORE_POSITIONS = 3, 12
_STEPS_PER_TOKEN, _SPARE_STEPS = 3, 200
# So unlikely a hypothesis has lost its way, and would only run to the limit of steps.
_HOPELESS, _HOPELESS_PER_STEP = 80.0, 0.05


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


class _State(NamedTuple):
    constraints: Constraints
    features: list[int]
    frontier: int


class PointingBeam(Beam[_State]):
    def __init__(
        self, network: PointingTransformer, vocabulary: Vocabulary, tasks: Sequence[Task], size: int
    ) -> None:
        super().__init__([_State(task.start(), [0] * len(STATE_SIZES), 0) for task in tasks], size)
        self.network, self.vocabulary = network, vocabulary
        tokens = [task.tokens() for task in tasks]
        self.lengths = [len(one) for one in tokens]
        window = network.shape.window
        self.memory = network.encode(
            pack_source(tokens, vocabulary, -(-sum(self.lengths) // window) * window)
        )
        self.offsets = torch.arange(max(self.lengths))
        allowed = self.offsets < torch.tensor(self.lengths)[:, None]
        self.starts = torch.from_numpy(offsets_of(self.lengths)[:-1])
        keys = self.memory.keys[(self.starts[:, None] + self.offsets) * allowed]
        cache = network.new_cache(len(tasks), 2 * window)
        self.by_row = [*map(Rows, (cache, keys, allowed, torch.zeros_like(allowed)))]

    def predict(self, step: int) -> None:
        table = np.array(
            [
                (one.piece, one.position, one.state.frontier, *one.state.features)
                for one in self.alive
            ]
        )
        piece, cursor, frontier = torch.from_numpy(table[:, :3]).unbind(1)
        states, starts = table[:, 3:], self.starts[self.functions]
        cache, keys, allowed, visited = (rows.now for rows in self.by_row)
        coordinates = np.column_stack(
            [np.full(len(table), step), states[:, [STACK_DEPTH, OPEN_LABELS]]]
        )
        history = History(
            piece,
            torch.from_numpy(state_features(states)),
            torch.from_numpy(coordinates),
            starts + cursor,
            starts + frontier,
        )
        here = self.offsets == cursor[:, None]
        if step:
            visited |= here
        self.x = self.network.decode_step(history, self.memory, cache, step)
        candidates = Candidates(
            starts[:, None] + self.offsets, keys, visited[:, None], allowed[:, None]
        )
        pointed = self.network.point(self.x, history, self.memory, candidates)[:, 0]
        within_word = torch.from_numpy(~self.vocabulary.ends_word[table[:, 0]])[:, None]
        self.pointed = torch.where(within_word, here.float().log(), pointed).masked_fill_(
            ~allowed, -torch.inf
        )

    def choices(self, rows: Tensor, wide: bool) -> tuple[Tensor, Tensor, Tensor]:
        scores, positions = self.pointed[rows].topk(
            min(_MORE_POSITIONS if wide else _POSITIONS, len(self.offsets))
        )
        among, rank = (
            (scores > (-torch.inf if wide else scores[:, :1] - MARGIN)).nonzero().unbind(1)
        )
        rows, positions = rows[among], positions[among, rank]
        chosen = self.network.choose(
            self.x[rows], self.memory, self.starts[self.functions[rows]] + positions
        )
        return rows, positions, chosen + scores[among, rank, None]

    def after(
        self, parent: Hypothesis[_State], position: int, piece: int
    ) -> tuple[_State, bool] | None:
        written = self.vocabulary.pieces[piece]
        constraints = parent.state.constraints.after(position, written.codes, written.ends_word)
        if not constraints:
            return None
        features = constraints.state if written.ends_word else parent.state.features
        return _State(
            constraints, features, max(parent.state.frontier, position)
        ), constraints.finished

    def is_hopeless(self, hypothesis: Hypothesis[_State], step: int) -> bool:
        too_long = step >= _STEPS_PER_TOKEN * self.lengths[hypothesis.function] + _SPARE_STEPS
        return too_long or hypothesis.score < -_HOPELESS - step * _HOPELESS_PER_STEP


def search_pointing(
    network: PointingTransformer, vocabulary: Vocabulary, tasks: Sequence[Task], beam: int
) -> list[list[Program]]:
    """For each function, up to `beam` whole programs, best first; none if none came to an end."""
    found = by_length(
        [len(task.tokens()) for task in tasks],
        _TOKENS_PER_BATCH,
        lambda batch: PointingBeam(network, vocabulary, [tasks[number] for number in batch], beam),
    )
    return [
        [[(at, vocabulary.pieces[piece].codes) for at, piece in steps] for steps in results]
        for results in found
    ]
