"""Submits runs to SLURM."""

import math
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from codegen_ll.data import packing
from codegen_ll.system import slurm
from codegen_ll.system.errors import InputError
from codegen_ll.system.slurm import Cluster, Resources
from codegen_ll.training import folder as run_folder
from codegen_ll.training.jobs import train_this_rank
from codegen_ll.training.launch import listen_for_stop, run_as_rank
from codegen_ll.training.planning import Run
from codegen_ll.training.settings import Settings

_CORES_PER_GPU = 4  # one drives the GPU, and the others build batches


def _train_in_job(run: Run) -> None:
    def work() -> bool:
        try:
            finished = train_this_rank(run)
        except InputError:
            slurm.forbid_requeue()  # it would only fail again
            raise
        if os.environ["RANK"] == "0" and finished:
            print(f"the model is in {run.folder}")
        elif os.environ["RANK"] == "0":
            print("stopped and saved; the job will resume the run unless it was cancelled")
            slurm.requeue_own_job()
        return finished

    with listen_for_stop():  # Listen before importing torch, which is slow on a cluster.
        slurm.export_rank()
        run_as_rank(work, lambda problem: print(f"codegen-ll: {problem}", file=sys.stderr))


def _gigabytes_per_rank(settings: Settings, run: Run) -> int:
    """A generous estimate of the host memory that one rank needs."""
    shape = settings.shape
    layers = shape.encoder_layers + shape.decoder_layers
    weights = shape.width * (16 * shape.width * layers + 2 * settings.vocabulary_words)
    # Weights, gradients and the optimiser's moments, and their copies during a save.
    total = 3e9 + 48 * weights + 2e9 * run.compiled
    activations = 200 * shape.width * layers * settings.tokens_per_batch
    return math.ceil((total + (4e9 if run.device == "cuda" else activations)) / 2**30)


def _checked_jobs(runs: Sequence[Run], resources: Resources) -> list[tuple[Run, Cluster]]:
    from codegen_ll.training import start

    jobs = []
    for data in dict.fromkeys(run.data for run in runs):
        with packing.opened(data) as dataset:
            for run in (one for one in runs if one.data == data):
                if resources.has_gpus:
                    run = replace(run, device=run.device or "cuda")
                plan, tasks = run.plan(dataset.manifest), resources.gpus_per_node or run.processes
                start.check(dataset, plan, resources.nodes * tasks)
                needs = slurm.Needs(
                    tasks,
                    _CORES_PER_GPU if run.device == "cuda" else 1,
                    _gigabytes_per_rank(plan.settings, run),
                )
                retry = [
                    sys.executable,
                    "-m",
                    "codegen_ll.training.retry",
                    str(run.folder.resolve()),
                ]
                folder = run.folder / run_folder.SLURM
                jobs.append(
                    (run, Cluster(folder, "codegen-ll-train", resources, needs, shlex.join(retry)))
                )
    return jobs


def job_scripts(runs: Sequence[Run], resources: Resources) -> list[str]:
    """What `submit` would hand to sbatch. It needs no SLURM."""
    return [cluster.script() for _, cluster in _checked_jobs(runs, resources)]


def submit(runs: Sequence[Run], resources: Resources) -> dict[Path, str]:
    """Checks all the runs, and only then queues a job for each. Returns each folder's job id."""
    jobs = _checked_jobs(runs, resources)
    for run, cluster in jobs:
        job = slurm.last_job(cluster.folder)
        if run_folder.is_live(run.folder) or (job and slurm.job_state(job)):
            raise InputError(f"the run in {run.folder} is queued or under way already")
        cluster.check()
    queued = {}
    for run, cluster in jobs:
        with run_folder.locked(run.folder):
            cluster.folder.mkdir(exist_ok=True)
        queued[run.folder] = cluster.submit(partial(_train_in_job, run))
    return queued
