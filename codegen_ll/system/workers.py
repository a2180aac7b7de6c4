"""Runs work in other processes, so that a hang or a crash on one input does not affect the rest."""

import ctypes
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codegen_ll.system.errors import CompileError

if TYPE_CHECKING:
    from concurrent.futures import Future

    from codegen_ll.system.slurm import Cluster

OUT_OF_TIME = "out of time"
_MOST_IDLE_POOLS = 10
_QUEUED_PER_WORKER = 8
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Failure:
    reason: str
    detail: str = ""

    @classmethod
    def of(cls, error: CompileError) -> "Failure":
        first = error.first_line
        return cls("missing header" if "file not found" in first else "does not compile", first)

    def in_file(self, path: Path) -> CompileError:
        return CompileError(
            f"{path}: error: {self.reason}" + f" ({self.detail})" * bool(self.detail)
        )


# A forked worker inherits its work, so only jobs and results are pickled: never a model.
_work: Callable[[Any], Any]


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The kernel ends a worker whose parent was killed, even one that is stuck inside Clang.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if torch := sys.modules.get("torch"):  # Its threads do not survive a fork.
        torch.set_num_threads(1)


def _do(job: Any) -> Any:
    return _work(job)


def _outcome[Result](future: "Future[Result]") -> Result | Failure:
    from pebble import ProcessExpired

    try:
        return future.result()
    except CompileError as error:
        return Failure.of(error)
    except TimeoutError:
        return Failure(OUT_OF_TIME)
    except ProcessExpired as error:
        return Failure("crashed", f"exit status {error.exitcode}")


def _in_one_pool[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int, time_limit: float | None
) -> Generator[Result | Failure]:
    # Importing these at the top would slow every `cc`.
    import multiprocessing
    from concurrent.futures import BrokenExecutor

    from pebble import CONSTS, ProcessPool

    CONSTS.sleep_unit = 0.01  # A pool takes this long to stop. The default is a tenth of a second.
    pool = ProcessPool(
        workers,
        initializer=_start_worker,
        initargs=[work],
        context=multiprocessing.get_context("fork"),
    )
    waiting: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            try:
                waiting.append(pool.schedule(_do, [job], timeout=time_limit))
            except RuntimeError as error:  # The pool is broken.
                raise BrokenExecutor from error
            if len(waiting) > workers * _QUEUED_PER_WORKER:
                yield _outcome(waiting.popleft())
        while waiting:
            yield _outcome(waiting.popleft())
    finally:
        pool.stop()
        pool.join()


def in_order[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int, time_limit: float | None
) -> Iterator[Result | Failure]:
    """pebble gives up its pool if a worker dies before the pool has heard which job it took.

    The unfinished jobs then go to a new pool.
    """
    from concurrent.futures import BrokenExecutor

    rest, unfinished, idle_pools = iter(jobs), deque[Job](), 0

    def noted() -> Iterator[Job]:
        yield from [*unfinished]
        for job in rest:
            unfinished.append(job)
            yield job

    while True:
        try:
            with closing(_in_one_pool(work, noted(), workers, time_limit)) as outcomes:
                for outcome in outcomes:
                    unfinished.popleft()
                    idle_pools = 0
                    yield outcome
            return
        except BrokenExecutor:
            if (idle_pools := idle_pools + 1) == _MOST_IDLE_POOLS:
                raise


def batches_of[Job](
    jobs: Iterable[Job], size: Callable[[Job], int], most_size: int, most_jobs: int
) -> Iterator[list[Job]]:
    batch: list[Job] = []
    total = 0
    for job in jobs:
        batch.append(job)
        total += size(job)
        if total >= most_size or len(batch) == most_jobs:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def in_batches[Job, Result](
    work: Callable[[Sequence[Job]], Sequence[Result]],
    batches: Iterable[Sequence[Job]],
    workers: int,
    time_limit: float | None,
) -> Iterator[Result | Failure]:
    """An outcome for each job. A batch that hangs or crashes is tried again a job at a time."""
    given, sent = tee(batches)
    for batch, outcome in zip(given, in_order(work, sent, workers, time_limit), strict=True):
        if not isinstance(outcome, Failure):
            yield from outcome
        elif len(batch) > 1:
            yield from in_batches(work, ([job] for job in batch), workers, time_limit)
        else:
            yield outcome


@dataclass(frozen=True)
class Executor:
    """Worker processes on this machine."""

    workers: int
    scratch: Path | None = None
    """A folder that all workers can see. It is needed when they run on other machines."""

    def run[Job, Result](
        self, work: Callable[[Sequence[Job], int], Iterable[Result]], jobs: Sequence[Job]
    ) -> Iterator[Result]:
        """`work` takes some of the jobs and a number of workers, and yields results in order."""
        yield from work(jobs, self.workers)


@dataclass(frozen=True)
class JobArray(Executor):
    """Splits the jobs over a SLURM job array, and returns the results in the jobs' order."""

    cluster: "Cluster" = field(kw_only=True)
    parts: int = field(kw_only=True)

    def run[Job, Result](
        self, work: Callable[[Sequence[Job], int], Iterable[Result]], jobs: Sequence[Job]
    ) -> Iterator[Result]:
        if not jobs:
            return
        size, workers = -(-len(jobs) // self.parts), self.workers
        slices = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        print(f"waiting for {len(slices)} jobs; their logs are in {self.scratch}", file=sys.stderr)
        for results in self.cluster.map(lambda part: list(work(part, workers)), slices):
            yield from results
