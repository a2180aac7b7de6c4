"""Judges one candidate for one function: whether it is exact, verifies and behaves."""

import re
from dataclasses import dataclass
from enum import Enum

from codegen_ll import native
from codegen_ll.representations.difference import difference

INPUTS = 200
_INPUTS_IF_EXACT = 4
_INSTRUCTION = re.compile(r"^  [^ \]]", re.MULTILINE)  # The cases of a switch are indented further.
_CANNOT_RUN = "the interpreter could not run it on any input"


class Behaviour(Enum):
    SAME, DIFFERS, NOT_RUN = range(3)


@dataclass(slots=True)
class Verdict:
    problem: str = ""
    """Why the candidate is not exact or does not compile; empty if it is and does."""
    exact: bool = False
    verifies: bool = False
    compiles: bool = False
    behaviour: Behaviour | None = None
    """None if execution was not asked for."""
    behaviour_problem: str = ""
    instructions: int | None = None
    candidate: str = ""
    """The function in the canonical rendering; empty if the body makes no function."""
    common: str = ""
    """The same in the common rendering, which `exact` compares."""

    @classmethod
    def failed(cls, problem: str, executes: bool) -> "Verdict":
        return cls(problem, behaviour=Behaviour.DIFFERS if executes else None)

    @property
    def behaves(self) -> bool | None:
        unknown = self.behaviour in (None, Behaviour.NOT_RUN)
        return None if unknown else self.behaviour is Behaviour.SAME


def instructions_in(rendered: str) -> int:
    return len(_INSTRUCTION.findall(rendered))


def _execute(function: native.Function, body: native.Body, exact: bool) -> tuple[Behaviour, str]:
    # For an exact body, the only open question is whether it can be run at all.
    for inputs in (_INPUTS_IF_EXACT, INPUTS) if exact else (INPUTS,):
        compared, rejection = function.try_out(body, inputs)
        if compared:
            return Behaviour.DIFFERS if rejection else Behaviour.SAME, rejection
    return Behaviour.NOT_RUN, rejection or _CANNOT_RUN


def judge(function: native.Function, body: native.Body, executes: bool, explains: bool) -> Verdict:
    """A body that `verifies` but is not yet marked `compiles` still needs the code generator.

    Without `explains`, the verdict has no `candidate`, and no difference as its `problem`.
    """
    comparison = function.compare(body)
    verdict = Verdict.failed(comparison.problem.rstrip() or comparison.objection, executes)
    verdict.exact, verdict.common = comparison.exact, comparison.text
    verdict.verifies = not comparison.problem
    # Clang's own body compiles, unless it holds assembly that is wrong.
    verdict.compiles = verdict.exact and " asm " not in verdict.common
    if verdict.common:
        verdict.instructions = instructions_in(verdict.common)
    if verdict.common and explains:
        verdict.candidate = function.build_and_verify(body)[0]
        if not (verdict.exact or verdict.problem):
            verdict.problem = difference(function.reference(), verdict.candidate) or difference(
                function.reference(native.Rendering.COMMON), verdict.common
            )
    if executes and verdict.verifies:
        verdict.behaviour, verdict.behaviour_problem = _execute(function, body, verdict.exact)
    return verdict
