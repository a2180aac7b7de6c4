"""Pack a data set into one small file, which `train` takes as it is.

example: codegen-ll pack data -o data.pack
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "-o", dest="output", type=options.output_file, required=True, metavar="FILE"
    )


def run(arguments: Namespace) -> int:
    from codegen_ll.data import packing
    from codegen_ll.data.shards import Dataset

    dataset = Dataset.open(arguments.data)
    packing.pack(dataset, arguments.output)
    count = sum(sum(projects.values()) for projects in dataset.manifest.projects.values())
    size = f" in {arguments.output.stat().st_size / 1e6:.1f} MB" * arguments.output.is_file()
    print(f"{count} functions{size}")
    return 0
