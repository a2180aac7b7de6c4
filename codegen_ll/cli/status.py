"""Show the state of a run, or of the runs of a sweep.

example: codegen-ll status run
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from textwrap import indent

from codegen_ll.cli import options
from codegen_ll.system.errors import InputError
from codegen_ll.training import folder as run_folder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="RUN")
    parser.add_argument(
        "--lines",
        type=options.positive(int),
        default=5,
        metavar="N",
        help="show the last N lines of each log (default: %(default)s)",
    )


def _show(folder: Path, lines: int) -> None:
    from codegen_ll.system import slurm

    job, state = slurm.last_job(folder / run_folder.SLURM), run_folder.state_of(folder)
    print(f"{folder}: {state}" + (f" (job {job})" if job else ""))
    for record in run_folder.records(folder)[-lines:]:
        print(f"  {run_folder.describe(record)}")
    for log in sorted((folder / run_folder.SLURM).glob(f"{job}_*_log.out")):
        print(f"  {log}:")
        print(indent("\n".join(log.read_text(errors="replace").splitlines()[-lines:]), "    "))


def run(arguments: Namespace) -> int:
    if not (runs := run_folder.runs_in(arguments.folder)):
        raise InputError(f"there is no run in {arguments.folder}")
    for one in runs:
        _show(one, arguments.lines)
    return 0
