"""The files of a run, and the lock that keeps a second job out of it. Nothing here needs torch."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from codegen_ll.system.errors import InputError

CHECKPOINT, LOG, BEST, EVENTS = "checkpoint.safetensors", "log.jsonl", "best", "tensorboard"
SLURM, DATA = "slurm", "data"
_LOCK = ".lock"


def is_run(folder: Path) -> bool:
    return (folder / _LOCK).exists() or (folder / CHECKPOINT).exists()


def refuse_if_foreign(folder: Path) -> None:
    if folder.exists() and not is_run(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use and is not a run; choose a new folder")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock when its holder dies, however that happens."""
    refuse_if_foreign(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _LOCK).open("w") as lock:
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


def describe(record: dict[str, Any]) -> str:
    return "  ".join(f"{key} {value:.6g}" for key, value in record.items() if key != "finished")
