"""Has the model write each function of a file, and puts the module together."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import tee
from os import PathLike
from pathlib import Path

from codegen_ll import DEFAULT_BEAM, native
from codegen_ll.levels import Level
from codegen_ll.native import CFile
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.workers import Failure, batches_of, in_batches
from codegen_ll.translation.choosing import Choice, Chooser, Progress
from codegen_ll.translation.counterparts import Compiled, try_compiling
from codegen_ll.translation.proposals import Proposer
from codegen_ll.translation.results import Author, Check, FunctionResult, Mode, Translation
from codegen_ll.translation.rungs import AnyModel, load_rungs

BYTES_PER_GROUP, FILES_PER_GROUP = 400_000, 512
"""Files are compiled in groups of about this size, and their functions searched together."""
_TIMES_LARGER_ALONE = 3
_GENERATED = "Clang generates this function; the file has no C for it"


def groups_of[File](
    files: Iterable[File], size: Callable[[File], int], workers: int
) -> Iterator[list[File]]:
    """A group's search ends with its longest function nearly alone, so fewer groups take less time.

    Several workers need small groups, though, to share the files evenly.
    """
    most_bytes = BYTES_PER_GROUP * (1 if workers > 1 else _TIMES_LARGER_ALONE)
    return batches_of(files, size, most_bytes, FILES_PER_GROUP)


def _install(function: native.Function, choice: Choice, level: Level) -> str:
    """Returns why the function did not get the model's body; empty if it did."""
    if not choice.taken:
        return choice.problem
    body, exact = choice.bodies[0], choice.check is Check.EXACT
    try:
        if choice.level != level:
            function.install_from(choice.function, body, exact)
            return ""
        if choice.function is not function:
            function.reference()  # The body takes its labels and annotations from the reference.
        function.install(body, exact)
    except native.InvalidProgram as error:
        return str(error)
    return ""


class Translator:
    """Loads a model once: the shipped one for `level`, or `model`.

    With `step_down`, a function that the model gets wrong goes to the model of the next level down.
    That is the shipped one, unless it is among `lower_models`.
    """

    def __init__(
        self,
        model: AnyModel | None = None,
        *,
        level: Level | None = None,
        beam: int = DEFAULT_BEAM,
        accept_tested: bool = False,
        device: str = "cpu",
        step_down: bool = False,
        lower_models: Sequence[AnyModel] = (),
    ) -> None:
        if beam < 1:
            raise InputError("the beam must be at least 1")
        self.beam, self.accept_tested, self.device = beam, accept_tested, device
        self.step_down = step_down
        self.rungs = load_rungs(model, level, step_down, lower_models, device)

    @property
    def proposer(self) -> Proposer:
        """The model of the level asked for."""
        return self.rungs[0].proposer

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
        workers = jobs if jobs and self.device == "cpu" else 0
        groups = groups_of(sent, lambda file: file.size, workers)
        if workers:
            outcomes = in_batches(work, groups, workers, None)
        else:
            outcomes = (outcome for group in groups for outcome in work(group))
        for file, outcome in zip(given, outcomes, strict=True):
            yield outcome.in_file(file.path) if isinstance(outcome, Failure) else outcome

    def _translate_group(
        self, files: Sequence[CFile], mode: Mode, progress: Progress | None
    ) -> list[Translation | CompileError]:
        outcomes = [try_compiling(file, self.proposer.level) for file in files]
        chooser = Chooser(
            self.rungs, self.beam, mode is not Mode.UNCHECKED, self.accept_tested, self.device
        )
        compiled = [one for one in outcomes if isinstance(one, Compiled)]
        choices = iter(chooser.choose(compiled, progress or (lambda *_: None)))
        return [
            self._assemble(one, next(choices), mode) if isinstance(one, Compiled) else one
            for one in outcomes
        ]

    def _fill(self, function: native.Function, choice: Choice, mode: Mode) -> FunctionResult:
        result = partial(FunctionResult, function.name, function.file, function.line)
        if not (problem := _install(function, choice, self.proposer.level)):
            return result(Author.MODEL, choice.check, level=choice.level)
        if mode is Mode.FALLBACK:
            # Clang steps down too, so that all the optimisation in the module is the model's.
            function.mark_as_clangs(optimised=not self.step_down)
            return result(Author.CLANG, Check.NONE, problem, self.rungs[-1].level)
        function.leave_declared()
        return result(Author.NOBODY, Check.NONE, problem)

    def _assemble(self, compiled: Compiled, choices: Sequence[Choice], mode: Mode) -> Translation:
        results, path = [], compiled.file.path
        for function, choice in zip(compiled.functions, choices, strict=True):
            results.append(result := self._fill(function, choice, mode))
            if self.step_down and result.level is not None:
                function.mark_level(f"-O{result.level}")
        results += [
            FunctionResult(name, str(path), 0, Author.CLANG, Check.NONE, _GENERATED, 0)
            for name in compiled.unit.generated
        ]
        ir, problem = compiled.unit.finish()
        return Translation(path, mode, ir, results, problem)
