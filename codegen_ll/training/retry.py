"""Requeues a training job that has lost a task. The job's script runs it after a failure.

SLURM requeues a job whose node fails, but not one whose task crashes or is killed.
"""

import os
import sys
from pathlib import Path

from codegen_ll.system import slurm
from codegen_ll.training import folder as run_folder

_MOST_TRIES_WITHOUT_PROGRESS = 3


def retry(folder: Path) -> None:
    records = run_folder.records(folder)
    failure = f"job {os.environ['SLURM_JOB_ID']} after step {records[-1]['step'] if records else 0}"
    with (folder / run_folder.SLURM / "failures").open("a+") as failures:
        print(failure, file=failures)
        failures.seek(0)
        tries = failures.read().splitlines().count(failure)
    if tries >= _MOST_TRIES_WITHOUT_PROGRESS:
        print(f"a task failed {tries} times with no save in between; giving up")
    else:
        print("a task failed; asking SLURM to requeue the job", flush=True)
        slurm.requeue_own_job()


if __name__ == "__main__":
    retry(Path(sys.argv[1]))
