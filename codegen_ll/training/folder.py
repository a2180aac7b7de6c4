"""The files of a run, and the lock that keeps a second job out of it. Nothing here needs torch."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from codegen_ll.system import guard
from codegen_ll.system.errors import InputError

CHECKPOINT, LOG, BEST, EVENTS = "checkpoint.safetensors", "log.jsonl", "best", "tensorboard"
SLURM, DATA = "slurm", "data"
_LOCK, _MARKER = ".lock", ".codegen_ll-run"


def _holds_our_model(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError, KeyError):
        description = json.loads((folder / "model.json").read_bytes())
        return "format_version" in description and "settings" in description["training"]
    return False


def is_run(folder: Path) -> bool:
    """Whether the folder has the marker or, as in release 1, a checkpoint beside our model."""
    saved = (folder / CHECKPOINT).exists() and _holds_our_model(folder)
    return saved or (folder / _MARKER).exists()


def runs_in(folder: Path) -> list[Path]:
    """The run in `folder`, or the runs of a sweep under it."""
    swept = sorted(filter(is_run, folder.glob("*/")))
    has_own = is_run(folder) and (not swept or (folder / LOG).exists())
    return [folder] * has_own + swept


def refuse_if_foreign(folder: Path) -> None:
    guard.check_folder(folder, "a run", is_run(folder))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Locks a run's folder. The kernel frees the lock when its holder dies."""
    refuse_if_foreign(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    with (folder / _LOCK).open("w") as lock:  # NFS locks only a file that is open for writing
        # A forked worker that outlived this process would otherwise keep the lock.
        os.register_at_fork(after_in_child=lock.close)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another process is training in {folder}") from None
        for leftover in (*folder.glob(".*.partial"), *folder.glob(f"{BEST}/.*.partial")):
            leftover.unlink()
        yield


def is_live(folder: Path) -> bool:
    if not (folder / _LOCK).exists():
        return False
    with (folder / _LOCK).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def records(folder: Path) -> list[dict[str, Any]]:
    """The log's whole lines; a kill or a full disk may have cut one short."""
    lines = (folder / LOG).read_text().splitlines() if (folder / LOG).exists() else []
    return [json.loads(line[line.rindex("{") :]) for line in lines if line.endswith("}")]


def state_of(folder: Path) -> str:
    """One of running, stopped and finished, or SLURM's word for a job that is in the queue."""
    from codegen_ll.system import slurm

    job = slurm.last_job(folder / SLURM)
    if queued := job and slurm.job_state(job):
        return queued.lower()
    if is_live(folder):
        return "running"
    logged = records(folder)
    return "finished" if logged and logged[-1]["finished"] else "stopped"


def describe(record: dict[str, Any]) -> str:
    return "  ".join(f"{key} {value:.6g}" for key, value in record.items() if key != "finished")
