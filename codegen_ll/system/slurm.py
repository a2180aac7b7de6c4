"""Jobs and job arrays on a SLURM cluster, through submitit."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import submitit
from submitit.slurm.slurm import _make_sbatch_string

from codegen_ll.system.errors import InputError
from codegen_ll.system.shared import refresh

_POLL_SECONDS = 1.0
_QUEUE_POLL_SECONDS = 20.0
# An NFS client remembers for up to a minute that a file was missing (nfs(5): acdirmax).
_LOOKUP_CACHE_SECONDS = 70.0
_LAST_JOB = "last_job"
_MEMORY_OPTIONS = {"mem", "mem_per_cpu", "mem_per_gpu"}
# These say how to reach the cluster. The other SLURM_ variables describe an enclosing job.
_SITE_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT", "SLURM_UMASK")


def _ask(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    if not shutil.which(command[0]):
        raise InputError(f"`{command[0]}` is not on the PATH: is this a SLURM cluster?")
    return subprocess.run(command, input=script, capture_output=True, text=True)


class Needs(NamedTuple):
    """What a kind of job asks for on each node, unless `Resources` says otherwise."""

    tasks: int
    cores_per_task: int
    gigabytes_per_task: int


@dataclass(frozen=True)
class Resources:
    """What the user asks of SLURM for each job."""

    minutes: int = 240
    partition: str | None = None
    account: str | None = None
    nodes: int = 1
    cpus_per_task: int | None = None
    gpus_per_node: int | None = None
    extra: Sequence[str] = ()
    """Options of sbatch, each as `name` or `name=value`."""

    @property
    def _extra_options(self) -> dict[str, str | bool]:
        options: dict[str, str | bool] = {}
        for option in self.extra:
            key, equals, value = option.removeprefix("--").partition("=")
            if not re.fullmatch(r"[a-z][a-z-]*", key):
                raise InputError(f"{option!r} is not an option of sbatch, such as mem=8G")
            options[key.replace("-", "_")] = value if equals else True
        return options

    @property
    def has_gpus(self) -> bool:
        extra = self._extra_options
        asked = any(key.startswith("gpus") for key in extra) or "gpu" in str(extra.get("gres"))
        return asked or bool(self.gpus_per_node)

    def parameters(self, needs: Needs) -> dict[str, Any]:
        """These resources as parameters for submitit."""
        extra = self._extra_options
        cores = extra.pop("cpus_per_task", None) or self.cpus_per_task
        if not cores and "cpus_per_gpu" not in extra:
            cores = needs.cores_per_task
        srun = ["--kill-on-bad-exit=1"]
        if cores:  # since SLURM 22.05, srun does not inherit it from sbatch
            srun.append(f"--cpus-per-task={cores}")
        if "gpus_per_task" in extra and "gpu_bind" not in extra:
            srun.append("--gpu-bind=none")  # NCCL needs each task to see its neighbours' GPUs
        has_memory = extra.keys() & _MEMORY_OPTIONS or any(
            name.startswith("SBATCH_MEM_PER_") for name in os.environ
        )
        return {
            "time": self.minutes,
            "partition": self.partition,
            "account": self.account,
            "nodes": self.nodes,
            "ntasks_per_node": needs.tasks,
            "cpus_per_task": cores,
            "gpus_per_node": self.gpus_per_node,
            "mem": None if has_memory else f"{needs.tasks * needs.gigabytes_per_task}G",
            "signal_delay_s": min(90, self.minutes * 15),
            "stderr_to_stdout": True,
            "srun_args": srun,
            "additional_parameters": {"requeue": True, **extra},
        }


class Cluster:
    """Submits jobs whose scripts, logs and results go in `folder`, which all nodes must see.

    `on_failure` is a shell command for the job to run if one of its tasks fails.
    """

    def __init__(
        self, folder: Path, name: str, resources: Resources, needs: Needs, on_failure: str = ""
    ) -> None:
        self.folder, self.parameters = folder.resolve(), resources.parameters(needs)
        self.parameters["job_name"] = name
        if on_failure:
            teardown = ["status=$?", f"[ $status = 0 ] || {on_failure}", "exit $status"]
            self.parameters["teardown"] = teardown
        # A line break would end an #SBATCH comment, and SLURM reads % and \ in a log's path.
        for text in (str(self.folder), resources.partition, resources.account, *resources.extra):
            if text and not text.isprintable():
                raise InputError(f"{text!r} cannot go in a job script: it has a control character")
        if re.search(r"[%\\]", str(self.folder)):
            raise InputError(f"SLURM cannot write logs to {self.folder}: it has % or \\ in it")

    def script(self, parts: int = 1) -> str:
        """The script that submitit hands to sbatch. submitit has no public call that shows it."""
        command = shlex.join(
            [sys.executable, "-u", "-m", "submitit.core._submit", str(self.folder)]
        )
        return _make_sbatch_string(
            command, self.folder, map_count=parts if parts > 1 else None, **self.parameters
        )

    @contextmanager
    def _own_environment(self) -> Iterator[None]:
        """Hides an enclosing job's variables, which srun would read as options of the new job.

        The user's SBATCH_ defaults stay, except those that would override an option of the script.
        """
        options = self.parameters | self.parameters["additional_parameters"]
        overriding = {f"SBATCH_{name.upper()}" for name, value in options.items() if value}
        kept = {
            name: value
            for name, value in os.environ.items()
            if name in _SITE_VARIABLES
            or (name.startswith("SBATCH_") and name not in {*overriding, "SBATCH_TIMELIMIT"})
        }
        with submitit.helpers.clean_env():
            os.environ.update(kept)
            yield

    def check(self, parts: int = 1) -> None:
        script = self.script(parts)
        with self._own_environment():
            tried = _ask("sbatch", "--test-only", script=script)
        if tried.returncode:
            asked = re.findall(r"--(?:mem|cpus|gpus|nodes|ntasks)\S*", script.split("# command")[0])
            raise InputError(
                f"SLURM would refuse the job ({' '.join(asked)}): {tried.stderr.strip()}"
            )

    def _executor(self) -> submitit.SlurmExecutor:
        executor = submitit.SlurmExecutor(self.folder)
        executor.update_parameters(**self.parameters)
        return executor

    def submit(self, work: Callable[[], object]) -> str:
        with self._own_environment():
            job_id = self._executor().submit(work).job_id
        (self.folder / _LAST_JOB).write_text(job_id)
        return job_id

    def map[Part, Result](
        self, work: Callable[[Part], Result], parts: Sequence[Part]
    ) -> Iterator[Result]:
        """Runs a job array, and yields its results in order. Leaving early cancels the rest."""
        self.check(len(parts))
        with self._own_environment():
            waiting = self._executor().map_array(work, parts)
        try:
            while waiting:
                yield _result(waiting[0])
                waiting.pop(0).paths.result_pickle.unlink()
        finally:
            if waiting:
                _ask("scancel", *(job.job_id for job in waiting))


def _result[Result](job: "submitit.Job[Result]") -> Result:
    # Without SLURM's accounting, submitit cannot tell a dead job from a pending one, so ask squeue.
    asked, deadline = time.monotonic(), float("inf")
    while not job.paths.result_pickle.exists():
        if time.monotonic() > deadline:
            raise InputError(f"job {job.job_id} ended without a result; see {job.paths.stdout}")
        time.sleep(_POLL_SECONDS)
        refresh(job.paths.result_pickle.parent)
        if time.monotonic() - asked > _QUEUE_POLL_SECONDS:
            asked = time.monotonic()
            if not job_state(job.job_id):
                deadline = min(deadline, asked + _LOOKUP_CACHE_SECONDS)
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


def _address_of(node: str) -> str:
    """The node's network address, since DNS may not know SLURM's name for it."""
    found = re.search(r"NodeAddr=(\S+)", _ask("scontrol", "show", "node", node).stdout)
    return found[1] if found else node


def export_rank() -> None:
    """Within a job, sets the variables that torchrun would."""
    job = submitit.JobEnvironment()
    os.environ.update(
        RANK=str(job.global_rank),
        LOCAL_RANK=str(job.local_rank),
        WORLD_SIZE=str(job.num_tasks),
        MASTER_ADDR=_address_of(job.hostnames[0]) if job.num_nodes > 1 else "127.0.0.1",
        MASTER_PORT=str(20000 + int(os.environ["SLURM_JOB_ID"]) % 10000),
    )
    # Not every cluster confines a task to the cores that it was given.
    os.environ.setdefault("OMP_NUM_THREADS", os.environ.get("SLURM_CPUS_PER_TASK", "1"))


def requeue_own_job() -> None:
    """Requeues this job, unless it is no longer RUNNING, as after a cancellation."""
    job_id = os.environ["SLURM_JOB_ID"]
    if job_state(job_id) == "RUNNING":
        print(_ask("scontrol", "requeue", job_id).stderr, end="", file=sys.stderr)


def forbid_requeue() -> None:
    _ask("scontrol", "update", f"JobId={os.environ['SLURM_JOB_ID']}", "Requeue=0")
