"""Make a data set of C sources. The same command goes on with a build that was stopped.

example: codegen-ll preprocess examples -o data
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli import cluster, options
from codegen_ll.representations import GRAPHS
from codegen_ll.system.errors import InputError

if TYPE_CHECKING:
    from codegen_ll.system.workers import Executor


def add_build_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--valid",
        action="append",
        metavar="PROJECT",
        help="hold this project out (default: the smallest, up to 5%% of the files)",
    )
    options.add_representation(parser, graphs=True)
    options.add_longest(parser)
    options.add_compiler_flags(parser, default_level=0)
    options.add_jobs(parser)
    options.add_time_limit(parser)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    parser.add_argument(
        "-o", dest="output", type=Path, required=True, metavar="DATA", help="the data set's folder"
    )
    add_build_arguments(parser)
    cluster.add_arguments(parser, array=True)


def build(
    paths: Sequence[Path],
    flags: Sequence[str],
    held_out: Collection[str] | None,
    arguments: Namespace,
    executor: "Executor",
    kind: str = "functions",
) -> int:
    from codegen_ll.preprocessing import corpus, sources
    from codegen_ll.preprocessing.extraction import Recipe
    from codegen_ll.preprocessing.graph_extraction import Reading

    reading = None
    if arguments.representation == GRAPHS:
        reading = Reading(kind, arguments.levels, arguments.raw_registers)
    suffixes = reading.suffixes if reading else sources.C_SUFFIXES
    with sources.listed(paths, flags, executor.scratch, suffixes) as files:
        if held_out is None:
            held_out = corpus.smallest_projects(files)
        recipe = Recipe(
            arguments.representation,
            arguments.level,
            arguments.time_limit,
            arguments.longest,
            reading,
        )
        manifest = corpus.build(files, held_out, arguments.output, recipe, executor).manifest
    for split, projects in manifest.projects.items():
        what = f"functions from {len(projects)} projects" if kind == "functions" else "programs"
        print(f"{split}: {sum(projects.values())} {what}")
    for reason, count in sorted(manifest.rejected.items()):
        print(f"rejected {reason}: {count}")
    log = arguments.output / corpus.REJECTION_LOG
    if not manifest.projects["train"]:
        raise InputError(f"no function is left to train on; {log} has the reasons")
    if log.stat().st_size:
        print(f"details: {log}")
    return 0


def run(arguments: Namespace) -> int:
    return cluster.with_executor(
        arguments,
        "preprocess",
        lambda executor: build(
            arguments.sources, arguments.flags, arguments.valid, arguments, executor
        ),
    )
