"""Replays the model's first choice for a function, to show each step's likeliest alternatives."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from codegen_ll import native
from codegen_ll.compact.constrained import ConstrainedProposer
from codegen_ll.compact.forced import forced_steps
from codegen_ll.compact.search import Hypothesis, Program, search_hypotheses
from codegen_ll.compact.stepper import Stepper
from codegen_ll.compact.targets import Target
from codegen_ll.data.arrays import Array

_RIVALS, _LEAST_RIVAL = 2, 0.005
_RIVAL_POSITIONS = 4


class Choice(NamedTuple):
    position: int
    piece: str
    probability: float
    """The model's probability of this position and piece, before constraints are applied."""


class TracedStep(NamedTuple):
    chosen: Choice
    rivals: list[Choice]


def _target(proposer: ConstrainedProposer, function: native.Function, found: Hypothesis) -> Target:
    """Recomputes the machine's states by replaying the steps, as the search keeps none."""
    machine, vocabulary = proposer.machines([function], [0]), proposer.model.vocabulary
    positions, pieces = np.array(found.finished.steps).T
    first, states = np.zeros(1, int), [np.zeros(len(vocabulary.schema.state_columns), int)]
    for position, piece in zip(positions[:-1, None], pieces[:-1, None], strict=True):
        machine.attempt(first, position, piece, np.zeros(1, bool))
        (state,) = machine.keep(first)
        states.append(state if vocabulary.ends_word[piece[0]] else states[-1])
    return Target(pieces, positions, np.array(states))


def _weighed(decoder: Stepper, row: Array, position: int, piece: int) -> TracedStep:
    _, (places,), (pointed,) = next(decoder.point(row, True))
    kept = np.union1d(pointed.argsort()[-_RIVAL_POSITIONS:], np.flatnonzero(places == position)[:1])
    places = places[kept]
    chances = np.exp(pointed[kept, None] + decoder.choose(row.repeat(len(places)), places))

    def choice(place: int, number: int) -> Choice:
        text = decoder.vocabulary.spell(decoder.vocabulary.pieces[number])
        return Choice(int(places[place]), text, float(chances[place, number]))

    chosen = choice(places.tolist().index(position), piece)
    likeliest = np.argpartition(-chances.ravel(), _RIVALS)[: _RIVALS + 1].tolist()
    others = [choice(*divmod(index, chances.shape[1])) for index in likeliest]
    rivals = [one for one in others if one != chosen and one.probability >= _LEAST_RIVAL]
    return TracedStep(chosen, sorted(rivals, key=lambda one: -one.probability)[:_RIVALS])


def trace(
    proposer: ConstrainedProposer, functions: Sequence[native.Function], beam: int
) -> list[tuple[Program, list[TracedStep]]]:
    """Returns each function's program and steps. Both are empty if the search found none."""
    model, sources = proposer.model, [one.tokens() for one in functions]
    found = search_hypotheses(model, sources, partial(proposer.machines, functions), beam)
    traces: list[tuple[Program, list[TracedStep]]] = []
    for function, source, hypotheses in zip(functions, sources, found, strict=True):
        if not hypotheses:
            traces.append(([], []))
            continue
        decoder, target = model.start([source]), _target(proposer, function, hypotheses[0])
        steps = [
            _weighed(decoder, row, int(positions[0]), int(pieces[0]))
            for row, positions, pieces in forced_steps(decoder, [target])
        ]
        traces.append((hypotheses[0].program(model.vocabulary), steps))
    return traces
