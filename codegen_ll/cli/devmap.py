"""Predict whether OpenCL kernels are faster on the CPU or the GPU, under ten folds.

example: codegen-ll devmap case-study-a --json devmap.json
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from codegen_ll.cli import options, tasks


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="with cgo17-amd.csv and cgo17-nvidia.csv"
    )
    parser.add_argument(
        "--model", type=Path, metavar="DIR", help="default: the shipped embedding model"
    )
    parser.add_argument(
        "--fine-tune",
        type=options.count,
        default=0,
        metavar="PASSES",
        help="train the model on each fold's training rows (default: it is frozen)",
    )
    tasks.add_json(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.embedding import Embedder
    from codegen_ll.tasks import devmap

    embedder = Embedder(arguments.model)
    learner = partial(devmap.learner_for, embedder=embedder, passes=arguments.fine_tune)
    return tasks.report(devmap.score(arguments.folder, learner), arguments)
