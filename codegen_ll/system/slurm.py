"""Jobs and job arrays on a SLURM cluster, through submitit."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import submitit
from submitit.slurm.slurm import _make_sbatch_string

from codegen_ll.system.errors import InputError

Part = TypeVar("Part")
Result = TypeVar("Result")
_POLL_SECONDS = 1.0
_QUEUE_POLL_SECONDS = 20.0
_LAST_JOB = "last_job"


def _ask(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    if not shutil.which(command[0]):
        raise InputError(f"`{command[0]}` is not on the PATH: is this a SLURM cluster?")
    return subprocess.run(command, input=script, capture_output=True, text=True)


@dataclass(frozen=True)
class Resources:
    minutes: int
    partition: str | None = None
    account: str | None = None
    nodes: int = 1
    tasks_per_node: int = 1
    cpus_per_task: int | None = None
    gpus_per_node: int | None = None
    extra: Sequence[str] = ()
    """Options of sbatch, each as `name` or `name=value`."""

    def parameters(self, name: str) -> dict[str, Any]:
        extra: dict[str, str | bool] = {}
        for option in self.extra:
            key, equals, value = option.removeprefix("--").partition("=")
            if not re.fullmatch(r"[a-z][a-z-]*", key):
                raise InputError(f"{option!r} is not an option of sbatch, such as mem=8G")
            extra[key.replace("-", "_")] = value if equals else True
        return {
            "job_name": name,
            "time": self.minutes,
            "partition": self.partition,
            "account": self.account,
            "nodes": self.nodes,
            "ntasks_per_node": self.tasks_per_node,
            "cpus_per_task": self.cpus_per_task,
            "gpus_per_node": self.gpus_per_node,
            "signal_delay_s": min(90, self.minutes * 15),
            "stderr_to_stdout": True,
            # Since SLURM 22.05, srun does not inherit --cpus-per-task from sbatch.
            "srun_args": [
                "--kill-on-bad-exit=1",
                *([f"--cpus-per-task={self.cpus_per_task}"] if self.cpus_per_task else []),
            ],
            "additional_parameters": {"requeue": True, **extra},
        }


class Cluster:
    """Submits jobs whose scripts, logs and results go in `folder`, which all nodes must see."""

    def __init__(self, folder: Path, name: str, resources: Resources) -> None:
        self.folder, self.parameters = folder.resolve(), resources.parameters(name)
        # A line break would end an #SBATCH comment, and SLURM reads % and \ in a log's path.
        for text in (str(self.folder), resources.partition, resources.account, *resources.extra):
            if text and not text.isprintable():
                raise InputError(f"{text!r} cannot stand in a job script")
        if re.search(r"[%\\]", str(self.folder)):
            raise InputError(f"SLURM cannot write logs to {self.folder}: it has % or \\ in it")

    def script(self, parts: int = 1) -> str:
        """What submitit hands to sbatch, which it has no public call to show."""
        command = shlex.join(
            [sys.executable, "-u", "-m", "submitit.core._submit", str(self.folder)]
        )
        return _make_sbatch_string(
            command, self.folder, map_count=parts if parts > 1 else None, **self.parameters
        )

    def check(self, parts: int = 1) -> None:
        tried = _ask("sbatch", "--test-only", script=self.script(parts))
        if tried.returncode:
            raise InputError(f"SLURM would refuse the job: {tried.stderr.strip()}")

    def _executor(self) -> submitit.SlurmExecutor:
        executor = submitit.SlurmExecutor(self.folder)
        executor.update_parameters(**self.parameters)
        return executor

    def submit(self, work: Callable[[], object]) -> str:
        job_id = self._executor().submit(work).job_id
        (self.folder / _LAST_JOB).write_text(job_id)
        return job_id

    def map(self, work: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        """Runs a job array, and yields its results in order. Leaving early cancels the rest."""
        self.check(len(parts))
        waiting = self._executor().map_array(work, parts)
        try:
            while waiting:
                yield _result(waiting[0])
                waiting.pop(0).paths.result_pickle.unlink()
        finally:
            if waiting:
                _ask("scancel", *(job.job_id for job in waiting))


def _result(job: "submitit.Job[Result]") -> Result:
    # Without accounting, submitit cannot tell a job that died from one that waits.
    asked = time.monotonic()
    while not job.paths.result_pickle.exists():
        time.sleep(_POLL_SECONDS)
        if time.monotonic() - asked > _QUEUE_POLL_SECONDS:
            asked = time.monotonic()
            if not job_state(job.job_id) and not job.paths.result_pickle.exists():
                raise InputError(f"job {job.job_id} ended without a result; see {job.paths.stdout}")
    try:
        return job.result()
    except submitit.core.utils.FailedJobError:
        raise InputError(f"job {job.job_id} failed; see {job.paths.stdout}") from None


def job_state(job_id: str) -> str:
    """Such as PENDING or RUNNING; empty once the job has left the queue."""
    answer = _ask("squeue", "--noheader", "--format=%T", f"--jobs={job_id}")
    return (
        "UNKNOWN"
        if answer.returncode and "Invalid job id" not in answer.stderr
        else answer.stdout.strip()
    )


def last_job(folder: Path) -> str | None:
    return (folder / _LAST_JOB).read_text() if (folder / _LAST_JOB).exists() else None


def export_rank() -> None:
    """Within a job, sets the variables that torchrun would."""
    job = submitit.JobEnvironment()
    os.environ.update(
        RANK=str(job.global_rank),
        LOCAL_RANK=str(job.local_rank),
        WORLD_SIZE=str(job.num_tasks),
        MASTER_ADDR=job.hostnames[0] if job.num_nodes > 1 else "127.0.0.1",
        MASTER_PORT=str(20000 + int(os.environ["SLURM_JOB_ID"]) % 10000),
    )


def requeue_own_job() -> None:
    """A cancelled job is no longer RUNNING, and must not come back."""
    job_id = os.environ["SLURM_JOB_ID"]
    if job_state(job_id) == "RUNNING":
        _ask("scontrol", "requeue", job_id)
