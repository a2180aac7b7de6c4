"""Reads a compile_commands.json: which files a build compiles, and with which flags.

Each flag is kept, dropped as irrelevant to the C's meaning, or refused. An allow-list decides what
is kept, so no flag of a database can run a program, load code or write a file.
"""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codegen_ll import native
from codegen_ll.driver.flags import is_our_target, is_unsupported, read_flags, values_of
from codegen_ll.native import Flag
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import reading

# Below, sets hold the names of flags and of Clang's option groups, and tuples hold name prefixes.
_HELD = {
    "<Preprocessor group>", "<f group>", "<f (clang-only) group>", "<m group>", "-std=", "-ansi",
    "-pthread", "-undef", "-stdlib=", "--target=", "--sysroot=", "--gcc-toolchain=",
    "--gcc-install-dir=", "-B", "-F", "-nostdlibinc", "--system-header-prefix=",
    "--no-system-header-prefix=",
}  # fmt: skip
# These choose the output, the diagnostics, the optimisation and the debug information.
_IRRELEVANT = {
    "<action group>", "<M group>", "<d group>", "<O group>", "<g group>", "<W/R group>",
    "<pedantic group>", "<input>", "--", "-x", "-o", "-w", "-v", "-H", "-C", "-CC", "-P", "-pipe",
    "-Wa,", "-Xassembler", "--param", "-no-pie", "-save-temps=", "-save-stats=", "-dumpdir",
    "-serialize-diagnostics", "-dependency-file", "-Qunused-arguments", "-no-canonical-prefixes",
    "--no-default-config", "-fno-pch-timestamp", "-fdiscard-value-names",
}  # fmt: skip
_IRRELEVANT_NAMES = (
    "-fdiagnostics-", "-fdebug-", "-ffile-compilation-dir", "-ftime-", "-fproc-stat-report",
    "-fstack-usage", "-fcrash-diagnostics", "-fsave-optimization-record", "-foptimization-record",
    "-flto", "-fthin", "-ffat-lto", "-fwhole-program-vtables", "-fembed-bitcode",
)  # fmt: skip
# Clang runs tools to find a device, and writes a cache of modules.
_UNSAFE = {"<offload group>", "<CUDA group>", "<HIP group>", "<SYCL group>", "<HLSL group>"}
_UNSAFE_NAMES = ("-fmodule", "-fimplicit-module", "-fcxx-modules")
_TAKE_A_PATH = {
    "-I", "-F", "-B", "-isystem", "-isystem-after", "-cxx-isystem", "-stdlib++-isystem", "-iquote",
    "-idirafter", "-iprefix", "-isysroot", "--sysroot=", "--gcc-toolchain=", "--gcc-install-dir=",
    "--embed-dir=", "-ivfsoverlay",
}  # fmt: skip
_LANGUAGES = {".c": "c", ".i": "cpp-output", ".cl": "cl"} | dict.fromkeys(
    native.CPP_SUFFIXES, "c++"
)
_COMPILER = re.compile(r"(?:(.+)-)?(cc|gcc|clang|cl|(?:c|g|clang)\+\+)(?:-[\d.]+)?(?:\.exe)?")


@dataclass(frozen=True)
class Entry:
    directory: Path
    file: str
    flags: Sequence[str]
    """For Clang's driver, with absolute paths."""
    problem: str = ""
    """Why the entry's command cannot be used; empty if it can."""


def _holds(flag: Flag) -> bool:
    """Whether to keep the flag. Raises InputError if it can be neither kept nor dropped."""
    kinds = {flag.name, *flag.groups}
    if flag.name == "<unknown>":
        raise InputError(f"Clang does not know the flag {flag.written}")
    if not (is_unsupported(flag) or kinds & _UNSAFE or flag.name.startswith(_UNSAFE_NAMES)):
        if flag.name in _HELD:
            return True
        if kinds & _IRRELEVANT or flag.is_for_linker or flag.name.startswith(_IRRELEVANT_NAMES):
            return False
        if kinds & _HELD:
            return True
    raise InputError(f"the flag {flag.written} is not supported")


def _portable_words(flag: Flag, directory: Path) -> list[str]:
    """The flag with its path made absolute, so that it works outside `directory`."""
    if flag.name not in _TAKE_A_PATH:
        return flag.words
    (value,) = flag.values
    if value and not value.startswith("="):  # `=` stands for the sysroot.
        is_prefix_folder = flag.name == "-iprefix" and value.endswith("/")
        value = str(directory / value) + "/" * is_prefix_folder
    return [flag.name + value] if flag.name.endswith("=") else [flag.name, value]


def _for_front_end(words: Sequence[str]) -> list[str]:
    return [part for word in words for part in ("-Xclang", word)]


def _held_words(flags: Sequence[Flag], directory: Path) -> Iterator[list[str]]:
    levels = [flag for flag in flags if "<O group>" in flag.groups]
    for flag in flags:
        if flag.name == "-Ofast" and flag is levels[-1]:
            yield ["-ffast-math"]
        elif flag.name == "-ffile-prefix-map=":  # Its other half is for debug information.
            yield [f"-fmacro-prefix-map={flag.values[0]}"]
        elif flag.name == "-include-pch":  # It may not exist yet, and it fits one level only.
            yield ["-include", str((directory / flag.values[0]).with_suffix(""))]
        elif _holds(flag):
            yield _portable_words(flag, directory)


def _meaningful_flags(flags: Sequence[Flag], directory: Path) -> list[str]:
    # `-Wp,-MD,FILE` is a form of its own, in which FILE is no input.
    flags = [one for one in flags if not one.written.startswith(("-Wp,-MD", "-Wp,-MMD"))]
    own = [flag for flag in flags if flag.name not in ("-Wp,", "-Xpreprocessor", "-Xclang")]
    passed_on = [*values_of(flags, "-Wp,", "-Xpreprocessor"), *values_of(flags, "-Xclang")]
    front_end = native.parse_flags(passed_on, for_front_end=True)
    searched = ["", *values_of(flags, "-iquote"), *values_of([*flags, *front_end], "-I")]
    words: list[str] = []
    headers: list[tuple[str, str]] = []
    for group in (own, front_end):
        for held in _held_words(group, directory):
            if held[0] in ("-include", "-imacros"):
                found = (directory / folder / held[1] for folder in searched)
                headers.append((held[0], str(next(filter(Path.is_file, found), held[1]))))
            else:
                words += held if group is own else _for_front_end(held)
    # Given a plain -include, the driver would take a precompiled header that lies beside it.
    return [*words, *_for_front_end([word for pair in dict.fromkeys(headers) for word in pair])]


def _check_compiler(arguments: Sequence[str], flags: Sequence[Flag], file: str) -> None:
    """Refuses an entry whose compiler's name or `-x` implies another target, language or syntax."""
    expected = _LANGUAGES.get(Path(file).suffix)
    language = "".join(values_of(flags, "-x")[-1:]).removesuffix("-header")
    if expected and language not in ("", "none", expected):
        raise InputError(f"the flag -x {language} is not supported for a file of this name")
    # The compiler may come after a launcher, such as ccache.
    for match in filter(None, (_COMPILER.fullmatch(Path(word).name) for word in arguments[:2])):
        target, kind = match[1] or "", match[2]
        if kind == "cl":
            raise InputError(f"the flags of {match[0]} are not supported")
        if re.search("linux|eabi|elf|mingw|darwin|avr", target) and not is_our_target(target):
            raise InputError(f"{match[0]} compiles for another target than x86-64 Linux")
        if "++" in kind and expected == "c" and language != "c":
            raise InputError(f"{match[0]} compiles this file as C++")


def _read_entry(entry: dict[str, Any], home: Path) -> Entry:
    directory, file = home, entry["file"]
    try:
        with reading("its entry in the database"):
            directory = home / entry["directory"]
            arguments = entry.get("arguments") or shlex.split(entry["command"])
            if not isinstance(arguments, list) or "\0" in "".join(arguments):
                raise ValueError("the arguments are not a list of words")
            flags = read_flags(arguments[1:], directory)
            for name in values_of(flags, "<input>"):
                if name.startswith("@"):
                    raise InputError(f"the response file {directory / name[1:]} does not exist")
            _check_compiler(arguments, flags, file)
            return Entry(directory, file, _meaningful_flags(flags, directory))
    except InputError as error:
        return Entry(directory, file, [], str(error))


def read_database(database: Path, suffixes: tuple[str, ...]) -> Iterator[Entry]:
    """The entries of files with these suffixes. A bad entry fails only its own file."""
    home = database.resolve().parent
    with reading(str(database)):
        entries = json.loads(database.read_bytes())
    if not isinstance(entries, list):
        raise InputError(f"{database} is not a compile_commands.json, which holds a list")
    for number, entry in enumerate(entries, 1):
        if not (isinstance(entry, dict) and isinstance(entry.get("file"), str)):
            yield Entry(home, f"{database.name}, entry {number}", [], "the entry names no file")
        elif entry["file"].endswith(suffixes):
            yield _read_entry(entry, home)
