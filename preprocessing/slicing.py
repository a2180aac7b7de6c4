"""Cuts a function out of its file, as C that compiles alone to the same reference."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from codegen_ll import native
from codegen_ll.levels import Level
from codegen_ll.native import CFile, Detail, Rendering
from codegen_ll.representations.difference import HEADING, difference
from codegen_ll.system.errors import CompileError

_NAME = Path("function.c")
# Line markers, blank lines, and pragmas that have no effect on the IR.
_NOISE = re.compile(
    rb"^[ \t]*(# \d.*|#ident.*|#pragma +(message|warning|mark|(end)?region|once"
    rb"|(GCC|clang) +(diagnostic|system_header|poison|warning))\b.*)?\n",
    re.MULTILINE,
)
# Old C relies on these, which we allow and Clang 19 treats as errors by default.
_LENIENCIES = (
    "implicit-function-declaration",
    "implicit-int",
    "int-conversion",
    "incompatible-function-pointer-types",
    "return-mismatch",
)
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
# LLVM makes the name of a static local or a compound literal unique with a count over the module.
_COUNTED_NAME = re.compile(r"(@(?!data\.|llvm\.)[\w$]*\.[\w$]+)(\.\d+)?\b")


class NotSeparable(Exception):
    """No slice of the file gives the function the reference that it has in the file."""


@dataclass(frozen=True)
class StandAlone:
    c: str
    flags: Sequence[str]
    """The build's flags that change the meaning of `c`, such as -fwrapv."""
    unit: native.Unit
    function: native.Function
    """Compiled from `c`."""


def _language_flags(flags: Sequence[str]) -> list[str]:
    """The flags that can still matter once the text has been preprocessed."""
    return [
        "".join(flag.words)
        for flag in native.parse_flags(flags)
        if flag.name in ("-std=", "-ansi")
        or (flag.name.startswith(("-f", "-m")) and len(flag.words) == 1 and "/" not in flag.written)
    ]


def _as_text(c: bytes) -> str:
    """Escapes bytes that are not UTF-8. They occur only in literals, where that is harmless."""
    text = c.decode(errors="surrogateescape")
    return _UNDECODED_BYTE.sub(lambda byte: f"\\{ord(byte[0]) & 0xFF:o}", text)


def _comparable(function: native.Function) -> str:
    """The reference, with names such as `@f.count.3` renumbered in the order of their first use."""
    numbers: dict[str, int] = {}
    return _COUNTED_NAME.sub(
        lambda name: f"{name[1]}.{numbers.setdefault(name[0], len(numbers))}",
        function.reference(Rendering.COMMON),
    )


class Slicer:
    """For the functions of one file, at one level."""

    def __init__(self, file: CFile, level: Level) -> None:
        self._file, self._level = file, level
        self._flags_that_sufficed: list[list[str]] = [[]]

    @cached_property
    def _build_flags(self) -> list[str]:
        return _language_flags(self._file.flags)

    @cached_property
    def outline(self) -> native.Outline:
        text = _NOISE.sub(b"", native.preprocess_c(self._file, self._level))
        return native.outline_c(CFile(self._file.path, self._build_flags, text))

    def stand_alone(self, function: native.Function) -> StandAlone:
        """The smallest slice of the file that compiles to the function's reference."""
        wanted, problem = _comparable(function), "its definition was not found"
        for c in self._slices(function.name):
            for flags in self._flags_to_try():
                try:
                    alone = self._checked(c, flags, function.name, wanted)
                except NotSeparable as error:
                    problem = str(error)
                    continue
                if flags not in self._flags_that_sufficed:
                    alone = self._with_fewest_flags(alone, c, wanted)
                    self._flags_that_sufficed.append([*alone.flags])
                return alone
        raise NotSeparable(problem)

    def _slices(self, name: str) -> Iterator[str]:
        previous = b""
        for detail in Detail.__members__.values():
            try:
                c = self.outline.slice(name, detail)
            except CompileError as error:
                raise NotSeparable(f"once preprocessed: {error.first_line}") from None
            if c != previous:
                yield _as_text(previous := c)

    def _flags_to_try(self) -> list[list[str]]:
        known = self._flags_that_sufficed
        return known if self._build_flags in known else [*known, self._build_flags]

    def _with_fewest_flags(self, alone: StandAlone, c: str, wanted: str) -> StandAlone:
        for flag in dict.fromkeys(alone.flags):
            others = [other for other in alone.flags if other != flag]
            with suppress(NotSeparable):
                alone = self._checked(c, others, alone.function.name, wanted)
        return alone

    def _checked(self, c: str, flags: Sequence[str], name: str, wanted: str) -> StandAlone:
        try:
            c, unit = self._compiled_as_clang_does(c, flags)
        except CompileError as error:
            raise NotSeparable(error.first_line) from None
        function = next((one for one in unit.functions if one.name == name), None)
        if not function:
            raise NotSeparable("Clang does not emit it")
        if (found := _comparable(function)) != wanted:
            changes = difference(wanted, found).removeprefix(HEADING)
            raise NotSeparable(f"its IR is not the same alone (+) as in its file (-){changes}")
        return StandAlone(c, flags, unit, function)

    def _compiled_as_clang_does(self, c: str, flags: Sequence[str]) -> tuple[str, native.Unit]:
        """Compiles `c` strictly, and returns it with a pragma for each leniency that it needs."""

        def compiled(errors: Sequence[str]) -> native.Unit | CompileError:
            strict = [f"-Werror={error}" for error in errors]
            return native.try_compiling(CFile(_NAME, [*flags, *strict], c.encode()), self._level)

        if isinstance(unit := compiled(_LENIENCIES), native.Unit):
            return c, unit
        if isinstance(unit := compiled([]), CompileError):
            raise unit
        needed = [one for one in _LENIENCIES if isinstance(compiled([one]), CompileError)]
        return "".join(f'#pragma clang diagnostic ignored "-W{one}"\n' for one in needed) + c, unit
