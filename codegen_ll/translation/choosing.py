"""Chooses a body for each function among those that the models write, level by level."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from codegen_ll.levels import Level
from codegen_ll.native import Body, Function
from codegen_ll.representations.difference import difference
from codegen_ll.search.beam import ROWS_PER_BATCH, Searched, Steered, by_total_length
from codegen_ll.system.errors import InputError
from codegen_ll.translation.counterparts import Compiled
from codegen_ll.translation.proposals import candidates_for
from codegen_ll.translation.results import Check
from codegen_ll.translation.rungs import Rung

_LONGEST_FOR_GREEDY = 2048
"""A longer function starts with the whole beam. Its batch is nearly empty, so that costs little."""
_HOPELESS = -15.0
"""While a lower level remains to be tried, a checked search gives up at this log-probability."""
_LOST = -50.0
"""The same for the last level, where only an exact body is of use."""
_INPUTS_TO_ACCEPT, _FEWEST_COMPARED = 5000, 100
_ASKS_ABOUT_CALLERS = re.compile(r"@llvm\.(is\.constant|objectsize)\.")
"""`__builtin_constant_p` and `__builtin_object_size`, which a run of one function cannot answer."""
_NO_CANDIDATE = "the model did not bring the function to an end"

Progress = Callable[[int, int], None]
"""Is told how many more functions have been found, and how many more are finished."""


@dataclass(frozen=True)
class Choice:
    function: Function
    """The function as compiled at `level`, which the bodies were written for."""
    level: Level
    bodies: Sequence[Body] = ()
    taken: bool = False
    """Whether the first of the bodies is to be used."""
    check: Check = Check.NONE
    problem: str = ""
    """Why none is taken."""


def _why_not_tested(function: Function, body: Body) -> str:
    """Empty if the body behaves as Clang's does on enough inputs."""
    if function.build_and_verify(body)[1]:
        return "it does not verify"
    if _ASKS_ABOUT_CALLERS.search(function.reference()):
        return "what it does depends on where it is inlined"
    compared, difference = function.try_out(body, _INPUTS_TO_ACCEPT, thorough=True)
    if not difference and compared < _FEWEST_COMPARED:
        return f"only {compared} inputs could be compared"
    return difference


def _what_is_wrong(function: Function, bodies: Sequence[Body]) -> str:
    if not bodies:
        return _NO_CANDIDATE
    comparison = function.compare(bodies[0])
    if comparison.objection or not comparison.text:
        return comparison.objection or comparison.problem
    return difference(function.reference(), function.build_and_verify(bodies[0])[0])


def _checked(offer: Choice, accepts_tested: bool) -> Choice:
    for body in offer.bodies:
        if offer.function.compare(body).exact:
            return replace(offer, bodies=[body], taken=True, check=Check.EXACT)
    reasons = []
    for body in offer.bodies if accepts_tested else ():
        if not (reason := _why_not_tested(offer.function, body)):
            return replace(offer, bodies=[body], taken=True, check=Check.TESTED)
        reasons.append(f"not accepted as tested: {reason}")
    return replace(offer, problem="".join(reasons[:1]))


def _is_sound(offer: Choice) -> bool:
    """Whether the model ended its first choice by itself, and LLVM's verifier accepts it."""
    return any(
        not isinstance(body, Steered) and not offer.function.build_and_verify(body)[1]
        for body in offer.bodies[:1]
    )


def _is_confident(offer: Choice, rung: Rung) -> bool:
    for body in offer.bodies[:1]:
        if not isinstance(body, Searched):
            raise InputError(f"{rung.name} gives no confidence to step down by")
        return body.log_probability >= rung.threshold and _is_sound(offer)
    return False


@dataclass(frozen=True)
class Chooser:
    rungs: Sequence[Rung]
    beam: int
    checks: bool
    """If false, nothing that is done here looks at a reference."""
    accepts_tested: bool = False
    device: str = "cpu"

    def choose(
        self, files: Sequence[Compiled], progress: Progress = lambda *_: None
    ) -> list[list[Choice]]:
        """For each file, a choice for each of its functions. They are searched together."""
        sources = [(file, function) for file in files for function in file.functions]
        progress(len(sources), 0)
        choices = [Choice(function, file.level) for file, function in sources]
        unfinished = len(sources)
        for rung in self.rungs:
            waiting = {
                number: written_for
                for number, source in enumerate(sources)
                if not choices[number].taken and (written_for := self._at(*source, rung))
            }
            # When checking, greedy search settles most functions. Only the rest get the whole beam.
            for beam in sorted({1, self.beam}) if self.checks else [self.beam]:
                is_last_try = rung is self.rungs[-1] and beam == self.beam
                searched = {
                    number: one
                    for number, one in waiting.items()
                    if beam == self.beam or len(one.tokens()) <= _LONGEST_FOR_GREEDY
                }
                for found in self._search(rung, searched, beam):
                    finished = 0
                    for number, bodies in found.items():
                        offer = Choice(waiting[number], rung.level, bodies)
                        choices[number] = self._judge(offer, rung, beam)
                        if choices[number].taken or is_last_try:
                            del waiting[number]
                            finished += 1
                    progress(0, finished)
                    unfinished -= finished
        if unfinished:
            progress(0, unfinished)
        explained = map(self._explained, choices)
        return [[next(explained) for _ in file.functions] for file in files]

    def _at(self, file: Compiled, function: Function, rung: Rung) -> Function | None:
        """The function that the model of `rung` is to write."""
        # A reference is optimised in place, which may also merge the labels in a static table. So
        # where a lower body may be taken, even the top level is checked in a unit of its own.
        in_place = rung is self.rungs[0] and not (self.checks and len(self.rungs) > 1)
        return function if in_place else file.at(function, rung.level)

    def _floor(self, rung: Rung) -> float | None:
        """The log-probability at which a search gives up on a body, if it may."""
        if rung is not self.rungs[-1]:
            return _HOPELESS if self.checks else rung.threshold
        return _LOST if self.checks and not self.accepts_tested else None

    def _search(
        self, rung: Rung, functions: dict[int, Function], beam: int
    ) -> Iterator[dict[int, Sequence[Body]]]:
        """Yields the candidates of some functions at a time, under the same keys."""
        numbers, floor = [*functions], self._floor(rung)
        lengths = [len(function.tokens()) for function in functions.values()]
        for batch in by_total_length(lengths, ROWS_PER_BATCH[self.device]):
            own = [functions[numbers[one]] for one in batch]
            found = candidates_for(own, rung.proposer, beam, floor)
            yield {numbers[one]: bodies for one, bodies in zip(batch, found, strict=True)}

    def _judge(self, offer: Choice, rung: Rung, beam: int) -> Choice:
        if self.checks:
            return _checked(offer, self.accepts_tested and beam == self.beam)
        if rung is self.rungs[-1]:
            return replace(offer, taken=bool(offer.bodies))
        return replace(offer, taken=_is_confident(offer, rung))

    def _explained(self, choice: Choice) -> Choice:
        if choice.taken:
            return choice
        problem = _what_is_wrong(choice.function, choice.bodies) if self.checks else _NO_CANDIDATE
        if choice.problem:
            problem = f"{problem.rstrip()}\n{choice.problem}"
        return replace(choice, problem=f"at -O{choice.level}: " * (len(self.rungs) > 1) + problem)
