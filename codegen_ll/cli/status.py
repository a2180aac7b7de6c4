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
        help="of each log (default: %(default)s)",
    )


def _show(folder: Path, lines: int) -> None:
    from codegen_ll.system import slurm

    records, job = run_folder.records(folder), slurm.last_job(folder / run_folder.SLURM)
    queued = slurm.job_state(job).lower() if job else ""
    ended = "finished" if records and records[-1]["finished"] else "stopped"
    state = queued or ("running" if run_folder.is_live(folder) else ended)
    print(f"{folder}: {state}" + (f" (job {job})" if job else ""))
    for record in records[-lines:]:
        print(f"  {run_folder.describe(record)}")
    for log in sorted((folder / run_folder.SLURM).glob(f"{job}_*_log.out")):
        print(f"  {log}:")
        print(indent("\n".join(log.read_text(errors="replace").splitlines()[-lines:]), "    "))


def run(arguments: Namespace) -> int:
    folder = arguments.folder
    runs = (
        [folder]
        if run_folder.is_run(folder)
        else sorted(filter(run_folder.is_run, folder.glob("*/")))
    )
    if not runs:
        raise InputError(f"there is no run in {folder}")
    for one in runs:
        _show(one, arguments.lines)
    return 0
