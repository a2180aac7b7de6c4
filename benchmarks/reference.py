"""Compares the reference with what the `clang-19` program emits for the whole file. At -Ossa,
the program `opt` runs the passes.

python benchmarks/reference.py SOURCE... [-Ossa|-O1] [--every N]
"""

import argparse
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codegen_ll import native
from codegen_ll.levels import Level, level_named
from codegen_ll.preprocessing.sources import listed
from codegen_ll.system.errors import CompileError

SSA_PASSES = ("-unreachableblockelim", "-passes=early-cse,mem2reg")
"""Only the legacy pass manager has the first, so `opt` runs twice."""


def outcomes(file: native.CFile, level: Level) -> Iterator[tuple[str, str]]:
    """The name of each function, and how Clang's module compares with its reference."""
    unit = native.compile_c(replace(file, with_unused=False), level)
    # At -O0, the only pass inlines `always_inline` functions, which the reference keeps.
    passes = ["-O1"] if level == 1 else ["-O0", "-Xclang", "-disable-llvm-passes"]
    command = [str(native.CLANG_PATH), "-std=gnu17", *file.flags, *passes, "-Wno-everything"]
    command += ["-S", "-emit-llvm", "-o", "-", str(file.path)]
    if level == "ssa":
        ir = subprocess.check_output([*command, "-Xclang", "-disable-O0-optnone"])
        opt = Path(str(native.CLANG_PATH)).resolve().with_name("opt")
        for option in SSA_PASSES:
            ir = subprocess.check_output([opt, option, "-S"], input=ir)
    else:
        ir = subprocess.check_output(command)
    module = native.ForeignModule(unit, ir)
    for function in unit.functions:
        comparison = function.compare(module)
        if comparison.exact:
            yield function.name, "exact"
        elif comparison.objection:
            yield f"{function.name}: {comparison.objection}", "equal but for a hint"
        else:
            yield function.name, "different" if comparison.text else "inlined or changed away"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("-O", dest="level", type=level_named, default=0)
    parser.add_argument("--every", type=int, default=1, help="take every Nth file")
    parser.add_argument("--list", action="store_true", help="name each function that is not exact")
    options = parser.parse_args(arguments)
    counts: Counter[str] = Counter()
    with listed(options.sources) as sources:
        for number in range(0, len(sources), options.every):
            file = sources[number].file
            try:
                for name, outcome in outcomes(file, options.level):
                    counts[outcome] += 1
                    if options.list and outcome != "exact":
                        print(f"{file.path}: {outcome}: {name}")
            except CompileError as error:
                print(error.first_line)
    for outcome, count in counts.most_common():
        print(f"{count:7} {count / counts.total():7.2%} {outcome}")


if __name__ == "__main__":
    main()
