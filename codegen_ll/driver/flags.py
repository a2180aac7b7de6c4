"""What `cc` and compile_commands.json have in common: how flags are read, and which are refused."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from codegen_ll import native
from codegen_ll.native import Flag

# Prefixes of flag names, for both the driver and the front end.
_INSTRUMENTING = (
    "-fsanitize=", "-fsanitize-coverage", "-fprofile-generate", "-fprofile-instr", "-fprofile-use",
    "-fprofile-arcs", "-fcs-profile", "-fmemory-profile", "-fcoverage-mapping", "-ftest-coverage",
    "-coverage",
)  # fmt: skip
_PLUG_INS = ("-fplugin", "-fpass-plugin", "-load", "-plugin", "-add-plugin")
_OTHER_CODE = ("-fblocks", "-fopenmp-targets", "-m32", "-m16", "-mx32")
_OUR_TARGET = re.compile(r"(x86_64|amd64)(-\w+)?-linux(-gnu|-musl)?")


def read_flags(arguments: Sequence[str], directory: Path) -> list[Flag]:
    """Reads the arguments of a compiler that is started in `directory`."""
    return native.parse_flags(native.expand_response_files(arguments, directory))


def words_of(flags: Iterable[Flag]) -> list[str]:
    return [word for flag in flags for word in flag.words]


def values_of(flags: Iterable[Flag], *names: str) -> list[str]:
    return [value for flag in flags if flag.name in names for value in flag.values]


def is_our_target(triple: str) -> bool:
    return bool(_OUR_TARGET.fullmatch(triple))


def is_unsupported(flag: Flag) -> bool:
    """Whether it adds code that is not in the source, loads a plug-in or names another target."""
    if flag.name in ("--target=", "-triple"):
        return not is_our_target(flag.values[0])
    return flag.name.startswith(_INSTRUMENTING + _PLUG_INS + _OTHER_CODE)
