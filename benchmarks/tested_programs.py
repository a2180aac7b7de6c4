"""Checks the execution check from outside: programs built with the bodies that it accepts must pass
their own tests as machine code.

    python benchmarks/tested_programs.py lua lua/compile_commands.json --tests lua/testes
    python benchmarks/tested_programs.py zlib zlib/compile_commands.json
    python benchmarks/tested_programs.py libyaml libyaml/compile_commands.json
    python benchmarks/tested_programs.py programs c-testsuite/tests/single-exec

Each file is translated as by `translate -O1 --accept tested --fallback clang`. Clang compiles the
IR at -O0, and again at -O2, where false hints take effect. With `programs`, each file is a program
that must print what Clang's own build prints; it counts if that build ends within a second.
"""

import argparse
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from sets import sample

from codegen_ll import native
from codegen_ll.system.errors import CompileError
from codegen_ll.translation import Author, Mode, Translator

LEVELS = ("-O0", "-O2")
YAML_DRIVERS = ("run-scanner", "run-parser", "run-loader", "run-emitter", "run-dumper",
                "example-reformatter", "example-reformatter-alt", "example-deconstructor",
                "run-parser-test-suite")  # fmt: skip
Argument = str | Path


def clang(*arguments: Argument) -> None:
    subprocess.run([str(native.CLANG_PATH), "-Wno-everything", *arguments], check=True)


def run(
    command: Sequence[Argument], folder: Path, given: bytes = b"", seconds: float = 600
) -> tuple[int | None, bytes]:
    """The exit status, or None after a timeout, and what was printed."""
    try:
        done = subprocess.run(
            command, cwd=folder, input=given, capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        return None, b""
    return done.returncode, done.stdout


def link(folder: Path, name: str, *inputs: Argument) -> Path:
    clang(*inputs, "-o", folder / name, "-lm")
    return folder / name


def translate(files: Sequence[native.CFile], folder: Path, counts: Counter[str]) -> list[Path]:
    modules = []
    for outcome in Translator(level=1, accept_tested=True).translate_all(files, Mode.FALLBACK):
        if isinstance(outcome, CompileError):
            raise outcome
        counts.update(
            str(one.check) if one.author is Author.MODEL else "Clang's" for one in outcome.functions
        )
        modules.append(folder / f"{outcome.path.stem}.ll")
        modules[-1].write_text(outcome.ir)
    return modules


def without(objects: Sequence[Path], *names: str) -> list[Path]:
    return [one for one in objects if one.stem not in names]


def test_lua(objects: Sequence[Path], folder: Path, tests: Path) -> Iterator[tuple[str, bool]]:
    lua = link(folder, "lua", *without(objects, "luac"), "-Wl,-E")
    copy = shutil.copytree(tests, folder / "testes")
    status, printed = run([lua, "-e_U=true", "all.lua"], copy)
    yield "all.lua", status == 0 and b"final OK" in printed
    luac = link(folder, "luac", *without(objects, "lua"))
    compiled = run([luac, "-l", "-l", "-o", "pm.out", "pm.lua"], copy)[0] == 0
    yield "luac", compiled and run([lua, "pm.out"], copy)[0] == 0


def test_zlib(objects: Sequence[Path], folder: Path, _: Path) -> Iterator[tuple[str, bool]]:
    library = without(objects, "example", "infcover", "minigzip")
    for name in ("example", "infcover"):
        yield name, run([link(folder, name, folder / f"{name}.o", *library)], folder)[0] == 0
    minigzip = link(folder, "minigzip", folder / "minigzip.o", *library)
    data = minigzip.read_bytes()
    for option in ("-1", "-6", "-9", "-f", "-h", "-r"):
        packed = run([minigzip, option], folder, data)[1]
        unpacked = [run([program, "-d"], folder, packed)[1] for program in (minigzip, "gzip")]
        yield f"minigzip {option}", unpacked == [data, data]


def test_libyaml(objects: Sequence[Path], folder: Path, tree: Path) -> Iterator[tuple[str, bool]]:
    """Its two tests, and its drivers on its examples, which must print what Clang's builds do."""
    flags, own = sample(tree / "compile_commands.json", 1)[0].file.flags, folder / "clang.so"
    clang(*flags, "-shared", "-fPIC", *sorted(tree.glob("src/*.c")), "-o", own)
    for name in ("test-version", "test-reader", *YAML_DRIVERS):
        clang(*flags, "-c", tree / "tests" / f"{name}.c", "-o", driver := folder / f"{name}.o")
        programs = link(folder, name, driver, *objects), link(folder, "clangs", driver, own)
        if name not in YAML_DRIVERS:
            yield name, run([programs[0]], folder)[0] == 0
            continue
        same = True
        for path in sorted([*tree.glob("examples/*.yaml"), *tree.glob("regression-inputs/*")]):
            arguments = [path] if name.startswith("run-") else []
            ours, clangs = (run([one, *arguments], folder, path.read_bytes()) for one in programs)
            same &= ours == clangs
        yield name, same


PROJECTS = {"lua": test_lua, "zlib": test_zlib, "libyaml": test_libyaml}


def check_project(
    name: str, files: Sequence[native.CFile], tree: Path, folder: Path, counts: Counter[str]
) -> Iterator[tuple[str, bool]]:
    modules = translate(files, folder, counts)
    for level in LEVELS:
        (build := folder / level.lstrip("-")).mkdir()
        objects = [build / f"{module.stem}.o" for module in modules]
        for module, compiled in zip(modules, objects, strict=True):
            clang(level, "-c", module, "-o", compiled)
        for test, passed in PROJECTS[name](objects, build, tree):
            yield f"{test} at {level}", passed


def check_programs(
    files: Sequence[native.CFile], most: int | None, folder: Path, counts: Counter[str]
) -> Iterator[tuple[str, bool]]:
    chosen: list[tuple[native.CFile, tuple[int | None, bytes]]] = []
    for file in files:
        outcome = run([link(folder, "clangs", *file.flags, file.path)], folder, seconds=1)
        if outcome[0] == 0:
            chosen.append((file, outcome))
        if len(chosen) == most:
            break
    modules = translate([file for file, _ in chosen], folder, counts)
    for (file, expected), module in zip(chosen, modules, strict=True):
        builds = (link(folder, "ours", level, module) for level in LEVELS)
        yield file.path.name, all(run([one], folder, seconds=20) == expected for one in builds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=[*PROJECTS, "programs"])
    parser.add_argument("source", type=Path)
    parser.add_argument("--tests", type=Path, help="the folder of Lua's test suite")
    parser.add_argument("--most", type=int, help="stop at this many programs")
    arguments = parser.parse_args()
    source = arguments.source.resolve()
    files, counts = [one.file for one in sample(source, None)], Counter[str]()
    with TemporaryDirectory() as scratch:
        if arguments.kind == "programs":
            checks = check_programs(files, arguments.most, Path(scratch), counts)
        else:
            tree = arguments.tests or source.parent
            checks = check_project(arguments.kind, files, tree, Path(scratch), counts)
        results = dict(checks)
    failed = [name for name, passed in results.items() if not passed]
    print(f"{len(results) - len(failed)} of {len(results)} pass", *failed, sep="\nFAILS: ")
    print("functions:", ", ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
