"""Has the model write each function of a file, checks the bodies, and puts the module together."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

from codegen_ll import DEFAULT_BEAM, native
from codegen_ll.errors import CompileError, InputError
from codegen_ll.models.stored import Model, Pointing, shipped_folder
from codegen_ll.native import Body, CFile, Rendering
from codegen_ll.representations.difference import difference
from codegen_ll.translation.proposals import propose
from codegen_ll.translation.results import Author, Check, FunctionResult, Mode, Translation

_FUNCTIONS_PER_GROUP, _FILES_PER_GROUP = 1024, 256
_INPUTS_TO_ACCEPT, _FEWEST_COMPARED = 1000, 100
_NO_CANDIDATE = "the model did not bring the function to an end"


def _exact_one(function: native.Function, bodies: Sequence[Body]) -> Body | None:
    exact = (function.reference(Rendering.COMMON), "")
    return next((body for body in bodies if function.judge(body, Rendering.COMMON) == exact), None)


def _behaving_one(function: native.Function, bodies: Sequence[Body]) -> Body | None:
    for body in bodies:
        if not function.judge(body)[1]:
            compared, difference = function.try_out(body, _INPUTS_TO_ACCEPT)
            if compared >= _FEWEST_COMPARED and not difference:
                return body
    return None


def _what_is_wrong(function: native.Function, bodies: Sequence[Body]) -> str:
    text, problem = function.judge(bodies[0]) if bodies else ("", _NO_CANDIDATE)
    return difference(function.reference(), text) if text else problem


def _result(
    function: native.Function, author: Author, check: Check = Check.NONE, problem: str = ""
) -> FunctionResult:
    return FunctionResult(function.name, function.file, function.line, author, check, problem)


def _install_guess(function: native.Function, bodies: Sequence[Body]) -> FunctionResult:
    problem = _NO_CANDIDATE
    for body in bodies:
        try:
            function.install(body)
        except native.InvalidProgram as error:
            problem = str(error)
        else:
            return _result(function, Author.MODEL)
    function.leave_declared()
    return _result(function, Author.NOBODY, problem=problem)


def _give_up(function: native.Function, bodies: Sequence[Body], mode: Mode) -> FunctionResult:
    problem = _what_is_wrong(function, bodies)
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
        level: int | None = None,
        beam: int = DEFAULT_BEAM,
        accept_tested: bool = False,
    ) -> None:
        self.accept_tested = accept_tested
        if beam < 1:
            raise InputError("the beam must be at least 1")
        self.folder = shipped_folder(level or 0) if model is None else Path(model)
        self.model, self.beam = Model.load(self.folder), beam
        if level not in (None, self.model.level):
            raise InputError(
                f"the model in {self.folder} writes -O{self.model.level}, not -O{level}"
            )
        form = self.model.form
        if isinstance(form, Pointing) and form.vocabulary.operations != native.OPERATIONS:
            raise InputError(f"the model in {self.folder} was made for another representation")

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
        self, files: Iterable[CFile], mode: Mode = Mode.CHECKED
    ) -> Iterator[Translation | CompileError]:
        """An outcome for each file, in order. Functions of several files are searched together."""
        group: list[tuple[CFile, native.Unit | CompileError]] = []
        functions: list[native.Function] = []
        for file in files:
            try:
                unit = native.compile_c(file, self.model.level)
                group.append((file, unit))
                functions += unit.functions
            except CompileError as error:
                group.append((file, error))
            if len(functions) >= _FUNCTIONS_PER_GROUP or len(group) >= _FILES_PER_GROUP:
                yield from self._translate_group(group, functions, Mode(mode))
                group, functions = [], []
        yield from self._translate_group(group, functions, Mode(mode))

    def _translate_group(
        self,
        group: list[tuple[CFile, native.Unit | CompileError]],
        functions: list[native.Function],
        mode: Mode,
    ) -> Iterator[Translation | CompileError]:
        results: Iterator[FunctionResult]
        if mode is Mode.UNCHECKED:
            results = map(_install_guess, functions, propose(self.model, functions, self.beam))
        else:
            results = iter(self._write_checked(functions, mode))
        for file, unit in group:
            if isinstance(unit, CompileError):
                yield unit
                continue
            own = [next(results) for _ in unit.functions]
            ir = unit.finish()
            yield Translation(file.path, mode, ir, own, native.verify_ir(ir))

    def _write_checked(self, functions: list[native.Function], mode: Mode) -> list[FunctionResult]:
        """Greedy search settles most functions. Only the rest get the whole beam."""
        results: dict[int, FunctionResult] = {}
        for beam in sorted({1, self.beam}):
            waiting = [number for number in range(len(functions)) if number not in results]
            found = propose(self.model, [functions[number] for number in waiting], beam)
            for number, bodies in zip(waiting, found, strict=True):
                function = functions[number]
                if body := _exact_one(function, bodies):
                    function.install(body)
                    results[number] = _result(function, Author.MODEL, Check.EXACT)
                elif beam < self.beam:
                    continue
                elif self.accept_tested and (body := _behaving_one(function, bodies)):
                    function.install(body)
                    results[number] = _result(function, Author.MODEL, Check.TESTED)
                else:
                    results[number] = _give_up(function, bodies, mode)
        return [results[number] for number in range(len(functions))]
