"""Train in rounds (legs), each on new functions that the model gets wrong. Rerun it to resume.

example: codegen-ll drill trees data -o run --from shipped --legs 4 --minutes 30
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli import options, runs
from codegen_ll.system.errors import InputError

if TYPE_CHECKING:
    from codegen_ll.data.shards import Dataset

_COUNTS = {
    "generated": (30_000, "random functions to make"),
    "mutants": (25_000, "mutants of short real functions to make"),
    "excerpts": (45_000, "excerpts to cut from real functions, at random places"),
    "studied": (2_000, "long real functions to score, to cut excerpts around the mistakes"),
    "ordinary": (15_000, "functions of DATA to mix in"),
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("trees", type=Path, metavar="TREES", help="the folder of sources that `corpus` filled")
    add("data", type=Path, metavar="DATA", help="a data set of real code, which sets the level")
    add("--legs", type=options.positive(int), default=1, metavar="N", help="default: %(default)s")
    add("--no-training", action="store_true", help="only write one leg's data set, into -o")
    mix = parser.add_argument_group("the data of each leg")
    for name, (default, meaning) in _COUNTS.items():
        described = f"{meaning} (default: {default})"
        mix.add_argument(
            f"--{name}", type=options.count, default=default, metavar="N", help=described
        )
    mix.add_argument(
        "--keep-right",
        type=options.share,
        default=0.15,
        metavar="SHARE",
        help="keep this share of the functions that the model gets right (default: %(default)s)",
    )
    options.add_jobs(parser)
    options.add_time_limit(parser)
    runs.add_arguments(parser)


def _summarise(dataset: "Dataset") -> None:
    kinds = Counter[str]()
    for origin, count in dataset.manifest.projects["train"].items():
        kinds[origin.partition(" ")[0]] += count
    for kind, count in kinds.items():
        print(f"{kind}: {count} functions")
    for reason, count in sorted(dataset.manifest.rejected.items()):
        print(f"rejected {reason}: {count}")


def run(arguments: Namespace) -> int:
    from codegen_ll.data.shards import Dataset
    from codegen_ll.preprocessing.drills import Drills, Mix
    from codegen_ll.tasks.drill import unfinished_legs, write_data

    if arguments.sweep or arguments.slurm:
        raise InputError("each leg needs the one before it, so `drill` takes no --sweep or --slurm")
    (planned,) = runs.parse(arguments, arguments.output)
    mix = Mix(**{name: getattr(arguments, name) for name in (*_COUNTS, "keep_right")})
    base = Dataset.open(arguments.data)
    drills = Drills(base, arguments.trees, arguments.jobs, arguments.time_limit)
    if arguments.no_training:
        _summarise(write_data(drills, planned, mix))
        return 0
    for leg, dataset in unfinished_legs(drills, planned, mix, arguments.legs):
        _summarise(dataset)
        if status := runs.train_or_submit([leg], arguments):
            return status
    print(f"the last leg's model is in {arguments.output / f'leg{arguments.legs}'}")
    return 0
