"""Check that each function's IR comes back exactly from its representation.

example: codegen-ll roundtrip examples
"""

import sys
from argparse import ArgumentParser, Namespace

from codegen_ll.cli import options
from codegen_ll.cli.exits import BAD_INPUT


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_representation(parser)
    options.add_compiler_flags(parser, default_level=0)
    options.add_jobs(parser)
    options.add_time_limit(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.preprocessing import extraction, sources
    from codegen_ll.preprocessing.workers import Failure, Workforce

    exact = inexact = refused = 0
    with sources.listed(arguments.sources, arguments.flags) as files:
        for source, outcome in extraction.extract(
            files,
            arguments.level,
            Workforce(arguments.jobs),
            arguments.time_limit,
            skip_repeats=False,
        ):
            if isinstance(outcome, Failure):
                refused += 1
                print(f"{source.name}: {outcome.reason}: {outcome.detail}", file=sys.stderr)
                continue
            exact += len(outcome.examples)
            inexact += len(outcome.not_encodable)
            for problem in outcome.not_encodable:
                print(problem, file=sys.stderr)
    print(
        f"{exact} of {exact + inexact} functions exact, in {len(files) - refused} of {len(files)} files"
    )
    return BAD_INPUT if refused else int(inexact > 0)
