"""Shows how many functions the workers have finished."""

import os
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_MESSAGE = struct.Struct("qq")
_END = _MESSAGE.pack(-1, -1)
_SECONDS_ON_TERMINAL, _SECONDS_IN_LOG = 0.5, 20.0
_ERASE_LINE = "\x1b[K"


def _show(pipe: int, interval: float, form: str) -> None:
    found = finished = 0
    due = time.monotonic() + interval
    with open(pipe, "rb") as messages:
        while (message := messages.read(_MESSAGE.size)) != _END:
            more_found, more_finished = _MESSAGE.unpack(message)
            found, finished = found + more_found, finished + more_finished
            if time.monotonic() >= due:
                sys.stderr.write(form.format(f"{finished} of {found} functions"))
                due = time.monotonic() + interval


def erase() -> None:
    """Clears the progress line for a message."""
    if sys.stderr.isatty():
        sys.stderr.write(_ERASE_LINE)
        sys.stderr.flush()


@contextmanager
def counting_functions() -> Iterator[Callable[[int, int], None]]:
    """Yields a callback that takes the numbers of functions newly found and newly finished.

    Forked workers may call it. A pipe needs no lock, which a crashed worker could leave held.
    """
    reader, writer = os.pipe()
    style = (_SECONDS_ON_TERMINAL, "{}\r") if sys.stderr.isatty() else (_SECONDS_IN_LOG, "{}\n")
    display = threading.Thread(target=_show, args=(reader, *style), daemon=True)
    display.start()

    def report(found: int, finished: int) -> None:
        os.write(writer, _MESSAGE.pack(found, finished))

    try:
        yield report
    finally:
        os.write(writer, _END)
        display.join()
        os.close(writer)
        erase()
