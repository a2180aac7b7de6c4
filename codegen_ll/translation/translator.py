"""Has the model write each function of a file, checks the bodies, and puts the module together."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

from codegen_ll import DEFAULT_BEAM, native
from codegen_ll.errors import CompileError, InputError
from codegen_ll.models.stored import Model, shipped_folder
from codegen_ll.native import CFile
from codegen_ll.representations import compact
from codegen_ll.search import Program, search
from codegen_ll.translation.results import Author, FunctionResult, Mode, Translation

_FUNCTIONS_PER_GROUP, _FILES_PER_GROUP = 1024, 256
_NO_CANDIDATE = "the model did not bring the function to an end"


def _exact_one(function: native.Function, programs: Sequence[Program]) -> Program | None:
    reference = function.reference()
    return next((program for program in programs if function.judge(program)[0] == reference), None)


def _what_is_wrong(function: native.Function, programs: Sequence[Program]) -> str:
    text, problem = function.judge(programs[0]) if programs else ("", _NO_CANDIDATE)
    return compact.difference(function.reference(), text) if text else problem


def _result(
    function: native.Function, author: Author, confirmed: bool = False, problem: str = ""
) -> FunctionResult:
    return FunctionResult(function.name, function.file, function.line, author, confirmed, problem)


def _install_guess(function: native.Function, programs: Sequence[Program]) -> FunctionResult:
    problem = _NO_CANDIDATE
    for program in programs:
        try:
            function.install(program)
        except native.InvalidProgram as error:
            problem = str(error)
        else:
            return _result(function, Author.MODEL)
    function.leave_declared()
    return _result(function, Author.NOBODY, problem=problem)


def _give_up(function: native.Function, programs: Sequence[Program], mode: Mode) -> FunctionResult:
    problem = _what_is_wrong(function, programs)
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
    ) -> None:
        if beam < 1:
            raise InputError("the beam must be at least 1")
        self.folder = shipped_folder(level or 0) if model is None else Path(model)
        self.model, self.beam = Model.load(self.folder), beam
        if level not in (None, self.model.level):
            raise InputError(
                f"the model in {self.folder} writes -O{self.model.level}, not -O{level}"
            )
        if (self.model.representation, self.model.vocabulary.operations) != (
            compact.NAME,
            native.OPERATIONS,
        ):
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
        if mode is Mode.UNCHECKED:
            results = map(_install_guess, functions, search(self.model, functions, self.beam))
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
            found = search(self.model, [functions[number] for number in waiting], beam)
            for number, programs in zip(waiting, found, strict=True):
                function = functions[number]
                if program := _exact_one(function, programs):
                    function.install(program)
                    results[number] = _result(function, Author.MODEL, confirmed=True)
                elif beam == self.beam:
                    results[number] = _give_up(function, programs, mode)
        return [results[number] for number in range(len(functions))]
