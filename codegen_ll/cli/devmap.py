"""Predict whether OpenCL kernels are faster on the CPU or the GPU, under ten folds.

example: codegen-ll devmap case-study-a --json devmap.json
"""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from codegen_ll.cli import tasks


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DIR", help="with cgo17-amd.csv and cgo17-nvidia.csv"
    )
    parser.add_argument(
        "--model", type=Path, metavar="DIR", help="default: the shipped embedding model"
    )
    tasks.add_json(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.embedding import Embedder
    from codegen_ll.tasks import devmap

    embed = partial(devmap.kernel_vectors, Embedder(arguments.model))
    return tasks.report(devmap.score(arguments.folder, embed), arguments)
