"""List the functions that are nearest to one, or a project's likely clones.

example: codegen-ll similar examples --to swap
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll.cli import indexes, options


def add_arguments(parser: ArgumentParser) -> None:
    add, whole = parser.add_argument, options.positive(int)
    add(
        "sources",
        nargs="+",
        type=Path,
        metavar="SOURCE",
        help="as for embed; or the .npz that it wrote",
    )
    add("--to", metavar="FUNCTION", help="NAME, FILE:NAME or FILE:LINE (default: list clones)")
    add("--count", type=whole, default=10, metavar="N", help="with --to (default: %(default)s)")
    add(
        "--threshold",
        type=options.share,
        default=0.95,
        metavar="COSINE",
        help="for clones (default: %(default)s)",
    )
    add(
        "--smallest",
        type=whole,
        default=20,
        metavar="N",
        help="instructions in a clone (default: %(default)s)",
    )
    indexes.add_arguments(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.embedding.index import Index

    paths = arguments.sources
    stored = len(paths) == 1 and paths[0].suffix == ".npz"
    index, status = (Index.load(paths[0]), 0) if stored else indexes.build(arguments)
    if arguments.to:
        for cosine, row in index.nearest(index.find(arguments.to), arguments.count):
            print(f"{cosine:.3f}  {index.describe(row)}")
    else:
        for cosine, one, other in sorted(
            index.clones(arguments.threshold, arguments.smallest), reverse=True
        ):
            print(f"{cosine:.3f}  {index.describe(one)}  {index.describe(other)}")
    return status
