"""The options that send a command's work to SLURM."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from codegen_ll.cli.options import positive
from codegen_ll.system.errors import InputError

if TYPE_CHECKING:
    from codegen_ll.system.slurm import Resources
    from codegen_ll.system.workers import Executor

_NEED_SLURM = (
    "partition",
    "account",
    "time",
    "cpus",
    "sbatch",
    "dry_run",
    "nodes",
    "gpus",
    "parts",
)
_DEFAULT_MINUTES, _DEFAULT_PARTS = 240, 16


def add_arguments(parser: ArgumentParser, *, array: bool) -> None:
    whole = positive(int)
    group = parser.add_argument_group("SLURM")
    group.add_argument(
        "--slurm",
        action="store_true",
        help="run as a job array, and wait for it" if array else "submit a job",
    )
    group.add_argument("--partition", metavar="NAME")
    group.add_argument("--account", metavar="NAME")
    group.add_argument(
        "--time", type=whole, metavar="MINUTES", help=f"a job's limit (default: {_DEFAULT_MINUTES})"
    )
    group.add_argument(
        "--cpus", type=whole, metavar="N", help="cores for each task (default: 1, or 4 with a GPU)"
    )
    group.add_argument(
        "--sbatch",
        action="append",
        metavar="NAME[=VALUE]",
        help="any other option, as in --sbatch mem=32G",
    )
    group.add_argument(
        "--dry-run", action="store_true", help="print the job script, and queue nothing"
    )
    if array:
        group.add_argument(
            "--parts",
            type=whole,
            metavar="N",
            help=f"jobs in the array (default: {_DEFAULT_PARTS})",
        )
    else:
        group.add_argument("--nodes", type=whole, metavar="N")
        group.add_argument("--gpus", type=whole, metavar="N", help="on each node; each gets a rank")


def wanted(arguments: Namespace) -> bool:
    stray = [name for name in _NEED_SLURM if getattr(arguments, name, None)]
    if stray and not arguments.slurm:
        raise InputError(f"--{stray[0].replace('_', '-')} needs --slurm")
    return bool(arguments.slurm)


def resources(arguments: Namespace) -> "Resources":
    from codegen_ll.system.slurm import Resources

    return Resources(
        minutes=arguments.time or _DEFAULT_MINUTES,
        partition=arguments.partition,
        account=arguments.account,
        nodes=getattr(arguments, "nodes", None) or 1,
        cpus_per_task=arguments.cpus,
        gpus_per_node=getattr(arguments, "gpus", None),
        extra=arguments.sbatch or (),
    )


def with_executor(arguments: Namespace, name: str, command: Callable[["Executor"], int]) -> int:
    """Runs a command with workers on this machine or, with --slurm, in a job array."""
    from codegen_ll.system.workers import Executor

    if not wanted(arguments):
        return command(Executor(arguments.jobs))
    from codegen_ll.system.job_arrays import cluster_for, job_array

    parts = arguments.parts or _DEFAULT_PARTS
    if arguments.dry_run:
        print(cluster_for(name, resources(arguments)).script(parts))
        return 0
    with job_array(name, resources(arguments), parts) as executor:
        return command(executor)
