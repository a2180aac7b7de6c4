"""Show the tokens that the model saw, each word that it wrote, and its first mistake.

example: codegen-ll explain examples/sort.c --function swap
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll.cli import options
from codegen_ll.system.files import write_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.c")
    parser.add_argument("--function", metavar="NAME", help="default: each that the file defines")
    options.add_compiler_flags(parser, default_level=None)
    options.add_model(parser)
    parser.add_argument(
        "--html", type=options.output_file, metavar="FILE", help="write a page in place of the text"
    )


def run(arguments: Namespace) -> int:
    from codegen_ll.evaluation.explanation import explain
    from codegen_ll.evaluation.page import explanation_page
    from codegen_ll.native import CFile

    file = CFile(arguments.file, arguments.flags)
    explanations = explain(
        file, arguments.function, arguments.model, level=arguments.level, beam=arguments.beam
    )
    if arguments.html:
        write_text(arguments.html, explanation_page(explanations))
    else:
        print(*(one.text() for one in explanations), sep="\n", end="")
    return 0
