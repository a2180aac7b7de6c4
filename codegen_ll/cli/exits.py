"""How a command ends. Status 0 means done, and 1 that some function was not confirmed."""

import io
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from codegen_ll.system.errors import InputError, missing_extra

BAD_INPUT, INTERRUPTED = 2, 130


def exit_status(command: Callable[[], int]) -> int:
    try:
        try:
            return command()
        except ModuleNotFoundError as error:
            raise missing_extra((error.name or "").partition(".")[0]) or error from None
    except (InputError, OSError) as error:
        print(f"codegen-ll: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


class _TolerantFile(io.FileIO):
    """Keeps a write error for later, so that the command can finish its other outputs."""

    error: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            return len(data)


def _tolerant(number: int, stream: TextIO | None, errors: str) -> tuple[TextIO, _TolerantFile]:
    if stream is None:
        # The descriptor is closed. Point it at /dev/null, or the next file opened would take it.
        os.dup2(os.open(os.devnull, os.O_RDONLY), number)
    file = _TolerantFile(number, "w", closefd=False)
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(file), encoding, errors, line_buffering=True), file


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Ignores a closed pipe, as after `| head`. Other errors on stdout are raised at the end."""
    if sys.stdout is not sys.__stdout__:  # A Python caller has redirected the streams.
        yield
        return
    stdout, file = _tolerant(1, sys.stdout, "surrogateescape")
    stderr, _ = _tolerant(2, sys.stderr, "backslashreplace")
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            yield
        finally:
            stdout.flush()
            stderr.flush()
    if file.error and not isinstance(file.error, BrokenPipeError):
        raise InputError(f"cannot write to stdout: {file.error.strerror}")


def _unwind(number: int, _: object) -> None:
    # `timeout` sends its signal twice, and the second one must not cut the clean-up short.
    signal.signal(number, lambda *_: None)
    sys.exit(128 + number)


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the stack, which stops workers and removes temporary files."""
    with ExitStack() as restore:
        for number in (signal.SIGTERM, signal.SIGHUP):
            in_main_thread = threading.current_thread() is threading.main_thread()
            if in_main_thread and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, _unwind)
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield
