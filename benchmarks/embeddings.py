"""A frozen embedding model across levels and on POJ-104, and IR2Vec on our splits and folds.

python benchmarks/embeddings.py retrieval trees/{redis,libuv1,zlib,lua5.4}/compile_commands.json
python benchmarks/embeddings.py neighbours poj-104
python benchmarks/embeddings.py poj poj-104
python benchmarks/embeddings.py devmap case-study-a
"""

import os
import random
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from peers import ir2vec_vector
from sets import for_older_llvm, poj_as_ir, sample
from sklearn.decomposition import PCA
from torch import nn

from codegen_ll import native
from codegen_ll.data.graphs import Graph
from codegen_ll.embedding import Embedder
from codegen_ll.embedding.reading import Reader
from codegen_ll.preprocessing.fragments import mended_kernel
from codegen_ll.preprocessing.graph_extraction import CLASSES, Reading, graph_examples, split_of
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.system.errors import CompileError
from codegen_ll.system.workers import Failure, batches_of, in_batches
from codegen_ll.tasks import devmap

CORES = len(os.sched_getaffinity(0))
POOL, DRAWS, NEIGHBOURS = 1000, 10, 2000
_PER_POOL = 2000  # IR2Vec keeps the memory of every module, so its workers are renewed


def at_both_levels(projects: Sequence[Path]) -> list[dict[str, Graph]]:
    """Each file is compiled whole, so -O2 has inlined what it would."""
    forms: dict[tuple[str, int, str], dict[str, Graph]] = {}
    with TemporaryDirectory() as scratch:
        for source in (source for project in projects for source in sample(project, None)):
            for level in "02":
                for one in Reader(Path(scratch)).read(source.file, level):
                    place = os.path.realpath(one.file), one.line, one.name
                    forms.setdefault(place, {})[level] = one.graph
    return [pair for pair in forms.values() if len(pair) == 2]


def retrieval(pairs: Sequence[dict[str, Graph]], model: Path | None) -> None:
    """A tie is a miss."""
    for hides in (True, False):
        embedder = Embedder(model, hide_names=hides)
        plain, optimised = (embedder.vectors([pair[level] for pair in pairs]) for level in "02")
        shares = []
        for seed in range(DRAWS):
            pool = random.Random(seed).sample(range(len(pairs)), min(POOL, len(pairs)))
            likeness = optimised[pool] @ plain[pool].T
            shares.append(np.mean((likeness >= likeness.diagonal()[:, None] - 1e-6).sum(1) == 1))
        names = "hidden" if hides else "shown"
        print(f"{len(pairs)} functions, names {names}: {np.mean(shares):.1%} first")


def labelled_programs(folder: Path) -> list[tuple[str, Graph]]:
    """A sample of POJ-104 at -O2, without the programs that Clang refuses."""
    found = []
    with TemporaryDirectory() as scratch:
        for source in sample(folder, NEIGHBOURS, (".cpp", ".txt")):
            with suppress(CompileError):
                (example,) = graph_examples(source, Reading(CLASSES, ["2"]), Path(scratch))
                found.append((source.project, example.forms[0]))
    return found


def neighbours(programs: Sequence[tuple[str, Graph]], model: Path | None) -> None:
    classes = np.array([name for name, _ in programs])
    vectors = Embedder(model).vectors([graph for _, graph in programs])
    nearest = (vectors @ vectors.T - 3 * np.eye(len(vectors))).argmax(1)
    share = np.mean(classes[nearest] == classes)
    print(f"{len(programs)} programs: the nearest other is of the same class for {share:.1%}")


def _program_vectors(programs: Sequence[SourceFile], scratch: Path) -> list[list[float] | None]:
    vectors = []
    for path in poj_as_ir(programs, "0", scratch):
        vectors.append(path and ir2vec_vector(path))
        if path:
            path.unlink()
    return vectors


def classes_of(unknown: np.ndarray, known: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """By a perceptron with two hidden layers, the best of the classifiers tried in validation."""
    torch.manual_seed(0)
    # A few directions hold nearly all of these vectors' length, and would drown the others.
    whitening = PCA(100, whiten=True, random_state=0).fit(known)
    inputs, asked = (torch.tensor(whitening.transform(one)).float() for one in (known, unknown))
    names, labels = np.unique(classes, return_inverse=True)
    model = nn.Sequential()
    for before, after in ((100, 650), (650, 600)):
        model.extend([nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU(), nn.Dropout(0.25)])
    model.append(nn.Linear(600, len(names)))
    batches = [one for _ in range(40) for one in torch.randperm(len(inputs)).split(256)]
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, len(batches))
    for batch in (one for one in batches if len(one) > 1):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs[batch]), torch.tensor(labels[batch])).backward()
        optimizer.step()
        schedule.step()
    return names[model.eval()(asked).argmax(1)]


def poj(folder: Path) -> None:
    """A test program without a vector counts as an error."""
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
            rows[split_of(program)].append((np.float64(vector), program.project))
    train, test = (
        [np.array(column) for column in zip(*rows[split], strict=True)] for split in rows
    )
    right = (classes_of(test[0], *train) == test[1]).sum()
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
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("retrieval", "neighbours", "poj", "devmap"))
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--model", type=Path, help="default: the shipped model")
    arguments = parser.parse_args()
    match arguments.task:
        case "retrieval":
            retrieval(at_both_levels(arguments.sources), arguments.model)
        case "neighbours":
            neighbours(labelled_programs(*arguments.sources), arguments.model)
        case "poj":
            poj(*arguments.sources)
        case "devmap":
            print("IR2Vec:", devmap.score(*arguments.sources, ir2vec_kernels))
