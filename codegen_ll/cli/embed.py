"""Embed each function of C, C++, OpenCL, .ll or .bc files.

example: codegen-ll embed examples/sort.c -o sort.npz
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli import options
from codegen_ll.cli.exits import BAD_INPUT
from codegen_ll.system.errors import CompileError, InputError

if TYPE_CHECKING:
    from codegen_ll.embedding import Embeddings
    from codegen_ll.embedding.index import Index


def add_embedder(parser: ArgumentParser) -> None:
    options.add_compiler_flags(parser, any_level=True)
    parser.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")
    parser.add_argument(
        "--hide-names",
        action="store_true",
        help="do not show the model the names of callees and globals",
    )
    options.add_jobs(parser)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    parser.add_argument(
        "-o", dest="output", type=options.output_file, required=True, metavar="OUT.npz"
    )
    add_embedder(parser)


def indexed(paths: Sequence[Path], arguments: Namespace) -> tuple["Index", int]:
    """Also returns the exit status. A file that cannot be read costs only itself."""
    from codegen_ll.embedding import Embedder
    from codegen_ll.embedding.index import Index
    from codegen_ll.embedding.reading import SUFFIXES
    from codegen_ll.preprocessing import sources

    embedder = Embedder(arguments.model, level=arguments.level, hide_names=arguments.hide_names)
    refused = []

    def parts(files: sources.SourceFiles) -> Iterator["Embeddings"]:
        for outcome in embedder.embed_all((source.file for source in files), arguments.jobs):
            if isinstance(outcome, CompileError):
                print(outcome, file=sys.stderr)
                refused.append(outcome)
            else:
                yield outcome

    with sources.listed(paths, arguments.flags, suffixes=SUFFIXES) as files:
        index = Index.of(parts(files), embedder.shape.width)
    if len(refused) == len(files):
        raise InputError("no file could be read")
    print(
        f"{len(index.names)} functions from {len(files) - len(refused)} of {len(files)} files",
        file=sys.stderr,
    )
    return index, BAD_INPUT if refused else 0


def run(arguments: Namespace) -> int:
    if arguments.output.suffix != ".npz":
        raise InputError(f"the name {arguments.output} must end in .npz")
    index, status = indexed(arguments.sources, arguments)
    index.save(arguments.output)
    return status
