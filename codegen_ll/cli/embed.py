"""Embed each function of C, C++, OpenCL, Java (.java, .class, .jar) or IR (.ll, .bc) files.

example: codegen-ll embed examples/sort.c -o sort.npz
"""

from argparse import ArgumentParser, Namespace

from codegen_ll.cli import indexes, options
from codegen_ll.system.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    parser.add_argument(
        "-o", dest="output", type=options.output_file, required=True, metavar="OUT.npz"
    )
    indexes.add_arguments(parser)


def run(arguments: Namespace) -> int:
    if arguments.output.suffix != ".npz":
        raise InputError(f"the name {arguments.output} must end in .npz")
    index, status = indexes.build(arguments)
    index.save(arguments.output)
    return status
