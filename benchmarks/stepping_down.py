"""Builds zlib, Lua and CSmith's programs with `cc -O1 --step-down`, runs their tests, counts who
wrote their functions, and times zlib and Lua beside Clang's builds.

    python benchmarks/stepping_down.py --zlib trees/zlib --lua trees/lua5.4 --lua-tests lua/testes \
        --csmith 200

A CSmith program counts if Clang's own build of it ends within a second. Times are CPU seconds, the
least of three runs. `--flags=-Ossa` and the like measure another kind of build.
"""

import argparse
import json
import os
import resource
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from programs import printed
from sets import sample
from tested_programs import PROJECTS, link, without

from codegen_ll import native
from codegen_ll.driver import total
from codegen_ll.preprocessing.csmith import generate

CLANG = str(native.CLANG_PATH)
CLANGS_BUILDS = ("-O0", "-O1 -Xclang -disable-llvm-passes", "-O1 -fno-inline", "-O1")
"""The second runs -O1's back end on unoptimised IR. It is the baseline for the model's builds."""
SMALL_CSMITH = (
    "--max-funcs 2 --max-block-depth 2 --max-block-size 2 --max-expr-complexity 3 "
    "--max-array-dim 1 --max-struct-fields 4"
)
RUNS, BYTES_TO_COMPRESS = 3, 16 << 20


def objects_of(tree: Path, compiler: Sequence[str], folder: Path, jobs: int) -> list[Path]:
    def compile_one(file: native.CFile) -> Path:
        output = folder / f"{file.path.stem}.o"
        command = [*compiler, "-Wno-everything", *file.flags, "-c", file.path, "-o", output]
        environment = os.environ | {"CODEGEN_LL_TALLY": str(folder / "tally")}
        subprocess.run(command, check=True, env=environment)
        return output

    folder.mkdir(parents=True)
    files = [source.file for source in sample(tree / "compile_commands.json", None)]
    with ThreadPoolExecutor(jobs) as pool:
        return sorted(pool.map(compile_one, files))


def timed(command: Sequence[str | Path], given: bytes = b"") -> tuple[float, bytes]:
    seconds = []
    for _ in range(RUNS):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = subprocess.run(command, input=given, check=True, capture_output=True).stdout
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(seconds), output


def workloads(name: str, objects: Sequence[Path], tree: Path) -> Iterator[tuple[str, float, bytes]]:
    """Runs the project's workloads, and yields the name, the time and the output of each."""
    folder = objects[0].parent
    if name == "lua":
        lua = link(folder, "lua", *without(objects, "luac"))
        yield "workload.lua", *timed([lua, Path(__file__).with_name("workload.lua")])
        return
    minigzip = link(folder, "minigzip", *without(objects, "example", "infcover"))
    sources = b"".join(path.read_bytes() for path in sorted(tree.glob("*.c")))
    seconds, packed = timed([minigzip], sources * (BYTES_TO_COMPRESS // len(sources)))
    yield "compress", seconds, packed
    yield "decompress", *timed([minigzip, "-d"], packed)


def check_project(
    name: str, tree: Path, tests: Path, cc: Sequence[str], scratch: Path, jobs: int
) -> bool:
    ours = objects_of(tree, cc, folder := scratch / name / "ours", jobs)
    results = dict(PROJECTS[name](ours, folder, tests))
    print(f"{name}: {total(folder / 'tally')}")
    lines = (folder / "tally").read_text().splitlines()
    print("  Clang's:", *sorted(one for line in lines for one in json.loads(line)["clangs"]))
    builds = {
        f"clang {flags}": objects_of(tree, [CLANG, *flags.split()], scratch / name / flags, jobs)
        for flags in CLANGS_BUILDS
    }
    expected: dict[str, bytes] = {}
    for build, objects in (builds | {shlex.join(cc[3:]): ours}).items():
        for workload, seconds, output in workloads(name, objects, tree):
            results[f"{workload} prints the same"] = expected.setdefault(workload, output) == output
            print(f"  {seconds:6.2f} s  {workload:13} {build}", flush=True)
    return report(name, results)


def check_csmith(count: int, options: str, cc: Sequence[str], scratch: Path, jobs: int) -> bool:
    tally, seed = scratch / "tally", 0
    chosen: list[tuple[native.CFile, bytes]] = []
    while len(chosen) < count:
        seed += 1
        database = generate(scratch / f"csmith{seed}", range(seed, seed + 1), shlex.split(options))
        file = sample(database, None)[0].file
        if (expected := printed([CLANG], file, tally, 1)) is not None:
            chosen.append((file, expected))
    with ThreadPoolExecutor(jobs) as pool:
        outputs = pool.map(lambda one: printed([*cc], one[0], tally, 10), chosen)
        results = {
            file.path.name: output == expected
            for (file, expected), output in zip(chosen, outputs, strict=True)
        }
    print(f"CSmith: {total(tally)}")
    return report("CSmith", results)


def report(name: str, results: dict[str, bool]) -> bool:
    failed = [test for test, passed in results.items() if not passed]
    passed = f"{name}: {len(results) - len(failed)} of {len(results)} tests pass"
    print(passed, *failed, sep="\nFAILS: ", flush=True)
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--zlib", type=Path, metavar="TREE", help="it has a compile_commands.json")
    add("--lua", type=Path, metavar="TREE", help="it has a compile_commands.json")
    add("--lua-tests", type=Path, metavar="DIR", help="the folder of Lua's test suite")
    add("--csmith", type=int, default=0, metavar="N", help="the number of programs")
    add("--csmith-options", default=SMALL_CSMITH, help="default: %(default)s")
    add("--flags", default="-O1 --step-down", help="for cc (default: %(default)s)")
    add("--jobs", type=int, default=1)
    options = parser.parse_args()
    if options.lua and not options.lua_tests:
        parser.error("--lua needs --lua-tests")
    cc, passed = [sys.executable, "-m", "codegen_ll", "cc", *shlex.split(options.flags)], []
    with TemporaryDirectory() as folder:
        scratch, jobs = Path(folder), options.jobs
        for name, tree in (("zlib", options.zlib), ("lua", options.lua)):
            if tree:
                passed += [
                    check_project(name, tree.resolve(), options.lua_tests, cc, scratch, jobs)
                ]
        if options.csmith:
            passed += [check_csmith(options.csmith, options.csmith_options, cc, scratch, jobs)]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
