"""Times each feature beside its peer, in CPU time, and prints one table.

    python benchmarks/speed.py --project trees/zlib/compile_commands.json --angha angha-small

`--rows` picks some of the table. A row whose input is not given is left out. Commands run with
Python's bytecode cached, as it is after an ordinary installation.
"""

import os
import shlex
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import peers
from peers import cpu_seconds
from sets import poj_as_ir, sample

from codegen_ll import native
from codegen_ll.embedding import Embedder
from codegen_ll.nn.shape import Shape
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.translation import CFile, Translator

ROWS = (
    "translate",
    "cc",
    "serve",
    "evaluate",
    "large",
    "short",
    "decoding",
    "preprocess",
    "embed",
    "growth",
)
PROJECT_ROWS = ROWS[:4]
COMMAND = (sys.executable, "-m", "codegen_ll")
CLANG, AS_IR = "`clang-19 -c -O0`", ("-S", "-emit-llvm")
SMALL, LARGE = 100, 3000
MOST = 10_000  # a tenth of this already fills a group of files, so peak memory should not grow
PAPER, PAPER_WORDS, PAPER_SAMPLE = Shape(1024, 6, 6, head_width=128, expansion=4), 32000, 16


def process(*command: object) -> tuple[float, float]:
    """CPU seconds, and the peak megabytes of its largest process."""
    # A child inherits this process's peak memory, so a small process starts and measures it.
    measure = (
        "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "_, status, used = os.wait4(child, 0);"
        "print(status, used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", measure, *map(str, command)], capture_output=True, text=True
    )
    status, seconds, kilobytes = map(float, done.stdout.split()[-3:])
    if os.waitstatus_to_exitcode(int(status)) not in (0, 1):
        raise SystemExit(done.stderr)
    return seconds, kilobytes / 1024


def command(*arguments: object) -> tuple[float, float]:
    return process(*COMMAND, *arguments)


def cache_bytecode(scratch: Path) -> None:
    """Without a cache, compiling Python's modules would more than double a command's start-up."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
    (file := scratch / "small.c").write_text("int f(void) { return 0; }")
    command("translate", file, "--jobs", 1)
    command("cc", "--serve", *COMMAND, "cc", "-c", file, "-o", scratch / "a.o")


def row(work: str, size: str, ours: float, peer: str, theirs: float) -> None:
    print(
        f"| {work} | {size} | {ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:.3g} |",
        flush=True,
    )


def functions_of(files: Sequence[CFile]) -> list[native.Function]:
    return [function for file in files for function in native.compile_c(file).functions]


def files_of(project: Path, count: int | None = None) -> list[CFile]:
    """The project's files that Clang compiles."""
    files = (source.file for source in sample(project, count))
    return [file for file in files if isinstance(native.try_compiling(file, 0), native.Unit)]


def whole_project(project: Path, scratch: Path, rows: Sequence[str]) -> None:
    files, by_flags = files_of(project), defaultdict(list)
    for file in files:
        # A database's `-include` comes wrapped in `-Xclang`, which `translate` does not take.
        by_flags[tuple(flag for flag in file.flags if flag != "-Xclang")].append(file.path)
    cc = [*COMMAND, "cc", "-c", "-O0", "-o", str(scratch / "a.o")]
    (script := scratch / "build.sh").write_text(
        "".join(f"{shlex.join([*cc, *file.flags, str(file.path)])} || exit 2\n" for file in files)
    )
    size, ours = f"{project.parent.name}, {len(files)} files", {}
    # Clang is timed before and after, as a shared machine's speed drifts.
    theirs = peers.clang_seconds(files, "-c", "-O0") / 2
    if "translate" in rows or "evaluate" in rows:
        runs = [
            command("translate", *flags, *paths, "-o", mkdtemp(dir=scratch), "--jobs", 1)
            for flags, paths in by_flags.items()
        ]
        translate, memory = sum(seconds for seconds, _ in runs), max(peak for _, peak in runs)
        ours[f"`translate`, in {memory:.0f} MB"] = translate
    if "cc" in rows:
        ours["`cc`, file by file"] = process("/bin/sh", script)[0]
    if "serve" in rows:
        ours["`cc --serve`, file by file"] = command("cc", "--serve", "/bin/sh", script)[0]
    theirs += peers.clang_seconds(files, "-c", "-O0") / 2
    for work, seconds in ours.items():
        row(work, size, seconds, CLANG, theirs)
    if "evaluate" in rows:
        evaluate = command("evaluate", project, "--jobs", 1)[0]
        row("`evaluate`", size, evaluate, "`translate`", translate)


def large_file(path: Path, scratch: Path) -> None:
    ours, memory = command("translate", path, "-o", scratch / "large.ll")
    theirs = peers.clang_seconds([CFile(path)], "-c", "-O0")
    row(f"`translate`, in {memory:.0f} MB", path.name, ours, CLANG, theirs)


def translating(files: Sequence[CFile], scratch: Path) -> None:
    paper = [
        (len(source_words(one)), len(representation("prefix").encode(one).words))
        for one in functions_of(files[:PAPER_SAMPLE])
    ]
    each = peers.CTranslate2(PAPER, PAPER_WORDS).seconds(paper, 1) / len(paper)
    for count in (SMALL, LARGE):
        paths, size = [file.path for file in files[:count]], f"{count:,} files"
        ours = command("translate", *paths, "-o", mkdtemp(dir=scratch))[0]
        row("`translate`", size, ours, "the paper's shape", each * count)
        api = cpu_seconds(lambda count=count: list(Translator().translate_all(files[:count])))
        row("`Translator`", size, api, "the paper's shape", each * count)
        row(
            "`evaluate --no-execution`",
            size,
            command("evaluate", *paths, "--no-execution")[0],
            "`translate`",
            ours,
        )
    cold, memory = min(command("translate", files[0].path) for _ in range(3))
    torch = min(process(sys.executable, "-c", "import torch")[0] for _ in range(3))
    row(f"`translate`, cold, in {memory:.0f} MB", "1 file", cold, "`import torch`", torch)


def decoding(name: str, functions: Sequence[native.Function], device: str = "cpu") -> None:
    proposer = Translator(device=device).proposer
    shape, words = proposer.model.shape, len(proposer.model.vocabulary.pieces)
    found = zip(functions, proposer.propose(functions, 1), strict=True)
    lengths = [
        (len(function.tokens()), len(programs[0])) for function, programs in found if programs
    ]
    size = f"{len(functions):,} {name}"
    if device == "cuda":
        start = time.perf_counter()
        proposer.propose(functions, 1)
        return row(
            "decoding on a GPU, by the clock",
            size,
            time.perf_counter() - start,
            "`generate`",
            peers.generate_seconds(shape, words, lengths, device),
        )
    peer = peers.CTranslate2(shape, words)
    for beam in (1, 4):
        ours = cpu_seconds(lambda beam=beam: proposer.propose(functions, beam))
        row(
            f"decoding, beam {beam}",
            size,
            ours,
            "CTranslate2",
            peer.seconds(lengths, beam),
        )


def preprocessing(files: Sequence[CFile], project: Path, scratch: Path) -> None:
    each = peers.clang_seconds(files[: 2 * SMALL], *AS_IR) / (2 * SMALL)
    for count in (SMALL, LARGE):
        ours = command(
            "preprocess", *(file.path for file in files[:count]), "-o", mkdtemp(dir=scratch)
        )[0]
        row("`preprocess`", f"{count:,} files", ours, "`clang-19` a file", each * count)
    own = files_of(project)
    ours = command("preprocess", project, "-o", mkdtemp(dir=scratch))[0]
    row(
        "`preprocess`",
        project.parent.name,
        ours,
        "`clang-19` a file",
        peers.clang_seconds(own, *AS_IR),
    )


def embedding(poj: Path, scratch: Path) -> None:
    programs = sample(poj, 1000, (".cpp",))
    paths = [*filter(None, poj_as_ir(programs, "0", Path(mkdtemp(dir=scratch))))]
    script = (
        "import sys, ir2vec;"
        "[ir2vec.initEmbedding(one, 'sym', 'p').getProgramVector() for one in sys.argv[1:]]"
    )
    for some in (paths[:SMALL], paths):
        size = f"{len(some):,} POJ-104 modules"
        ours = command("embed", *some, "-o", scratch / "out.npz", "--jobs", 1)[0]
        row(
            "`embed`",
            size,
            ours,
            "IR2Vec",
            process(sys.executable, "-c", script, *some)[0],
        )
        ours = cpu_seconds(lambda some=some: list(Embedder().embed_all(map(CFile, some))))
        row(
            "`Embedder`",
            size,
            ours,
            "IR2Vec",
            cpu_seconds(lambda some=some: [peers.ir2vec_vector(path, "sym") for path in some]),
        )


def growth(files: Sequence[CFile], scratch: Path) -> None:
    translator = Translator()

    def whole(texts: Sequence[str]) -> float:
        file = CFile(Path("a.c"), text=("void g(int, long);" + "".join(texts)).encode())
        return cpu_seconds(lambda: translator.translate(file))

    def function(name: int, statements: int) -> str:
        body = "".join(
            f"if (a[{n}] > x) x += a[{n}] * 3; else g(x, {n});" for n in range(1, statements)
        )
        return f"int f{name}(int *a, int x) {{ {body} return x; }}"

    few, many = (
        command(
            "translate",
            *(file.path for file in files[:count]),
            "-o",
            mkdtemp(dir=scratch),
            "--jobs",
            1,
        )
        for count in (MOST // 10, MOST)
    )
    print("\n| ten times the | from | time grows | memory, MB |\n| --- | --- | --- | --- |")
    print(f"| files | {MOST // 10:,} | {many[0] / few[0]:.3g} | {few[1]:.0f}, then {many[1]:.0f} |")
    few, many = (whole([function(name, 4) for name in range(count)]) for count in (100, 1000))
    print(f"| functions of a file | 100 | {many / few:.3g} | |")
    few, many = (whole([function(0, count)]) for count in (38, 371))
    print(f"| tokens of a function | 1,000 | {many / few:.3g} | |")


def short_files(angha: Path, count: int) -> list[CFile]:
    candidates = (source.file for source in sample(angha, count * 5 // 4))
    return [
        file
        for file in candidates
        if [native.length_of(one) <= 512 for one in functions_of([file])] == [True]
    ][:count]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("--angha", "--project", "--poj", "--large"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--gpu", action="store_true")
    arguments = parser.parse_args()
    rows, project = arguments.rows, arguments.project
    short = arguments.angha and short_files(arguments.angha, MOST if "growth" in rows else LARGE)
    print("| work | input | seconds | peer | its seconds | times as fast |\n" + "| --- " * 6 + "|")
    with TemporaryDirectory() as folder:
        cache_bytecode(scratch := Path(folder))
        if project and {*PROJECT_ROWS} & {*rows}:
            whole_project(project, scratch, rows)
        if arguments.large and "large" in rows:
            large_file(arguments.large, scratch)
        if short and "short" in rows:
            translating(short, scratch)
        if short and "decoding" in rows:
            decoding("short functions", functions_of(short[:1000]))
        if project and "decoding" in rows:
            decoding(f"of {project.parent.name}", functions_of(files_of(project, 10)))
        if short and arguments.gpu:
            decoding("short functions", functions_of(short[:LARGE]), "cuda")
        if short and project and "preprocess" in rows:
            preprocessing(short, project, scratch)
        if arguments.poj and "embed" in rows:
            embedding(arguments.poj, scratch)
        if short and "growth" in rows:
            growth(short, scratch)


if __name__ == "__main__":
    main()
