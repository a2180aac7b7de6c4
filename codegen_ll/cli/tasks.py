"""What the commands for EECS's tasks share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codegen_ll.cli import datasets, options, runs
from codegen_ll.representations import GRAPHS
from codegen_ll.system.files import write_json
from codegen_ll.training import folder as run_folder

if TYPE_CHECKING:
    from codegen_ll.tasks.held_out import HeldOut


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--json", type=options.output_file, metavar="FILE", help="write the figures here"
    )


def add_arguments(parser: ArgumentParser, levels: str) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="for the data set, which runs may share (default: RUN/data)",
    )
    add_json(parser)
    options.add_reading(parser, levels)
    options.add_jobs(parser)
    options.add_time_limit(parser)
    runs.add_arguments(parser)
    parser.set_defaults(representation=GRAPHS, level=0, longest=None)


def report(figures: dict[str, Any], arguments: Namespace) -> int:
    for name, figure in figures.items():
        if not isinstance(figure, list):
            print(f"{name.replace('_', ' '):28}{figure}")
    if arguments.json:
        write_json(arguments.json, figures)
    return 0


def train_and_score(
    arguments: Namespace, kind: str, score: Callable[["HeldOut"], dict[str, Any]]
) -> int:
    """With --slurm or --sweep it only trains. Run it again without them to score a run."""
    data = arguments.data or arguments.output / run_folder.DATA
    planned = runs.parse(arguments, data)
    with run_folder.locked(arguments.output):
        datasets.build([arguments.source], data, arguments, held_out=(), kind=kind)
    if (status := runs.train_or_submit(planned, arguments)) or arguments.slurm or arguments.sweep:
        return status
    from codegen_ll.tasks.held_out import HeldOut

    best = arguments.output / run_folder.BEST
    return report(score(HeldOut(best if best.is_dir() else arguments.output, data)), arguments)
