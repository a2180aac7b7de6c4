"""Teacher forcing: steps a model along given words, to see which it would have chosen itself."""

from collections.abc import Iterator, Sequence

import numpy as np

from codegen_ll.compact.stepper import SteppedModel, Stepper
from codegen_ll.compact.targets import Target
from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.search.beam import START


def forced_steps(
    decoder: Stepper, targets: Sequence[Target]
) -> Iterator[tuple[Array, Array, Array]]:
    """Steps the decoder along the targets, which come longest first.

    Each step yields the rows that go on, and the position and the piece that each is to write.
    """
    lengths = np.array([len(target.pieces) for target in targets])
    pieces, positions, states = (
        np.concatenate([getattr(target, name) for target in targets]).astype(int)
        for name in ("pieces", "positions", "states")
    )
    starts = offsets_of(lengths)[:-1]
    for step in range(lengths[0]):
        rows = np.flatnonzero(lengths > step)
        at = starts[rows] + step
        decoder.follow(rows, rows[:0])
        written = np.where(step, pieces[at - 1], START)
        decoder.step(step, rows, written, np.where(step, positions[at - 1], 0), states[at])
        yield rows, positions[at], pieces[at]


def _right_in_batch(decoder: Stepper, targets: Sequence[Target]) -> Array:
    right = np.zeros(len(targets), int)
    for rows, positions, pieces in forced_steps(decoder, targets):
        agrees = decoder.choose(rows, positions).argmax(1) == pieces
        for group, places, scores in decoder.point(rows):
            agrees[group] &= places[np.arange(len(group)), scores.argmax(1)] == positions[group]
        right[rows] += agrees
    return right


def right_steps(model: SteppedModel, sources: Sequence[Array], targets: Sequence[Target]) -> Array:
    right = np.zeros(len(sources), int)
    for batch in model.batches(sources):
        batch.sort(key=lambda one: -len(targets[one].pieces))
        decoder = model.start([sources[one] for one in batch])
        right[batch] = _right_in_batch(decoder, [targets[one] for one in batch])
    return right
