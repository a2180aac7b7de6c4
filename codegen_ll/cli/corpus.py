"""Rebuild the shipped model's data set from Debian's sources, and fetch the test projects.

example: codegen-ll corpus trees -o data
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll.cli import datasets, options
from codegen_ll.system.errors import InputError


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
        help="another list of packages; the configure commands in it are run",
    )
    options.add_level(parser, 0)
    parser.add_argument(
        "--generated",
        type=int,
        default=50_000,
        metavar="N",
        help="random functions to add, rich in the rarer parts of C (default: %(default)s)",
    )
    parser.add_argument(
        "--only", nargs="+", metavar="PACKAGE", help="train on these packages alone"
    )
    options.add_representation(parser, graphs=True)
    options.add_longest(parser)
    options.add_jobs(parser)
    options.add_time_limit(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.preprocessing import debian, generator

    trees = debian.SourceTrees(arguments.trees)
    packages = debian.pinned_packages(arguments.list or debian.PINNED_LIST)
    if unknown := set(arguments.only or ()) - {package.name for package in packages}:
        raise InputError(f"the list has no package called {', '.join(sorted(unknown))}")
    packages = [
        one for one in packages if one.role != "train" or one.name in (arguments.only or [one.name])
    ]
    for package in packages:
        if package.role == "test":
            print(f"test project: {trees.prepare(package)}")
    if not arguments.output:
        return 0
    sources = [trees.prepare(package) for package in packages if package.role != "test"]
    if arguments.generated > 0:
        sources.append(generator.generate(trees.folder / "generated", arguments.generated))
    held_out = [package.name for package in packages if package.role == "valid"]
    datasets.build(sources, arguments.output, arguments, held_out=held_out)
    return 0
