"""Steps the pointing model through a batch of functions, a row for each hypothesis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from codegen_ll.compact.inputs import Features, Source, is_one_of, pack_source
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.data.schema import Schema
from codegen_ll.nn.shape import Shape
from codegen_ll.runtime import Runtime
from codegen_ll.search.beam import by_length
from codegen_ll.search.caches import KeysAndValues, Rows

STAGES = ("encode", "decode", "point", "choose")
# A step looks at so many tokens about the cursor, so its time does not grow with the function's
# length. It looks at all where none of them gets the logit `_FITS`, or where a long jump is likely.
_NEAR, _FITS, _LONG_JUMP = 256, 4.0, 64
_ENCODED_AT_ONCE = 512  # tokens; more would not stay in a CPU's cache
_NOWHERE = np.float32(-np.inf)


@dataclass(frozen=True)
class PointingModel:
    runtime: Runtime
    shape: Shape
    vocabulary: Vocabulary
    rows_per_batch: int

    def batches(self, sources: Sequence[Array]) -> Iterator[list[int]]:
        return by_length([*map(len, sources)], self.rows_per_batch, 512 * self.rows_per_batch)


def _before_jump(source: Source[Array], schema: Schema) -> Array:
    """Within two tokens of a `continue`, or of the end of a long block."""
    index = np.arange(len(source.links))
    closes = (source.links[source.links] == index) & (index - source.links > _LONG_JUMP)
    jumps = closes | is_one_of(source.features[:, 0], ["continue"], schema)
    return jumps | np.roll(jumps, -1) | np.roll(jumps, -2)


class Decoder:
    def __init__(self, model: PointingModel, sources: Sequence[Array]) -> None:
        self.runtime, self.vocabulary, shape = model.runtime, model.vocabulary, model.shape
        self.features = Features(model.vocabulary)
        self.lengths = np.array([*map(len, sources)])
        self.starts = offsets_of(self.lengths)[:-1]
        self.memory = self._encode(sources, shape.window)
        self.caches = KeysAndValues(self.runtime.zeros, shape, len(sources), 2 * shape.window)
        self.visits = Rows(np.zeros((len(sources), self.lengths.max()), np.int32))
        self.frontier = np.zeros(len(sources), int)
        self.wandering = np.zeros(len(sources), int)
        """Up by one for a step that looks at the whole function, and else down by one."""

    def _encode(self, sources: Sequence[Array], window: int) -> list[Array]:
        total = int(self.lengths.sum())
        source = pack_source(sources, self.features, total + 2 * window)
        self.before_jump = _before_jump(source, self.vocabulary.schema)
        firsts = self.starts[
            np.unique(self.starts // _ENCODED_AT_ONCE, return_index=True)[1]
        ].tolist()
        memory: list[Array] = []
        for first, end in zip(firsts, [*firsts[1:], total], strict=True):
            # The window's blocks must be whole. What is cut from the next function is not kept.
            size = max(2, -((first - end) // window)) * window
            features, coordinates, links, functions = (
                part[first : first + size] for part in source
            )
            parts = self.runtime.run(
                "encode", features, coordinates, (links - first).clip(0, size - 1), functions
            )
            memory = memory or [self.runtime.zeros((total, part.shape[1])) for part in parts]
            for whole, part in zip(memory, parts, strict=True):
                whole[first:end] = part[: end - first]
        return [*memory, source.links]

    def follow(self, parents: Array, moved: Array) -> None:
        for rows in (self.visits, *self.caches.parts):
            rows.follow(parents, moved)
        self.frontier = self.frontier[parents]

    def step(
        self, number: int, functions: Array, pieces: Array, cursor: Array, states: Array
    ) -> None:
        """Takes what each row wrote last, and where, and the state that it led to."""
        self.start, self.length, self.cursor = (
            self.starts[functions],
            self.lengths[functions],
            cursor,
        )
        self.functions, self.in_word = functions, ~self.vocabulary.ends_word[pieces]
        self.frontier = np.maximum(self.frontier, cursor)
        self.wandering = np.maximum(self.wandering - 1, 0)
        self.rows = np.arange(len(cursor))
        self.visits.now[self.rows, cursor] += (number > 0) & ~self.in_word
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

    def _point_among(self, rows: Array, width: int) -> tuple[Array, Array, Array]:
        length = self.length[rows, None]
        width = min(width, length.max())
        positions = (self.cursor[rows, None] - width // 2).clip(
            0, np.maximum(length - width, 0)
        ) + np.arange(width)
        allowed = positions < length
        positions *= allowed
        visited = self.visits.now[rows[:, None], positions] > 0
        candidates = (self.start[rows, None] + positions, visited, allowed)
        anchors = (one[rows] for one in self.anchors)
        outputs = self.runtime.run("point", *self.memory, self.x[rows], *anchors, *candidates)
        scores, fit = map(self.runtime.fetch, outputs)
        return positions, np.where(allowed, scores, _NOWHERE), fit

    def _may_jump(self, rows: Array) -> Array:
        cursor, frontier = (one[rows] for one in self.anchors)
        return self.before_jump[cursor] | (frontier - cursor > _LONG_JUMP)

    def point(
        self, rows: Array, everywhere: bool = False, held: Array | None = None
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Groups of the rows, each row with positions and their log-probabilities.

        A row that is `held` looks only near its cursor.
        """
        if (staying := self.in_word[rows]).any():
            yield rows[staying], self.cursor[rows[staying], None], np.zeros((staying.sum(), 1))
            rows = rows[~staying]
        if len(rows):
            positions, scores, fit = self._point_among(rows, _NEAR)
            far = self.length[rows] > _NEAR
            if far.any():
                far &= everywhere | (fit < _FITS) | self._may_jump(rows)
                far &= True if held is None else ~held[rows]
            yield (
                (rows[~far], positions[~far], scores[~far])
                if far.any()
                else (rows, positions, scores)
            )
            rows = rows[far]
        if len(rows):
            self.wandering[self.functions[rows]] += 2
            yield rows, *self._point_among(rows, self.length.max())[:2]

    def choose(self, rows: Array, positions: Array) -> Array:
        """Log-probabilities of the pieces, for each pair of a row and a position."""
        (scores,) = self.runtime.run(
            "choose", *self.memory, self.x, rows, self.start[rows] + positions
        )
        return self.runtime.fetch(scores)
