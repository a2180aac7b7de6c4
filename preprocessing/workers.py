"""Runs work in other processes, so that an input that hangs or crashes costs only itself."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from pebble import ProcessExpired, ProcessPool

from codegen_ll.errors import CompileError

Job = TypeVar("Job")
Result = TypeVar("Result")
_QUEUED_PER_WORKER = 32


@dataclass(frozen=True)
class Failure:
    reason: str
    detail: str = ""


# A forked worker inherits its work, so only jobs and results are pickled: never a model.
_work: Callable[[Any], Any]


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _do(job: Any) -> Any:
    return _work(job)


def _outcome(future: "Future[Result]") -> Result | Failure:
    try:
        return future.result()
    except CompileError as error:
        first = error.first_line
        return Failure("missing header" if "file not found" in first else "does not compile", first)
    except TimeoutError:
        return Failure("out of time")
    except ProcessExpired as error:
        return Failure("crashed", f"exit status {error.exitcode}")


def in_order(
    work: Callable[[Job], Result], jobs: Iterable[Job], workers: int, time_limit: float | None
) -> Iterator[Result | Failure]:
    pool = ProcessPool(
        workers,
        initializer=_start_worker,
        initargs=[work],
        context=multiprocessing.get_context("fork"),
    )
    waiting: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            waiting.append(pool.schedule(_do, [job], timeout=time_limit))
            if len(waiting) > workers * _QUEUED_PER_WORKER:
                yield _outcome(waiting.popleft())
        while waiting:
            yield _outcome(waiting.popleft())
    finally:
        pool.stop()
        pool.join()
