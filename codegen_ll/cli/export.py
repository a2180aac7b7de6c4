"""Export a trained model to ONNX, so that it translates several times as fast, and without torch.

example: codegen-ll export run
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="DIR", help="a model or run folder")
    parser.add_argument(
        "-o",
        dest="output",
        type=Path,
        metavar="DIR",
        help="export a copy to distribute, with weights in float16 (default: in place)",
    )


def run(arguments: Namespace) -> int:
    from codegen_ll.runtime import EXPORT
    from codegen_ll.runtime.export import copy_in_half, export

    if arguments.output:
        copy_in_half(arguments.model, arguments.output)
    folder = arguments.output or arguments.model
    export(folder)
    print(f"the graphs are in {folder / EXPORT}")
    return 0
