"""Starts the ranks of a run on this machine, and catches the signals that ask a run to stop."""

import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import NoReturn

from codegen_ll.system.cores import usable_cores
from codegen_ll.system.errors import InputError, require_extra

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)
RENDEZVOUS = "CODEGEN_LL_RENDEZVOUS"
"""An environment variable with the URL of a file where ranks meet, in place of a TCP port."""
_POLL_SECONDS, _GRACE_SECONDS = 0.05, 3.0
_BAD_INPUT, _FAILED = 2, 1

_stop = Event()


@contextmanager
def listen_for_stop() -> Iterator[Event]:
    """Yields an event that a stop signal sets. Nested blocks share the outermost block's event."""
    before = [signal.signal(number, _note_stop) for number in STOP_SIGNALS]
    try:
        yield _stop
    finally:
        for number, handler in zip(STOP_SIGNALS, before, strict=True):
            signal.signal(number, handler)
        if before[0] is not _note_stop:
            _stop.clear()


def _note_stop(*_: object) -> None:
    _stop.set()


def run_as_rank(work: Callable[[], bool], report: Callable[[str], object]) -> bool:
    """Returns what `work` does. After an error it reports the cause and ends the process at once.

    A normal exit would shut NCCL down, which can wait for ever on ranks that are in a collective.
    """
    try:
        return work()
    except (InputError, OSError) as error:
        report(str(error))
        _exit_now(_BAD_INPUT if isinstance(error, InputError) else _FAILED)
    except Exception:
        traceback.print_exc()
        _exit_now(_FAILED)


def _exit_now(status: int) -> NoReturn:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _rank_main(scratch: Path) -> None:
    with listen_for_stop():
        work = pickle.loads((scratch / "work").read_bytes())
        if run_as_rank(work, (scratch / f"problem{os.environ['RANK']}").write_text):
            (scratch / "finished").touch()


def _start_rank(rank: int, count: int, scratch: Path) -> "subprocess.Popen[bytes]":
    """A rank is a new interpreter, as CUDA cannot be used after a fork."""
    threads = {"OMP_NUM_THREADS": str(max(1, usable_cores() // count))}
    place = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": str(count)}
    # The ranks talk over the loopback interface, so no port is open to other hosts.
    network = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    paths = {RENDEZVOUS: (scratch / "rendezvous").as_uri(), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", __name__, str(scratch)]
    return subprocess.Popen(command, env=threads | dict(os.environ) | place | network | paths)


def _wait_for(ranks: Sequence["subprocess.Popen[bytes]"], stop: Event) -> list[int | None]:
    """Returns the exit statuses, with None for a rank still running after another has failed."""
    deadline, forwarded = float("inf"), False
    while None in (statuses := [rank.poll() for rank in ranks]) and time.monotonic() < deadline:
        if any(statuses):
            deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
        if stop.is_set() and not forwarded:
            ranks[0].terminate()
            forwarded = True
        time.sleep(_POLL_SECONDS)
    return statuses


def _cause(statuses: Sequence[int | None], scratch: Path) -> Exception:
    """Picks the root cause. One failure makes all ranks fail, so bad input and kills go first."""
    failed = {rank: status for rank, status in enumerate(statuses) if status}
    rank = min(failed, key=lambda one: (failed[one] != _BAD_INPUT, failed[one]))
    if failed[rank] < 0:
        name = signal.Signals(-failed[rank]).name
        return ChildProcessError(f"rank {rank} was killed by {name}; the run can be resumed")
    with suppress(FileNotFoundError):
        problem = (scratch / f"problem{rank}").read_text()
        return InputError(problem) if failed[rank] == _BAD_INPUT else ChildProcessError(problem)
    return ChildProcessError(f"rank {rank} failed; the run can be resumed")


def in_processes(work: Callable[[], bool], count: int) -> bool:
    """Runs `work`, which must pickle, as `count` ranks. Returns whether it ran to its end."""
    require_extra("train")
    with TemporaryDirectory(prefix="codegen-ll-") as name, listen_for_stop() as stop:
        scratch = Path(name)
        (scratch / "work").write_bytes(pickle.dumps(work))
        ranks = [_start_rank(rank, count, scratch) for rank in range(count)]
        try:
            statuses = _wait_for(ranks, stop)
        finally:
            for rank in ranks:
                rank.kill()
                rank.wait()
        stopped_while_starting = stop.is_set() and any(
            -(one or 0) in STOP_SIGNALS for one in statuses
        )
        if any(statuses) and not stopped_while_starting:
            raise _cause(statuses, scratch)
        return (scratch / "finished").exists()


if __name__ == "__main__":
    from codegen_ll.training import launch  # the same module as the trainer's, with its stop event

    launch._rank_main(Path(sys.argv[1]))
