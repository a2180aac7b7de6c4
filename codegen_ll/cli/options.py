"""Options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections.abc import Callable
from pathlib import Path, PosixPath

from codegen_ll import DEFAULT_BEAM, LEVELS, representations
from codegen_ll.levels import LADDER, Level
from codegen_ll.system.cores import usable_cores
from codegen_ll.system.files import STDOUT


def positive[Number: (int, float)](kind: type[Number]) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = kind(text)
        if not 0 < value < math.inf:
            raise ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text} is not 0 or a positive whole number")
    return int(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


class OutputFile(PosixPath):
    """Marks an option's value as a file that the command will write."""


def output_file(text: str) -> Path:
    """The type of an option that names an output. `-` is stdout."""
    path = OutputFile(STDOUT if text == "-" else text)
    if not path.parent.is_dir():
        raise ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def paths_in(arguments: Namespace) -> tuple[list[Path], list[Path]]:
    """The files that a command declares as outputs, and every other path that it is given."""
    paths = [
        one
        for value in vars(arguments).values()
        for one in (value if isinstance(value, list) else [value])
        if isinstance(one, Path)
    ]
    outputs: list[Path] = [path for path in paths if isinstance(path, OutputFile)]
    return outputs, [path for path in paths if not isinstance(path, OutputFile)]


def add_level(parser: _ActionsContainer, default: Level | None) -> None:
    by_name = {str(level): level for level in LADDER}
    parser.add_argument(
        "-O",
        dest="level",
        type=lambda name: by_name.get(name, name),
        choices=LADDER,
        default=default,
        help="the optimisation level",
    )


def add_compiler_flags(
    parser: ArgumentParser, default_level: Level | None = None, *, any_level: bool = False
) -> None:
    """Gathers `flags`, in the order given, and `level`."""
    group = parser.add_argument_group("compiler flags")
    if any_level:
        group.add_argument("-O", dest="level", choices=LEVELS, help="the optimisation level")
    else:
        add_level(group, default_level)
    for flag, name, meaning in (
        ("-I", "DIR", "search this folder for headers"),
        ("-isystem", "DIR", "search this folder for system headers"),
        ("-D", "NAME[=VALUE]", "define a macro"),
        ("-U", "NAME", "undefine a macro"),
        ("-include", "FILE", "include this file first"),
        ("-std", "STANDARD", "the C standard, as in -std=c99 (default: gnu17)"),
    ):
        group.add_argument(
            flag,
            dest="flags",
            action="append",
            type=_spelled(flag),
            default=[],
            metavar=name,
            help=meaning,
        )


def _spelled(flag: str) -> Callable[[str], str]:
    return lambda value: f"{flag}={value}" if flag == "-std" else flag + value


def add_sources(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        type=Path,
        metavar="SOURCE",
        help="a C file, a folder, an archive or a compile_commands.json",
    )


def add_representation(parser: ArgumentParser, *, graphs: bool = False) -> None:
    parser.add_argument(
        "--representation",
        choices=[*representations.NAMES, *[representations.GRAPHS] * graphs],
        default=representations.COMPACT,
        help="how C and IR are written" + "; graphs are for the embedding model" * graphs,
    )
    if graphs:
        add_reading(parser, "0,2")
        parser.add_argument(
            "--triplets",
            action="store_true",
            help="for graphs of C: add an equivalent rewrite and a mutant of each function",
        )


def _levels(text: str) -> list[str]:
    levels = [level.strip().removeprefix("-").removeprefix("O") for level in text.split(",")]
    if not set(levels) <= set(LEVELS):
        raise ArgumentTypeError(f"the levels are {', '.join(LEVELS)}")
    return list(dict.fromkeys(levels))


def add_reading(parser: ArgumentParser, levels: str) -> None:
    parser.add_argument(
        "--levels",
        type=_levels,
        default=levels,
        metavar="A,B",
        help="for graphs: the levels to compile at (default: %(default)s)",
    )
    parser.add_argument(
        "--raw-registers",
        action="store_true",
        help="for graphs: LLVM's numbers in place of BID-i and SID-i",
    )


def add_longest(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--longest", type=positive(int), metavar="N", help="leave out functions over N IR tokens"
    )


def add_jobs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        type=positive(int),
        default=usable_cores(),
        metavar="N",
        help="worker processes (default: one a core)",
    )


def add_time_limit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--time-limit",
        type=positive(float),
        default=120.0,
        metavar="SECONDS",
        help="give up on a file after this long (default: %(default)s)",
    )


def add_step_down(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--step-down",
        action="store_true",
        help="where the model fails, try the model of the next level down (-O1, -Ossa, -O0)",
    )
    parser.add_argument(
        "--lower-model",
        dest="lower_models",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="step down to this model, in place of the shipped one of its level",
    )


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        "--model_path",
        type=Path,
        metavar="DIR",
        help="a model or run folder (default: the shipped model)",
    )
    parser.add_argument(
        "--beam",
        "--beam_size",
        type=positive(int),
        default=DEFAULT_BEAM,
        metavar="N",
        help="hypotheses kept for each function (default: %(default)s)",
    )
