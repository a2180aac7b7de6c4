"""The options and the messages of the commands that embed sources."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli import options
from codegen_ll.cli.exits import BAD_INPUT
from codegen_ll.system.errors import CompileError, InputError

if TYPE_CHECKING:
    from codegen_ll.embedding.index import Index


def add_arguments(parser: ArgumentParser) -> None:
    options.add_compiler_flags(parser, any_level=True)
    parser.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")
    parser.add_argument(
        "--hide-names",
        action="store_true",
        help="do not show the model the names of callees and globals",
    )
    options.add_jobs(parser)


def build(arguments: Namespace) -> tuple["Index", int]:
    """Also returns the exit status. A file that cannot be read is reported and left out."""
    from codegen_ll.embedding import Embedder
    from codegen_ll.embedding.index import Index
    from codegen_ll.embedding.reading import SUFFIXES
    from codegen_ll.preprocessing import sources
    from codegen_ll.system.bars import Bar

    embedder = Embedder(arguments.model, level=arguments.level, hide_names=arguments.hide_names)
    parts = []
    with sources.listed(arguments.sources, arguments.flags, suffixes=SUFFIXES) as files:
        outcomes = embedder.embed_all(
            (files.as_if_unpacked(one.file) for one in files), arguments.jobs
        )
        for outcome in Bar(outcomes, total=len(files), unit="file", disable=None, delay=1):
            if isinstance(outcome, CompileError):
                Bar.write(files.shown(str(outcome)), sys.stderr)
            else:
                parts.append(outcome)
        index = Index.of(parts, embedder.shape.width, files.shown)
    if not parts:
        raise InputError("no file could be read")
    print(f"{len(index.names)} functions from {len(parts)} of {len(files)} files", file=sys.stderr)
    return index, BAD_INPUT if len(parts) < len(files) else 0
