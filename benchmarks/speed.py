"""Times each feature beside its peer, on a small and a large input, and prints one table.

    python benchmarks/speed.py --angha angha-small --project trees/redis/compile_commands.json \\
        --poj poj-104
"""

import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import peers
from sets import poj_as_ir, sample

from codegen_ll import native
from codegen_ll.embedding import Embedder
from codegen_ll.nn.shape import Shape
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.translation import CFile, Translator

CORES = len(os.sched_getaffinity(0))
SMALL, LARGE = 100, 3000
MOST = 10_000  # a tenth of it fills a group of files, which is what takes the memory
PAPER, PAPER_WORDS, PAPER_SAMPLE = Shape(1024, 6, 6, head_width=128, expansion=4), 32000, 16


def process(*command: object) -> tuple[float, float]:
    """Seconds, and the peak megabytes of its largest process."""
    start = time.perf_counter()
    # A child of this large process would begin with its peak, so a small one does the measuring.
    measure = (
        "import os, sys; child = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]);"
        "_, status, used = os.wait4(child, 0); print(status, used.ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", measure, *map(str, command)], capture_output=True, text=True
    )
    status, kilobytes = map(int, done.stdout.split()[-2:])
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(done.stderr)
    return time.perf_counter() - start, kilobytes / 1024


def command(*arguments: object) -> tuple[float, float]:
    return process(sys.executable, "-m", "codegen_ll", *arguments)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def row(work: str, size: str, ours: float, peer: str, theirs: float) -> None:
    print(
        f"| {work} | {size} | {ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:.3g} |",
        flush=True,
    )


def functions_of(files: Sequence[CFile]) -> list[native.Function]:
    return [function for file in files for function in native.compile_c(file).functions]


def translating(files: Sequence[CFile], scratch: Path) -> None:
    paper = [
        (len(source_words(one)), len(representation("prefix").encode(one).words))
        for one in functions_of(files[:PAPER_SAMPLE])
    ]
    each = peers.CTranslate2(PAPER, PAPER_WORDS, CORES).seconds(paper, 1) / len(paper)
    for count in (SMALL, LARGE):
        paths, size = [file.path for file in files[:count]], f"{count:,} files"
        ours = command("translate", *paths, "-o", mkdtemp(dir=scratch))[0]
        row("`translate`", size, ours, "the paper's shape", each * count)
        api = seconds(
            lambda count=count: list(Translator().translate_all(files[:count], jobs=CORES))
        )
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
        ours = seconds(lambda: proposer.propose(functions, 1))
        return row(
            "decoding on a GPU",
            size,
            ours,
            "`generate`",
            peers.generate_seconds(shape, words, lengths, device),
        )
    peer = peers.CTranslate2(shape, words, 1)
    for beam in (1, 4):
        ours = seconds(lambda beam=beam: proposer.propose(functions, beam))
        row(
            f"decoding, beam {beam}, one core",
            size,
            ours,
            "CTranslate2",
            peer.seconds(lengths, beam),
        )


def preprocessing(files: Sequence[CFile], project: Path, scratch: Path) -> None:
    each = peers.clang_seconds(files[: 2 * SMALL], CORES) / (2 * SMALL)
    for count in (SMALL, LARGE):
        ours = command(
            "preprocess", *(file.path for file in files[:count]), "-o", mkdtemp(dir=scratch)
        )[0]
        row("`preprocess`", f"{count:,} files", ours, "`clang-19` a file", each * count)
    own = [source.file for source in sample(project, None)]
    ours = command("preprocess", project, "-o", mkdtemp(dir=scratch))[0]
    row(
        "`preprocess`",
        project.parent.name,
        ours,
        "`clang-19` a file",
        peers.clang_seconds(own, CORES),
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
            "`embed`, one core",
            size,
            ours,
            "IR2Vec",
            process(sys.executable, "-c", script, *some)[0],
        )
        ours = seconds(lambda some=some: list(Embedder().embed_all(map(CFile, some))))
        row(
            "`Embedder`, one core",
            size,
            ours,
            "IR2Vec",
            seconds(lambda some=some: [peers.ir2vec_vector(path, "sym") for path in some]),
        )


def growth(files: Sequence[CFile], scratch: Path) -> None:
    translator = Translator()

    def whole(texts: Sequence[str]) -> float:
        file = CFile(Path("a.c"), text=("void g(int, long);" + "".join(texts)).encode())
        return seconds(lambda: translator.translate(file))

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


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    for name in ("--angha", "--project", "--poj"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--gpu", action="store_true")
    arguments = parser.parse_args()
    candidates = (source.file for source in sample(arguments.angha, MOST * 5 // 4))
    short = [
        file
        for file in candidates
        if [native.length_of(one) <= 512 for one in functions_of([file])] == [True]
    ][:MOST]
    real = functions_of([source.file for source in sample(arguments.project, 10)])
    print("| work | input | seconds | peer | its seconds | times as fast |\n" + "| --- " * 6 + "|")
    with TemporaryDirectory() as folder:
        translating(short, Path(folder))
        decoding("short functions", functions_of(short[:1000]))
        decoding(f"of {arguments.project.parent.name}", real)
        if arguments.gpu:
            decoding("short functions", functions_of(short[:LARGE]), "cuda")
        preprocessing(short, arguments.project, Path(folder))
        embedding(arguments.poj, Path(folder))
        growth(short, Path(folder))
