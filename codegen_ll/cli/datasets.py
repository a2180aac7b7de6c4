"""The options and the summary of the commands that build a data set."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli import options
from codegen_ll.representations import GRAPHS
from codegen_ll.system.errors import InputError
from codegen_ll.training.folder import CHECKPOINT

if TYPE_CHECKING:
    from codegen_ll.data.shards import Dataset
    from codegen_ll.preprocessing.extraction import Recipe
    from codegen_ll.system.workers import Executor


def add_held_out(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--valid",
        action="append",
        metavar="PROJECT",
        help="hold this project out (default: the smallest, up to 5%% of the files)",
    )


def add_arguments(parser: ArgumentParser) -> None:
    add_held_out(parser)
    options.add_representation(parser, graphs=True)
    options.add_longest(parser)
    options.add_compiler_flags(parser, default_level=0)
    options.add_jobs(parser)
    options.add_time_limit(parser)


def recipe_from(
    arguments: Namespace, kind: str = "functions", hold_out_every: int | None = None
) -> "Recipe":
    from codegen_ll.data.graphs import TRIPLETS
    from codegen_ll.preprocessing.extraction import Recipe
    from codegen_ll.preprocessing.graph_extraction import Reading

    reading = None
    if arguments.representation == GRAPHS:
        kind = TRIPLETS if getattr(arguments, "triplets", False) else kind
        reading = Reading(kind, arguments.levels, arguments.raw_registers)
    return Recipe(
        arguments.representation,
        arguments.level,
        arguments.time_limit,
        arguments.longest,
        reading,
        hold_out_every,
        getattr(arguments, "keep_duplicates", False),
    )


def summarise(dataset: "Dataset") -> None:
    from codegen_ll.data.graphs import TRIPLETS
    from codegen_ll.preprocessing.corpus import REJECTION_LOG

    manifest = dataset.manifest
    of_functions = manifest.reading.get("kind", "functions") in ("functions", TRIPLETS)
    for split, projects in manifest.projects.items():
        what = f"functions from {len(projects)} projects" if of_functions else "programs"
        print(f"{split}: {sum(projects.values())} {what}")
    for reason, count in sorted(manifest.rejected.items()):
        print(f"rejected {reason}: {count}")
    log = dataset.folder / REJECTION_LOG
    if not manifest.projects["train"]:
        raise InputError(f"no function is left to train on; {log} has the reasons")
    if log.is_file() and log.stat().st_size:
        print(f"details: {log}")


def build(
    sources: Sequence[Path],
    folder: Path,
    arguments: Namespace,
    executor: "Executor | None" = None,
    *,
    held_out: Collection[str] | None = None,
    kind: str = "functions",
    hold_out_every: int | None = None,
) -> None:
    """Builds the data set that the options describe, and prints its summary."""
    from codegen_ll.preprocessing.corpus import build_dataset
    from codegen_ll.system.workers import Executor

    dataset = build_dataset(
        sources,
        folder,
        recipe_from(arguments, kind, hold_out_every),
        executor or Executor(arguments.jobs),
        flags=getattr(arguments, "flags", ()),
        held_out=held_out,
        has_run=(folder.parent / CHECKPOINT).exists(),
    )
    summarise(dataset)
