"""Translates whole programs with `--fallback clang`, runs them, and compares with Clang's builds.

    python benchmarks/programs.py c-testsuite/tests/single-exec
    python benchmarks/programs.py csmith-programs/compile_commands.json

A program counts if Clang's own build of it ends in time and prints what NAME.c.expected holds,
where there is such a file.
"""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from sets import sample

from codegen_ll import native
from codegen_ll.translation import CompileError, Mode, Translator


def printed(arguments: list[object], folder: Path) -> bytes | None:
    try:
        subprocess.run(
            [native.CLANG_PATH, "-Wno-everything", *arguments, "-lm"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        return subprocess.run(
            ["./a.out"], cwd=folder, check=True, capture_output=True, timeout=3
        ).stdout
    except subprocess.SubprocessError:
        return None


if __name__ == "__main__":
    files = [source.file for source in sample(Path(sys.argv[1]).resolve(), None)]
    counts = Counter[str]()
    for file, outcome in zip(files, Translator().translate_all(files, Mode.FALLBACK), strict=True):
        with TemporaryDirectory() as scratch:
            folder, expected = Path(scratch), file.path.with_suffix(".c.expected")
            clangs = printed([*file.flags, file.path], folder)
            if clangs is None or (expected.exists() and clangs != expected.read_bytes()):
                counts["programs that Clang's build fails"] += 1
                continue
            ours = None
            if not isinstance(outcome, CompileError):
                (folder / "out.ll").write_text(outcome.ir)
                ours = printed(["out.ll"], folder)
                counts.update(f"functions by {function.author}" for function in outcome.functions)
            counts[
                "programs that print the same" if ours == clangs else "programs that DIFFER"
            ] += 1
            if ours != clangs:
                print("differs:", file.path)
    for name, count in sorted(counts.items()):
        print(f"{name}: {count}")
