"""Runs a compiler's command line. Clang's driver plans the jobs, so every flag means what it does
to Clang. A job that compiles C goes through the model, and any other is run as it is."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

from codegen_ll import native
from codegen_ll.driver.flags import is_unsupported, values_of, words_of
from codegen_ll.driver.models import Models
from codegen_ll.driver.settings import Settings, split_off_settings
from codegen_ll.driver.tally import Tally
from codegen_ll.levels import Level
from codegen_ll.native import CFile, Flag
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.guard import check_outputs

if TYPE_CHECKING:
    from codegen_ll.translation import Translation

_ACTION = "<action group>"
_MAKES_CODE = ("-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc")
_SIDE_OUTPUTS = ("-dependency-file", "-serialize-diagnostic-file")
_SOURCE_SUFFIXES = (".c", ".h", ".hh", ".cpp", ".cc", ".cxx", ".c++", ".C", ".hpp")


def clang_program() -> str:
    if not native.CLANG_PATH:
        raise InputError("cc needs the program clang-19 on the PATH, to make objects and to link")
    return native.CLANG_PATH


def _read_stdin() -> bytes:
    with open(0, "rb", closefd=False) as stdin:
        return stdin.read(native.LARGEST_FILE + 1)


class _Job:
    """One job that Clang's driver planned. Flags are parsed only for `clang -cc1` jobs."""

    def __init__(self, command: Sequence[str]) -> None:
        self.program = command[0]
        is_front_end = "-cc1" in command[1:2]
        self.flags = native.parse_flags(command[2:], for_front_end=True) if is_front_end else []
        self.action = next((one.name for one in self.flags[::-1] if _ACTION in one.groups), "")
        self.language = "".join(values_of(self.flags, "-x")[-1:])

    @property
    def compiles_c(self) -> bool:
        return self.action in _MAKES_CODE and self.language in ("c", "cpp-output")

    def without(self, *names: str) -> list[str]:
        """The job's arguments, less the flags that have one of these names or groups."""
        kept = (flag for flag in self.flags if {flag.name, *flag.groups}.isdisjoint(names))
        return ["-cc1", *words_of(kept)]

    def run(
        self, arguments: Sequence[str], stdin: bytes | None = None, stderr: IO[bytes] | None = None
    ) -> int:
        # Descriptors stay open, as an input or an output may be /dev/fd/N.
        command = [self.program, *arguments]
        return subprocess.run(command, input=stdin, stderr=stderr, close_fds=False).returncode


def _flags_for_reference(job: _Job, level: Level) -> list[str]:
    """Flags that make the reference match the model's level, without changing any macro."""
    if level == 1:
        optimises = any("<O group>" in flag.groups and flag.name != "-O0" for flag in job.flags)
        return [] if optimises else ["-O1", "-fno-inline", "-U__OPTIMIZE__"]
    return ["-disable-lifetime-markers", *["-disable-O0-optnone"] * (level == "ssa")]


def _make_output(job: _Job, ir: str, level: Level | None, messages: IO[bytes]) -> int:
    """Runs the job on the module in place of the C. With a `level`, LLVM's optimiser is skipped."""
    arguments = job.without("<input>", "-x", "-v", "-discard-value-names", *_SIDE_OUTPUTS)
    module, from_stdin = ir.encode(), ["-x", "ir", "-"]
    if level not in (None, 0):
        # Skipping the passes also skips the inlining of `always_inline` functions, which C needs.
        # The pipeline of -O0 does only that, so run it first.
        triple = values_of(job.flags, "-triple")[-1]
        command = [job.program, "-cc1", "-triple", triple, "-O0", "-emit-llvm", "-o", "-"]
        inlined = subprocess.run(
            [*command, *from_stdin], input=module, stdout=subprocess.PIPE, stderr=messages
        )
        if inlined.returncode:
            return inlined.returncode
        module = inlined.stdout
        arguments += ["-disable-llvm-passes", *["-O1"] * (level == "ssa")]
    return job.run([*arguments, "-Wno-unknown-warning-option", *from_stdin], module, messages)


def _run_back_end(job: _Job, ir: str, level: Level | None, source: str, text: bytes | None) -> int:
    with TemporaryFile() as messages:
        status = _make_output(job, ir, level, messages)
        # An error here, as in inline assembly, would point into the IR. So compile the C with
        # Clang, whose message names the source line.
        if status and job.run(
            [*job.without("<input>", "-o"), "-w", "-o", os.devnull, source], text
        ):
            return status
        messages.seek(0)
        with open(2, "wb", closefd=False) as stderr:
            shutil.copyfileobj(messages, stderr)
    return status


def _say_why_incomplete(translation: "Translation") -> None:
    for one in translation.functions:
        if one.level is None:
            print(
                f"{one.file}:{one.line}: error: {one.name} has no body: {one.problem}",
                file=sys.stderr,
            )
    if translation.problem:
        problem = translation.problem.rstrip()
        print(f"{translation.path}: error: the module does not verify: {problem}", file=sys.stderr)


class _Build:
    def __init__(self, flags: Sequence[Flag], settings: Settings, models: Models) -> None:
        self._flags, self._settings, self._models = flags, settings, models
        self._inputs = [Path(name) for name in values_of(flags, "<input>", "--") if name != "-"]
        self.tally = Tally()

    def protect_sources(self, outputs: Sequence[str], *, may_be_source: bool = False) -> None:
        paths = [Path(name) for name in outputs if name != "-"]
        for path in paths:
            check_outputs([path], self._inputs, None)
            if not may_be_source and path.resolve().suffix in _SOURCE_SUFFIXES and path.is_file():
                raise InputError(f"{path} is a source file; choose another name to write to")

    def approve(self, command: list[str], outputs: list[str]) -> None:
        job = _Job(command)
        # Builds generate C files and headers with the preprocessor.
        self.protect_sources(outputs, may_be_source=job.action == "-E")
        self.protect_sources(values_of(job.flags, *_SIDE_OUTPUTS))
        if job.compiles_c and any(map(is_unsupported, job.flags)):
            # The user's own spelling is named, unless the flag came by -Xclang or its like.
            cause = next(filter(is_unsupported, [*self._flags, *job.flags]))
            raise InputError(f"cc does not support {cause.written}")

    def execute(self, command: list[str]) -> int:
        job = _Job(command)
        return self._compile(job) if job.compiles_c else job.run(command[1:])

    def _compile(self, job: _Job) -> int:
        from codegen_ll.translation import Author, Mode

        (name,) = values_of(job.flags, "<input>")
        # A pipe can be read only once, and two front ends need its text.
        if name == "-":
            path, text, source = Path("<stdin>"), _read_stdin(), "-"
        elif Path(name).is_fifo():
            path, text, source = Path(name), CFile(Path(name)).read(), "-"
        else:
            path, text, source = Path(name), None, name
        translator = self._models.translator(self._settings)
        flags = [
            *job.without("<input>", "-discard-value-names"),
            *_flags_for_reference(job, translator.proposer.level),
            source,
        ]
        # This goes first because it refuses the inputs on which Clang would run for hours.
        (outcome,) = translator.translate_all(
            [CFile(path, flags, text, with_unused=False)],
            Mode.UNCHECKED if self._settings.unchecked else Mode.FALLBACK,
        )
        if isinstance(outcome, CompileError) and outcome.is_past_a_limit:
            raise outcome
        # Clang itself gives the diagnostics that build scripts probe for, and writes -MD's file.
        front_end_only = ["-emit-llvm-only", "-disable-llvm-passes", source]
        if status := job.run([*job.without("<input>", _ACTION), *front_end_only], text):
            return status
        if isinstance(outcome, CompileError):
            raise outcome
        if not outcome.ok:
            _say_why_incomplete(outcome)
            return 1
        self.tally.files.append(name)
        self.tally.model += sum(one.author is Author.MODEL for one in outcome.functions)
        self.tally.clangs += [one.name for one in outcome.functions if one.author is Author.CLANG]
        self.tally.clang = len(self.tally.clangs)
        self.tally.levels += outcome.levels
        return _run_back_end(job, outcome.ir, self._settings.level, source, text)


def compile_and_link(arguments: Sequence[str], models: Models, tally: Path | None) -> int:
    settings, arguments = split_off_settings(native.expand_response_files(arguments, Path.cwd()))
    flags = native.parse_flags(arguments)
    build = _Build(flags, settings, models)
    build.protect_sources(values_of(flags, "-MJ"))  # The driver writes this while it plans.
    status = native.run_driver(clang_program(), arguments, build.approve, build.execute)
    if tally and build.tally.files and not status:
        build.tally.append_to(tally)
    return status
