"""Judges one candidate for one function: whether it is exact, verifies and behaves."""

import re
from dataclasses import dataclass
from enum import IntEnum

from codegen_ll import native
from codegen_ll.representations.difference import difference

MEASURES = ("exact", "compiles", "behaves")
INPUTS = 200
_INPUTS_IF_EXACT = 4
_INSTRUCTION = re.compile(r"^  [^ \]]", re.MULTILINE)  # The cases of a switch are indented further.
_GLOBAL = re.compile(r'@(?:"[^"\n]*"|[-\w$.]+)')
_OTHER_LAYOUT = "a struct's fields differ from Clang's; above, each struct is named by its layout"
_OTHER_DATA = "a string or a constant has contents that none in Clang's function has"
_CANNOT_RUN = "the interpreter could not run it on any input"


class Behaviour(IntEnum):
    SAME, DIFFERS, NOT_RUN = range(1, 4)


@dataclass(slots=True)
class Verdict:
    problem: str = ""
    """Why the candidate is not exact or does not compile; empty if it is and does."""
    defined: bool = True
    """False if the answer is a module that lacks the function."""
    exact: bool = False
    verifies: bool = False
    compiles: bool = False
    behaviour: Behaviour | None = None
    """None if execution was not asked for."""
    behaviour_problem: str = ""
    instructions: int | None = None
    object_size: int | None = None
    """In bytes. It is measured only for a candidate that is right, and only if asked for."""
    candidate: str = ""
    """The function without metadata and hints; empty if the body makes no function."""
    common: str = ""
    """The same with structs and strings named by their contents. `exact` compares this text."""

    @classmethod
    def failed(cls, problem: str, executes: bool) -> "Verdict":
        return cls(problem, behaviour=Behaviour.DIFFERS if executes else None)

    @property
    def behaves(self) -> bool | None:
        unknown = self.behaviour in (None, Behaviour.NOT_RUN)
        return None if unknown else self.behaviour is Behaviour.SAME

    @property
    def is_right(self) -> bool:
        """Whether it compiles, and either is exact or behaves."""
        return self.compiles and (self.exact or self.behaviour is Behaviour.SAME)

    @property
    def explanation(self) -> str:
        """The problem, after the reason why the candidate does not behave, if there is one."""
        rejection = self.behaviour_problem if self.behaviour is Behaviour.DIFFERS else ""
        return f"{rejection}\n{self.problem}".strip()


def instructions_in(rendered: str) -> int:
    return len(_INSTRUCTION.findall(rendered))


def _execute(function: native.Function, body: native.Body, exact: bool) -> tuple[Behaviour, str]:
    # For an exact body, the only open question is whether it can be run at all.
    for inputs in (_INPUTS_IF_EXACT, INPUTS) if exact else (INPUTS,):
        compared, rejection = function.try_out(body, inputs)
        if compared:
            return Behaviour.DIFFERS if rejection else Behaviour.SAME, rejection
    return Behaviour.NOT_RUN, rejection or _CANNOT_RUN


def _explain(function: native.Function, body: native.Body, verdict: Verdict) -> None:
    reference, common = function.reference(), function.reference(native.Rendering.COMMON)
    if verdict.common == common:
        verdict.candidate = reference
        return
    # A string gets the name that the reference has for one with the same contents.
    names = dict(zip(_GLOBAL.findall(common), _GLOBAL.findall(reference), strict=False))
    by_contents = iter(_GLOBAL.findall(verdict.common))
    verdict.candidate = _GLOBAL.sub(
        lambda own: names.get(next(by_contents, ""), own[0]), function.build_and_verify(body)[0]
    )
    if verdict.problem:
        return
    verdict.problem = difference(reference, verdict.candidate)
    if not verdict.problem:  # Only the common rendering names a struct after its layout.
        verdict.problem = f"{difference(common, verdict.common)}\n{_OTHER_LAYOUT}"
    if any(name.startswith("@data.") for name in {*_GLOBAL.findall(verdict.common)} - {*names}):
        verdict.problem += f"\n{_OTHER_DATA}"


def judge(function: native.Function, body: native.Body, executes: bool, explains: bool) -> Verdict:
    """Does not run the code generator: if a body `verifies` without `compiles`, the caller must.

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
        _explain(function, body, verdict)
    if executes and verdict.verifies:
        verdict.behaviour, verdict.behaviour_problem = _execute(function, body, verdict.exact)
    return verdict
