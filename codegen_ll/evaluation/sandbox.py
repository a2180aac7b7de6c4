"""Judges untrusted answers in a process of their own, and replaces that process when one kills it.

LLVM is not written for hostile input: its parser can overflow the stack, and its code generator
ends the process on some IR that verifies. `sandboxed.py` is the other side.
"""

import atexit
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Any

from codegen_ll.evaluation.judging import Behaviour, Verdict
from codegen_ll.evaluation.limits import SECONDS_PER_ANSWER
from codegen_ll.levels import Level
from codegen_ll.native import CFile
from codegen_ll.system.errors import CompileError, InputError

_SECONDS_TO_COMPILE_C = 900
_KEPT_MESSAGE_BYTES = 4096
_SERVE = "from codegen_ll.evaluation.sandboxed import serve; serve()"


def alone_file(c: str, flags: Sequence[str]) -> CFile:
    return CFile(Path("function.c"), flags, c.encode(errors="surrogateescape"))


@dataclass(frozen=True)
class Request:
    file: CFile
    level: Level
    answer: str
    names: Sequence[str] | None = None
    """The functions to judge; by default those that the file itself defines."""
    executes: bool = True
    explains: bool = True
    seconds: float = SECONDS_PER_ANSWER
    """Of CPU time, for reading the answer, and again for each function."""
    measures_size: bool = False


@dataclass
class Reply:
    verdicts: dict[str, Verdict]
    unreadable: str = ""
    """Why LLVM could not read the answer at all."""


class _Ended(Exception):
    """The process died, or had to be killed. The message says why."""


class _Process:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        # A new interpreter, unlike a fork, holds none of the caller's memory or descriptors.
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
            )
        assert self._child.stderr
        self._messages, self._last_messages = self._child.stderr, b""

    @property
    def is_alive(self) -> bool:
        return self._child.poll() is None

    def send(self, request: Request) -> None:
        self._last_messages = b""
        with suppress(ConnectionError):  # `receive` finds out why.
            self._connection.send((Path.cwd(), request))

    def receive(self, seconds: float) -> Any:
        """Replies are JSON, because reading a pickle would run whatever its writer chose."""
        deadline = time.monotonic() + seconds
        messages = self._messages.fileno()
        while ready := wait([self._connection, messages], deadline - time.monotonic()):
            if messages in ready and (text := os.read(messages, 1 << 16)):
                self._last_messages = (self._last_messages + text)[-_KEPT_MESSAGE_BYTES:]
                continue
            try:
                return json.loads(self._connection.recv_bytes())
            except (EOFError, OSError):
                raise _Ended(self._cause_of_death()) from None
        self.close()
        raise _Ended("it ran out of time")

    def _cause_of_death(self) -> str:
        status = self._child.wait()
        messages = (self._last_messages + self._messages.read()).decode(errors="replace")
        self.close()
        if status == -signal.SIGPROF:
            return "it ran out of time"
        if fatal := re.search(r"^LLVM ERROR: .*", messages, re.MULTILINE):
            return fatal[0]
        if status < 0:
            return f"LLVM crashed on it ({signal.strsignal(-status)})"
        return messages.strip().rpartition("\n")[2] or f"LLVM exited with status {status}"

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._connection.close()
        self._messages.close()


# Starting a process takes as long as judging a hundred answers, so processes are reused. Each
# thread takes one for itself, and a forked copy of the caller starts its own.
_idle: list[_Process] = []
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def stop_idle_processes() -> None:
    while _idle:
        _idle.pop().close()


@contextmanager
def _process() -> Iterator[_Process]:
    try:
        process = _idle.pop()
    except IndexError:
        process = _Process()
    if not process.is_alive:
        process.close()
        process = _Process()
    try:
        yield process
    except BaseException:  # After an interrupt, its next reply would be to the old request.
        process.close()
        raise
    _idle.append(process)


def _verdict(fields: dict[str, Any]) -> Verdict:
    verdict = Verdict(**fields)
    verdict.behaviour = verdict.behaviour and Behaviour(verdict.behaviour)
    return verdict


def judge_answer(request: Request) -> Reply:
    """Raises InputError for a fault of the C. A fault of the answer is in the verdicts."""
    # The process limits its own CPU time. This wait only ends one that is stuck without using any.
    patience = 60 + 20 * request.seconds
    reply = Reply({})
    while True:
        names, was_read = None, False
        try:
            with _process() as process:
                process.send(request)
                compiled = process.receive(_SECONDS_TO_COMPILE_C)
                if names := compiled.get("names"):
                    reply.unreadable, was_read = process.receive(patience), True
                    for name in names:
                        reply.verdicts[name] = _verdict(process.receive(patience))
        except _Ended as cause:
            if names is None:
                raise CompileError(f"{request.file.path}: error: {cause}") from None
            waiting = [name for name in names if name not in reply.verdicts]
            lost = waiting[:1] if was_read else waiting
            reply.unreadable = reply.unreadable if was_read else str(cause)
            reply.verdicts |= {name: Verdict.failed(str(cause), request.executes) for name in lost}
            if waiting != lost:
                request = replace(request, names=waiting[1:])
                continue
        if names:
            return reply
        raise (CompileError if compiled["from_clang"] else InputError)(compiled["error"])
