"""Search with the pointing model. A word that would make invalid IR is never taken."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from codegen_ll.compact.stepper import SteppedModel, Stepper
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array
from codegen_ll.search.beam import MARGIN, Beam, Finished, Options, Searched, Steered

Program = list[tuple[int, bytes]]

# A function gets this many steps. After them the model is steered: it may choose only among the
# words that lead to the end of the function.
_STEPS_PER_TOKEN, _SPARE_STEPS = 2, 100
# Steering starts early if a hypothesis's log-probability is below `-_HOPELESS` and
# `Stepper.wandering` exceeds `_MOST_LOOKS_AFAR`. Such a search has lost its place, and is slow
# because each step scores the whole function.
_HOPELESS, _MOST_LOOKS_AFAR = 100, 300
_MOST_PIECES_IN_A_WORD, _STEPS_TO_CLOSE = 100, 1000
_MORE_POSITIONS = 12
# A repetition penalty: after `_FREE_VISITS` words at one token, each further word there costs more.
_FREE_VISITS, _NATS_PER_VISIT = 12, 0.5


class Constraints(Protocol):
    """A stack machine for each row, such as `native.Machines`."""

    def attempt(self, rows: Array, positions: Array, pieces: Array, closing: Array, /) -> Array: ...
    def keep(self, attempts: Array, /) -> Array: ...


class _PointingBeam(Beam):
    def __init__(
        self, decoder: Stepper, constraints: Constraints, size: int, spells: bool, floor: float
    ) -> None:
        self.free_steps = _STEPS_PER_TOKEN * decoder.lengths + _SPARE_STEPS
        super().__init__(self.free_steps + _STEPS_TO_CLOSE, size, floor)
        self.decoder, self.constraints, self.spells = decoder, constraints, spells
        self.states = np.zeros(
            (len(decoder.lengths), len(decoder.vocabulary.schema.state_columns)), int
        )
        self.spelled = np.zeros(len(decoder.lengths), int)
        """For each row, the number of pieces written so far of an unfinished word."""

    def predict(self, step: int) -> None:
        if np.count_nonzero(self.decoder.wandering > _MOST_LOOKS_AFAR):
            lost = self.alive.function[self.alive.score < -_HOPELESS]
            lost = lost[
                (self.decoder.wandering[lost] > _MOST_LOOKS_AFAR) & (step < self.free_steps[lost])
            ]
            self.free_steps[lost], self.limits[lost] = step, step + _STEPS_TO_CLOSE
        self.closing = (step >= self.free_steps[self.alive.function]) | (
            self.spelled >= _MOST_PIECES_IN_A_WORD
        )
        self.decoder.step(
            step, self.alive.function, self.alive.piece, self.alive.position, self.states
        )

    def choices(self, rows: Array, wide: bool) -> tuple[Array, Array, Array, Array]:
        pairs = []
        for group, positions, scores in self.decoder.point(rows, wide, self.closing):
            if np.count_nonzero(self.decoder.most_visits[group] > _FREE_VISITS):
                visits = self.decoder.visits[group[:, None], positions]
                scores = scores - _NATS_PER_VISIT * np.maximum(visits - _FREE_VISITS, 0)
            if wide:
                floor = np.sort(scores)[:, -_MORE_POSITIONS:][:, :1]
                likely = (scores >= floor) & (scores > -np.inf)
            else:
                likely = scores >= scores.max(1, keepdims=True) - MARGIN
            among, place = np.divmod(likely.ravel().nonzero()[0], scores.shape[1])
            pairs.append((group[among], positions[among, place], scores[among, place]))
        rows, positions, scores = (
            pairs[0] if len(pairs) == 1 else map(np.concatenate, zip(*pairs, strict=True))
        )
        chosen = self.decoder.choose(rows, positions)
        if not self.spells:
            chosen[~self.closing[rows, None] & ~self.decoder.vocabulary.ends_word] = -np.inf
        return rows, positions, scores, chosen

    def attempt(self, options: Options) -> Array:
        closing = self.closing[options.row]
        return self.constraints.attempt(options.row, options.position, options.piece, closing)

    def follow(self, children: Options, moved: Array) -> None:
        # The state that the model sees changes only when a word ends.
        states, spelled = self.constraints.keep(children.attempt), np.zeros(len(children.row), int)
        (in_word,) = (~self.decoder.vocabulary.ends_word[children.piece]).nonzero()
        if len(in_word):
            parents = children.row[in_word]
            states[in_word], spelled[in_word] = self.states[parents], self.spelled[parents] + 1
        self.states, self.spelled = states, spelled
        self.decoder.follow(children.row, moved)


class Hypothesis(NamedTuple):
    finished: Finished
    steered: bool

    def program(self, vocabulary: Vocabulary) -> Program:
        steps, log_probability = self.finished
        words = ((position, vocabulary.pieces[piece].codes) for position, piece in steps)
        program = Steered(words) if self.steered else Searched(words)
        program.log_probability = log_probability
        return program


def search_hypotheses(
    model: SteppedModel,
    sources: Sequence[Array],
    constrain: Callable[[list[int]], Constraints],
    beam: int,
    floor: float = -np.inf,
) -> list[list[Hypothesis]]:
    """For each source, up to `beam` finished hypotheses, best first; none if none came to an end.

    `constrain` is given the numbers of the sources that are searched together. A hypothesis is
    dropped once its log-probability falls to `floor`.
    """
    found: list[list[Hypothesis]] = [[] for _ in sources]
    # A word that is spelled piece by piece can reach a state with no valid continuation. So
    # functions that got no result are searched again with whole words only, unless it is the
    # floor that may have ended them.
    for spells in (True, False) if floor == -np.inf else (True,):
        waiting = [number for number, hypotheses in enumerate(found) if not hypotheses]
        for batch in model.batches([sources[number] for number in waiting]):
            numbers = [waiting[one] for one in batch]
            decoder = model.start([sources[number] for number in numbers])
            search = _PointingBeam(decoder, constrain(numbers), beam, spells, floor)
            for number, results, free in zip(numbers, search.run(), search.free_steps, strict=True):
                found[number] = [Hypothesis(one, len(one.steps) > int(free)) for one in results]
    return found


def search_pointing(
    model: SteppedModel,
    sources: Sequence[Array],
    constrain: Callable[[list[int]], Constraints],
    beam: int,
    floor: float = -np.inf,
) -> list[list[Program]]:
    """The hypotheses of `search_hypotheses`, as the stack machine takes them."""
    found = search_hypotheses(model, sources, constrain, beam, floor)
    return [[one.program(model.vocabulary) for one in hypotheses] for hypotheses in found]
