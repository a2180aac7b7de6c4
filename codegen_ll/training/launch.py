"""Starts the ranks of a run on this machine, and hears the signals that stop them."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)
_GRACE_SECONDS = 30


_stop = Event()


@contextmanager
def listen_for_stop() -> Iterator[Event]:
    """Within another such block, it also knows of a signal that came before it."""
    before = [signal.signal(number, _note_stop) for number in _STOP_SIGNALS]
    try:
        yield _stop
    finally:
        for number, handler in zip(_STOP_SIGNALS, before, strict=True):
            signal.signal(number, handler)
        if before[0] is not _note_stop:
            _stop.clear()


def _note_stop(*_: object) -> None:
    _stop.set()


def _be_rank(work: Callable[[], int], rank: int, count: int, meeting: str) -> None:
    threads = max(1, len(os.sched_getaffinity(0)) // count)
    os.environ.update(
        RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(count), CODEGEN_LL_RENDEZVOUS=meeting
    )
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    os.environ.update(
        GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo"
    )  # no port for other hosts to reach
    with listen_for_stop():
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
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: ranks[0].terminate())
        wait([rank.sentinel for rank in ranks])
        for rank in ranks:  # the others would wait for ever for one that has died
            rank.join(_GRACE_SECONDS)
            rank.kill()
        status = ranks[0].exitcode
        return status if status is not None and status >= 0 else 1
