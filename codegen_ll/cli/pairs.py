"""Write each function as C that compiles alone and as its IR, in JSON Lines for any model.

example: codegen-ll pairs examples -o pairs.jsonl
"""

import sys
from argparse import ArgumentParser, Namespace

from codegen_ll.cli import datasets, options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    parser.add_argument(
        "-o",
        dest="output",
        type=options.output_file,
        required=True,
        metavar="PAIRS.jsonl",
        help="the file to write",
    )
    datasets.add_held_out(parser)
    parser.add_argument(
        "--keep-repeats",
        action="store_true",
        help="keep functions that differ from another of their split only in names and constants",
    )
    options.add_longest(parser)
    options.add_compiler_flags(parser, default_level=0)
    options.add_jobs(parser)
    options.add_time_limit(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.preprocessing import corpus, sources
    from codegen_ll.preprocessing.pairs import Selection, write_pairs

    with sources.listed(arguments.sources, arguments.flags) as files:
        held_out = corpus.held_out_projects(files, arguments.valid)
        selection = Selection(arguments.level, held_out, arguments.longest, arguments.keep_repeats)
        tally = write_pairs(
            arguments.output, files, selection, arguments.jobs, arguments.time_limit
        )
    for problem in tally.problems:
        print(problem, file=sys.stderr)
    for split, projects in sorted(tally.projects.items()):
        print(f"{split}: {projects.total()} functions from {len(projects)} projects")
    for reason, count in sorted((+tally.rejected).items()):
        print(f"rejected {reason}: {count}")
    return 0
