"""Rebuild the shipped model's data set from Debian's sources, and fetch the test projects.

example: codegen-ll corpus trees -o data
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll.cli import options, preprocess


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "trees", type=Path, metavar="TREES", help="the folder for the packages' sources"
    )
    parser.add_argument(
        "-o",
        dest="output",
        type=Path,
        metavar="DATA",
        help="the data set's folder; without it, only the test projects are fetched",
    )
    parser.add_argument(
        "--list",
        type=Path,
        metavar="FILE.toml",
        help="another list of packages; its commands are run",
    )
    parser.add_argument(
        "-O", dest="level", type=int, choices=(0, 1), default=0, help="the level of the IR"
    )
    options.add_representation(parser)
    options.add_longest(parser)
    options.add_jobs(parser)
    options.add_time_limit(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.preprocessing import debian
    from codegen_ll.preprocessing.workers import Workforce

    trees = debian.SourceTrees(arguments.trees)
    packages = debian.pinned_packages(arguments.list or debian.PINNED_LIST)
    for package in packages:
        if package.role == "test":
            print(f"test project: {trees.prepare(package)}")
    if not arguments.output:
        return 0
    databases = [trees.prepare(package) for package in packages if package.role != "test"]
    held_out = [package.name for package in packages if package.role == "valid"]
    return preprocess.build(databases, [], held_out, arguments, Workforce(arguments.jobs))
