"""Check that each function's IR comes back exactly from its representation.

example: codegen-ll roundtrip examples
"""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

from codegen_ll.cli import options
from codegen_ll.cli.exits import BAD_INPUT


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_representation(parser)
    options.add_compiler_flags(parser, default_level=0)
    options.add_jobs(parser)
    options.add_time_limit(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.evaluation.roundtrip import roundtrip
    from codegen_ll.preprocessing import sources
    from codegen_ll.system.bars import Bar
    from codegen_ll.system.workers import Failure, in_order

    work = partial(roundtrip, name=arguments.representation, level=arguments.level)
    functions = inexact = compiled = refused = 0
    with sources.listed(arguments.sources, arguments.flags) as files:
        outcomes = in_order(work, files, arguments.jobs, arguments.time_limit)
        for source, outcome in zip(Bar(files, unit="file", disable=None), outcomes, strict=True):
            if isinstance(outcome, Failure):
                refused += 1
                detail = files.shown(outcome.detail)
                Bar.write(f"{source.name}: {outcome.reason}: {detail}", sys.stderr)
                continue
            functions += outcome.functions
            compiled += outcome.compile
            inexact += len(outcome.inexact)
            for problem in outcome.inexact:
                Bar.write(files.shown(problem), sys.stderr)
    print(f"{functions} functions in {len(files) - refused} of {len(files)} files:", end=" ")
    print(f"{functions - inexact} exact, {compiled} compile")
    return BAD_INPUT if refused else int(inexact > 0)
