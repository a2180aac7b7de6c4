"""Has the kernel limit what LLVM can do with a candidate."""

import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SECONDS_PER_ANSWER = 10.0
_MOST_NEW_MEMORY = 2 << 30
_MEMORY_STATUS = Path("/proc/self/statm")


@contextmanager
def confined(seconds: float) -> Iterator[None]:
    """Kills this process after `seconds` of CPU time, so use it only in one that is expendable.

    It can open no file or socket, so the assembler's `.incbin` and `.include` fail alike for every
    path, and a crash leaves no core file.
    """
    mapped = int(_MEMORY_STATUS.read_bytes().split()[0]) * resource.getpagesize()
    limits = {
        resource.RLIMIT_NOFILE: 0,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_AS: mapped + _MOST_NEW_MEMORY,
    }
    before = {kind: resource.getrlimit(kind) for kind in limits}
    for kind, (soft, hard) in before.items():
        if soft == resource.RLIM_INFINITY or limits[kind] < soft:
            resource.setrlimit(kind, (limits[kind], hard))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        for kind, pair in before.items():
            resource.setrlimit(kind, pair)
