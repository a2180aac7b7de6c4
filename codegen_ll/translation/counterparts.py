"""Finds a file's functions as Clang compiles them at other levels.

Headers and programs test `__OPTIMIZE__`, so a file can be another program at another level. Here
the macros are always those of the level that was asked for.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from codegen_ll import native
from codegen_ll.levels import Level
from codegen_ll.native import CFile, Function
from codegen_ll.system.errors import CompileError

_MACROS_OF_O0 = ("-U__OPTIMIZE__", "-D__NO_INLINE__")
_MACROS_OF_O1 = ("-D__OPTIMIZE__", "-U__NO_INLINE__")
_TIME_OF_DAY = re.compile(rb'^"\d\d:\d\d:\d\d"$', re.MULTILINE)


def _with_flags(file: CFile, first: Sequence[str], last: Sequence[str] = ()) -> CFile:
    start = int(file.is_job)
    return replace(file, flags=[*file.flags[:start], *first, *file.flags[start:], *last])


def _ways_to_compile(file: CFile, asked: Level, level: Level) -> list[CFile]:
    """The file with flags that keep the macros of `asked` at `level`, the best way first."""
    if (asked == 1) == (level == 1):
        return [file]
    if level == 1:
        return [_with_flags(file, _MACROS_OF_O0)]
    # The second way keeps -O1's front end. The models of lower levels know its IR less well, but
    # it emits `extern inline` functions, and it serves where other flags change the macros.
    if file.is_job:
        return [
            _with_flags(file, _MACROS_OF_O1, ["-O0", "-disable-O0-optnone"]),
            _with_flags(file, ["-disable-lifetime-markers"]),
        ]
    return [
        _with_flags(file, _MACROS_OF_O1),
        _with_flags(file, ["-O1", "-Xclang", "-disable-lifetime-markers"]),
    ]


def _is_same_c(one: Function, other: Function) -> bool:
    return (
        one.preprocessed == other.preprocessed
        and one.declared_values() == other.declared_values()
        and len(one.tokens()) == len(other.tokens())
    )


class Compiled:
    """A file's unit at the level asked for. Other levels are compiled on first use."""

    def __init__(self, file: CFile, level: Level) -> None:
        self.file = replace(file, text=file.read())  # A pipe can be read only once.
        self.level, self.unit = level, native.compile_c(self.file, level)
        self.functions = self.unit.functions
        self._by_name: dict[tuple[Level, int], dict[str, Function]] = {}

    def at(self, function: Function, level: Level) -> Function | None:
        """The same C in a unit of its own at `level`; None if Clang does not compile it there."""
        for way, file in enumerate(_ways_to_compile(self.file, self.level, level)):
            if (level, way) not in self._by_name:
                unit = native.try_compiling(_with_flags(file, self._same_time()), level)
                functions = unit.functions if isinstance(unit, native.Unit) else []
                self._by_name[level, way] = {one.name: one for one in functions}
            found = self._by_name[level, way].get(function.name)
            if found and _is_same_c(function, found):
                return found
        return None

    def _same_time(self) -> list[str]:
        """Flags that keep `__TIME__` as it was at the first compilation."""
        times = {time for one in self.functions for time in _TIME_OF_DAY.findall(one.preprocessed)}
        if len(times) != 1:
            return []
        return ["-Wno-builtin-macro-redefined", f"-D__TIME__={os.fsdecode(times.pop())}"]


def try_compiling(file: CFile, level: Level) -> Compiled | CompileError:
    try:
        return Compiled(file, level)
    except CompileError as error:
        return error
