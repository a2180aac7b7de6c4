"""Runs the pointer Transformer step by step on a batch, with a row for each hypothesis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from codegen_ll.compact.encoding import encode, pack_in_blocks
from codegen_ll.compact.inputs import Features, Source, is_one_of
from codegen_ll.compact.stepper import Candidates, Stepper
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array
from codegen_ll.data.schema import Schema
from codegen_ll.nn.shape import Shape
from codegen_ll.runtime import DeviceArray, Runtime
from codegen_ll.search.beam import by_length, by_total_length
from codegen_ll.search.caches import KeysAndValues

STAGES = ("encode", "decode", "point", "choose")
# A step scores only the `_NEAR` tokens around the cursor, so its time does not grow with the
# function. It scores all if no near token's logit reaches `_FITS`, or if a long jump is likely.
_NEAR, _FITS, _LONG_JUMP = 256, 4.0, 64
# Rows that score all their tokens are padded to one length, in calls of about this size.
_SCORES_PER_CALL, _SCORES_PER_GPU_CALL = 1 << 13, 1 << 20
_NOWHERE = np.float32(-np.inf)


@dataclass(frozen=True)
class PointingModel:
    runtime: Runtime
    shape: Shape
    vocabulary: Vocabulary
    rows_per_batch: int

    def batches(self, sources: Sequence[Array]) -> Iterator[list[int]]:
        return by_total_length([*map(len, sources)], self.rows_per_batch)

    def start(self, sources: Sequence[Array]) -> "Decoder":
        return Decoder(self, sources)


def _before_jump(source: Source[Array], schema: Schema) -> Array:
    """Marks the tokens from which a long jump back is likely.

    These are each `continue`, each end of a long block, and the two tokens before either.
    """
    index = np.arange(len(source.links))
    closes = (source.links[source.links] == index) & (index - source.links > _LONG_JUMP)
    jumps = closes | is_one_of(source.features[:, 0], ["continue"], schema)
    return jumps | np.roll(jumps, -1) | np.roll(jumps, -2)


class Decoder(Stepper):
    def __init__(self, model: PointingModel, sources: Sequence[Array]) -> None:
        super().__init__(model.vocabulary, sources)
        self.runtime, shape = model.runtime, model.shape
        self.features = Features(model.vocabulary)
        source, offsets = pack_in_blocks(sources, self.features, shape.window)
        self.starts = offsets[:-1]
        self.before_jump = _before_jump(source, self.vocabulary.schema)
        self.memory = encode(self.runtime, shape, source, offsets)
        self.caches = KeysAndValues(self.runtime, shape, len(sources), 2 * shape.window)
        self.frontier = np.zeros(len(sources), int)

    def follow(self, parents: Array, moved: Array) -> None:
        super().follow(parents, moved)
        self.caches.rows.follow(parents, moved)
        self.frontier = self.frontier[parents]

    def step(
        self, number: int, functions: Array, pieces: Array, cursor: Array, states: Array
    ) -> None:
        super().step(number, functions, pieces, cursor, states)
        self.start, self.length = self.starts[functions], self.lengths[functions]
        self.frontier = np.maximum(self.frontier, cursor)
        self.wandering = np.maximum(self.wandering - 1, 0)
        self.anchors = (self.start + cursor, self.start + self.frontier)
        history = (
            pieces,
            self.features.of_states(states),
            self.features.step_coordinates(np.full(len(cursor), number), states),
        )
        bias, caches = self.caches.read()
        self.x, *added = self.runtime.run(
            "decode", *self.memory, *history, *self.anchors, bias, *caches
        )
        self.caches.add(added)

    def _point_among(self, rows: Array, width: int) -> tuple[Array, Array, DeviceArray]:
        """The `width` positions nearest each cursor, their log-probabilities, and the top logit."""
        length = self.length[rows]
        lengths = length.tolist()  # A few numbers are reduced faster by Python than by numpy.
        width = min(width, max(lengths))
        first = np.maximum(np.minimum(self.cursor[rows] - width // 2, length - width), 0)
        positions = first[:, None] + np.arange(width)
        visits = self.visits
        visited = visits.take(positions + visits.shape[1] * rows[:, None]) > 0
        allowed = positions < length[:, None]
        if is_padded := min(lengths) < width:
            # Padding must not name the cursor's token, or the pointer would count that twice. Its
            # neighbour is in the same block, so the memory has a row for it.
            positions = np.where(allowed, positions, self.cursor[rows, None] ^ 1)
        candidates = (self.start[rows, None] + positions, visited, allowed)
        cursor, frontier = self.anchors
        index, *inputs = self.runtime.put(rows, cursor[rows], frontier[rows], *candidates)
        scores, fit = self.runtime.run("point", *self.memory, self.x[index], *inputs)
        scores = self.runtime.fetch(scores)
        return positions, np.where(allowed, scores, _NOWHERE) if is_padded else scores, fit

    def _point_for_new_words(
        self, rows: Array, everywhere: bool, held: Array | None
    ) -> Iterator[Candidates]:
        cursor, frontier = self.anchors
        may_look_afar = self.length > _NEAR
        if held is not None:
            may_look_afar &= ~held
        far = may_look_afar & (
            everywhere | self.before_jump[cursor] | (frontier - cursor > _LONG_JUMP)
        )
        if len(near := rows[~far[rows]]):
            positions, scores, fit = self._point_among(near, _NEAR)
            if np.count_nonzero(misfits := may_look_afar[near]):
                misfits &= self.runtime.fetch(fit) < _FITS
            if not (count := np.count_nonzero(misfits)):
                yield near, positions, scores
            elif count < len(near):
                yield near[~misfits], positions[~misfits], scores[~misfits]
            far[near] = misfits
        if len(rows := rows[far[rows]]):
            self.wandering[self.functions[rows]] += 2
            at_once = _SCORES_PER_GPU_CALL if self.runtime.is_gpu else _SCORES_PER_CALL
            for group in by_length(self.length[rows].tolist(), len(rows), at_once):
                yield rows[group], *self._point_among(rows[group], int(self.length.max()))[:2]

    def choose(self, rows: Array, positions: Array) -> Array:
        (scores,) = self.runtime.run(
            "choose", *self.memory, self.x, rows, self.start[rows] + positions
        )
        return self.runtime.fetch(scores)
