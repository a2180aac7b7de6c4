"""Builds whole programs with `codegen-ll cc`, runs them, and compares with Clang's builds.

    python benchmarks/programs.py c-testsuite/tests/single-exec
    python benchmarks/programs.py csmith-programs/compile_commands.json

A program counts if Clang's own build of it ends in time and prints what NAME.c.expected holds,
where there is such a file.
"""

import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from sets import sample

from codegen_ll import native
from codegen_ll.driver import total


def printed(compiler: list[str], file: native.CFile, tally: Path, seconds: float) -> bytes | None:
    with TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        try:
            run(
                [*compiler, "-Wno-everything", *file.flags, file.path, "-lm"],
                env=os.environ | {"CODEGEN_LL_TALLY": str(tally)},
            )
            return run(["./a.out"], timeout=seconds).stdout
        except subprocess.SubprocessError:
            return None


def outcome(file: native.CFile, tally: Path) -> str:
    clangs, expected = (
        printed([native.CLANG_PATH], file, tally, 1),
        file.path.with_suffix(".c.expected"),
    )
    if clangs is None or (expected.exists() and clangs != expected.read_bytes()):
        return "fail as Clang builds them"
    same = printed([sys.executable, "-m", "codegen_ll", "cc"], file, tally, 10) == clangs
    return "print the same" if same else f"DIFFER: {file.path}"


if __name__ == "__main__":
    files = [source.file for source in sample(Path(sys.argv[1]).resolve(), None)]
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        tally = Path(scratch, "tally")
        for name, count in sorted(Counter(pool.map(partial(outcome, tally=tally), files)).items()):
            print(count, name)
        print(total(tally))
