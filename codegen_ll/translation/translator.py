"""Has the model write each function of a file, checks the bodies, and puts the module together."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import tee
from os import PathLike
from pathlib import Path

from codegen_ll import DEFAULT_BEAM, native
from codegen_ll.levels import Level
from codegen_ll.models.folder import shipped_folder
from codegen_ll.native import Body, CFile
from codegen_ll.representations.difference import difference
from codegen_ll.search.beam import by_length
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.workers import Failure, batches_of, in_batches
from codegen_ll.translation.proposals import load_proposer
from codegen_ll.translation.results import Author, Check, FunctionResult, Mode, Translation

BYTES_PER_GROUP, FILES_PER_GROUP = 400_000, 512
"""Files are compiled in groups of at most this size, and their functions searched together."""
_FUNCTIONS_AT_ONCE, _TOKENS_PER_FUNCTION = {"cpu": 192, "cuda": 2048}, 512
"""The size of one search. Progress is reported after each."""
_INPUTS_TO_ACCEPT, _FEWEST_COMPARED = 5000, 100
_ASKS_ABOUT_CALLERS = re.compile(r"@llvm\.(is\.constant|objectsize)\.")
"""`__builtin_constant_p` and `__builtin_object_size`, which a run of one function cannot answer."""
_NO_CANDIDATE = "the model did not bring the function to an end"
_GENERATED = "Clang generates this function; the file has no C for it"

Progress = Callable[[int, int], None]
"""Is told how many more functions have been found, and how many more are finished."""


def _exact_one(function: native.Function, bodies: Sequence[Body]) -> Body | None:
    return next((body for body in bodies if function.compare(body).exact), None)


def _why_not_tested(function: native.Function, body: Body) -> str:
    """Empty if the body behaves as Clang's does on enough inputs."""
    if function.build_and_verify(body)[1]:
        return "it does not verify"
    if _ASKS_ABOUT_CALLERS.search(function.reference()):
        return "what it does depends on where it is inlined"
    compared, difference = function.try_out(body, _INPUTS_TO_ACCEPT, thorough=True)
    if not difference and compared < _FEWEST_COMPARED:
        return f"only {compared} inputs could be compared"
    return difference


def _what_is_wrong(function: native.Function, bodies: Sequence[Body]) -> str:
    if not bodies:
        return _NO_CANDIDATE
    comparison = function.compare(bodies[0])
    if comparison.objection or not comparison.text:
        return comparison.objection or comparison.problem
    return difference(function.reference(), function.build_and_verify(bodies[0])[0])


def _result(
    function: native.Function, author: Author, check: Check = Check.NONE, problem: str = ""
) -> FunctionResult:
    return FunctionResult(function.name, function.file, function.line, author, check, problem)


def _install_first_choice(function: native.Function, bodies: Sequence[Body]) -> FunctionResult:
    problem = _NO_CANDIDATE
    if bodies:
        try:
            function.install(bodies[0])
        except native.InvalidProgram as error:
            problem = str(error)
        else:
            return _result(function, Author.MODEL)
    function.leave_declared()
    return _result(function, Author.NOBODY, problem=problem)


def _give_up(function: native.Function, problem: str, mode: Mode) -> FunctionResult:
    if mode is Mode.FALLBACK:
        function.mark_as_clangs()
        return _result(function, Author.CLANG, problem=problem)
    function.leave_declared()
    return _result(function, Author.NOBODY, problem=problem)


class Translator:
    """Loads a model once: the shipped one for `level`, or the one in the folder `model`."""

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        *,
        level: Level | None = None,
        beam: int = DEFAULT_BEAM,
        accept_tested: bool = False,
        device: str = "cpu",
    ) -> None:
        self.accept_tested = accept_tested
        if beam < 1:
            raise InputError("the beam must be at least 1")
        self.folder = shipped_folder(level or 0) if model is None else Path(model)
        self.proposer, self.beam, self.device = load_proposer(self.folder, device), beam, device
        if level not in (None, self.proposer.level):
            raise InputError(
                f"the model in {self.folder} writes -O{self.proposer.level}, not -O{level}"
            )

    def translate(
        self, file: str | PathLike[str] | CFile, mode: Mode = Mode.CHECKED
    ) -> Translation:
        """Raises CompileError where Clang refuses the file."""
        (outcome,) = self.translate_all(
            [file if isinstance(file, CFile) else CFile(Path(file))], mode
        )
        if isinstance(outcome, CompileError):
            raise outcome
        return outcome

    def translate_all(
        self,
        files: Iterable[CFile],
        mode: Mode = Mode.CHECKED,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Translation | CompileError]:
        """An outcome for each file, in order.

        `jobs` is a number of worker processes. With them, a crash costs only its own file, and
        `progress` is called in the workers.
        """
        work = partial(self._translate_group, mode=Mode(mode), progress=progress)
        given, sent = tee(files)
        groups = batches_of(sent, lambda file: file.size, BYTES_PER_GROUP, FILES_PER_GROUP)
        if jobs and self.device == "cpu":
            outcomes = in_batches(work, groups, jobs, None)
        else:
            outcomes = (outcome for group in groups for outcome in work(group))
        for file, outcome in zip(given, outcomes, strict=True):
            yield outcome.in_file(file.path) if isinstance(outcome, Failure) else outcome

    def _translate_group(
        self, files: Sequence[CFile], mode: Mode, progress: Progress | None
    ) -> list[Translation | CompileError]:
        units = [native.try_compiling(file, self.proposer.level) for file in files]
        functions = [
            one for unit in units if isinstance(unit, native.Unit) for one in unit.functions
        ]
        results = iter(self._write(functions, mode, progress or (lambda *_: None)))

        def finish(file: CFile, unit: native.Unit) -> Translation:
            own = [next(results) for _ in unit.functions]
            own += [
                FunctionResult(name, str(file.path), 0, Author.CLANG, Check.NONE, _GENERATED)
                for name in unit.generated
            ]
            ir, problem = unit.finish()
            return Translation(file.path, mode, ir, own, problem)

        return [
            unit if isinstance(unit, CompileError) else finish(file, unit)
            for file, unit in zip(files, units, strict=True)
        ]

    def _write(
        self, functions: list[native.Function], mode: Mode, progress: Progress
    ) -> list[FunctionResult]:
        """When checking, greedy search settles most functions. Only the rest get the whole beam."""
        progress(len(functions), 0)
        results: dict[int, FunctionResult] = {}
        most = _FUNCTIONS_AT_ONCE[self.device]
        for beam in [self.beam] if mode is Mode.UNCHECKED else sorted({1, self.beam}):
            waiting = [number for number in range(len(functions)) if number not in results]
            lengths = [len(functions[number].tokens()) for number in waiting]
            for batch in by_length(lengths, most, most * _TOKENS_PER_FUNCTION):
                numbers, finished = [waiting[one] for one in batch], len(results)
                found = self.proposer.propose([functions[number] for number in numbers], beam)
                for number, bodies in zip(numbers, found, strict=True):
                    if result := self._settle(functions[number], bodies, mode, beam == self.beam):
                        results[number] = result
                progress(0, len(results) - finished)
        return [results[number] for number in range(len(functions))]

    def _settle(
        self, function: native.Function, bodies: Sequence[Body], mode: Mode, last_try: bool
    ) -> FunctionResult | None:
        """Gives the function its body, or returns None if a wider search is still to come."""
        if mode is Mode.UNCHECKED:
            return _install_first_choice(function, bodies)
        if body := _exact_one(function, bodies):
            function.install(body)
            return _result(function, Author.MODEL, Check.EXACT)
        if not last_try:
            return None
        reasons = []
        for body in bodies if self.accept_tested else ():
            if not (reason := _why_not_tested(function, body)):
                function.install(body)
                return _result(function, Author.MODEL, Check.TESTED)
            reasons.append(reason)
        problem = _what_is_wrong(function, bodies)
        if reasons:
            problem = f"{problem.rstrip()}\nnot accepted as tested: {reasons[0]}"
        return _give_up(function, problem, mode)
