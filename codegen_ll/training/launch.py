"""Starts the ranks of a run on this machine."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path
from tempfile import TemporaryDirectory

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)
_GRACE_SECONDS = 30


def _be_rank(work: Callable[[], int], rank: int, count: int, meeting: str) -> None:
    threads = max(1, len(os.sched_getaffinity(0)) // count)
    os.environ.update(
        RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count), CODEGEN_LL_RENDEZVOUS=meeting
    )
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    os.environ.update(
        GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo"
    )  # no port for other hosts to reach
    sys.exit(work())


def in_processes(work: Callable[[], int], count: int) -> int:
    """Returns the leading rank's exit status. Call it before torch is imported."""
    with TemporaryDirectory(prefix="codegen-ll-") as scratch:
        meeting = Path(scratch, "rendezvous").as_uri()
        context = multiprocessing.get_context("fork")
        ranks = [
            context.Process(target=_be_rank, args=(work, rank, count, meeting))
            for rank in range(count)
        ]
        for rank in ranks:
            rank.start()
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: ranks[0].terminate())
        wait([rank.sentinel for rank in ranks])
        for rank in ranks:  # the others would wait for ever for one that has died
            rank.join(_GRACE_SECONDS)
            rank.kill()
        status = ranks[0].exitcode
        return status if status is not None and status >= 0 else 1
