"""The shipped embedding model across levels, and IR2Vec on the splits and folds of our tasks.

python benchmarks/embeddings.py retrieval trees/{redis,libuv1,zlib,lua5.4}/compile_commands.json
python benchmarks/embeddings.py poj poj-104
python benchmarks/embeddings.py devmap case-study-a
"""

import os
import random
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from peers import ir2vec_vector
from sets import for_older_llvm, poj_as_ir, sample
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from codegen_ll import native
from codegen_ll.embedding import Embedder
from codegen_ll.embedding.reading import Reader
from codegen_ll.errors import CompileError
from codegen_ll.graphs import Graph
from codegen_ll.preprocessing.fragments import mended_kernel
from codegen_ll.preprocessing.graph_extraction import split_of
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.tasks import devmap
from codegen_ll.workers import Failure, batches_of, in_batches

CORES = len(os.sched_getaffinity(0))
POOL, DRAWS = 1000, 10
_PER_POOL = 2000  # IR2Vec keeps the memory of every module, so its workers are renewed


def retrieval(*projects: Path) -> None:
    """Each file is compiled whole, so -O2 has inlined what it would. A tie is a miss."""
    forms: dict[tuple[str, int, str], dict[str, Graph]] = {}
    with TemporaryDirectory() as scratch:
        for source in (source for project in projects for source in sample(project, None)):
            for level in "02":
                for one in Reader(Path(scratch)).read(source.file, level):
                    forms.setdefault((os.path.realpath(one.file), one.line, one.name), {})[
                        level
                    ] = one.graph
    pairs = [pair for pair in forms.values() if len(pair) == 2]
    for hides in (True, False):
        plain, optimised = (
            Embedder(hide_names=hides).vectors([pair[level] for pair in pairs]) for level in "02"
        )
        shares = []
        for seed in range(DRAWS):
            pool = random.Random(seed).sample(range(len(pairs)), min(POOL, len(pairs)))
            likeness = optimised[pool] @ plain[pool].T
            shares.append(np.mean((likeness >= likeness.diagonal()[:, None] - 1e-6).sum(1) == 1))
        names = "hidden" if hides else "shown"
        print(f"{len(pairs)} functions, names {names}: {np.mean(shares):.1%} first")


def _program_vectors(programs: Sequence[SourceFile], scratch: Path) -> list[list[float] | None]:
    vectors = []
    for path in poj_as_ir(programs, "0", scratch):
        vectors.append(path and ir2vec_vector(path))
        if path:
            path.unlink()
    return vectors


def poj(folder: Path) -> None:
    """A perceptron with one hidden layer learns the classes. No vector counts as an error."""
    programs = sample(folder, None, (".cpp", ".txt"))
    distinct = {
        tuple(native.lex_c(one.file.read())): one
        for one in sorted(programs, key=lambda one: one.name, reverse=True)
    }
    programs = [one for one in distinct.values() if split_of(one) != "valid"]
    with TemporaryDirectory() as scratch:
        work = partial(_program_vectors, scratch=Path(scratch))
        vectors = []
        for start in range(0, len(programs), _PER_POOL):
            batches = batches_of(programs[start : start + _PER_POOL], lambda _: 1, 100, 100)
            vectors += in_batches(work, batches, CORES, 300)
    rows = {"train": [], "test": []}
    for program, vector in zip(programs, vectors, strict=True):
        if vector and not isinstance(vector, Failure):
            rows[split_of(program)].append((np.float32(vector), program.project))
    model = make_pipeline(StandardScaler(), MLPClassifier((650,), max_iter=60, random_state=0))
    model.fit(*map(np.array, zip(*rows["train"], strict=True)))
    right = model.score(*map(np.array, zip(*rows["test"], strict=True))) * len(rows["test"])
    tested = sum(split_of(one) == "test" for one in programs)
    print(
        f"IR2Vec: {1 - right / tested:.2%} error on {tested} programs, "
        f"{tested - len(rows['test'])} without a vector"
    )


def ir2vec_kernels(kernels: Sequence[str]) -> np.ndarray:
    with TemporaryDirectory() as scratch:
        path, vectors = Path(scratch, "kernel.ll"), []
        reader = Reader(Path(scratch))
        for text in kernels:
            try:
                ir = mended_kernel(
                    text, lambda file: native.text_of_source(reader.for_clang(file, "2"))
                )
            except CompileError:
                ir = "define void @unreadable() { ret void }"
            path.write_text(for_older_llvm(ir))
            vectors.append(ir2vec_vector(path))
    return np.array(vectors)


if __name__ == "__main__":
    tasks = {
        "retrieval": retrieval,
        "poj": poj,
        "devmap": lambda folder: print("IR2Vec:", devmap.score(folder, ir2vec_kernels)),
    }
    tasks[sys.argv[1]](*map(Path, sys.argv[2:]))
