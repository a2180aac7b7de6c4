"""Runs a build, and does the work that its commands hand over, each in a fork of this process.

The socket is in a folder that only its user can open, and lasts as long as the build.
"""

import fcntl
import gc
import json
import os
import signal
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from socketserver import BaseRequestHandler, ForkingUnixStreamServer
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, NamedTuple

from codegen_ll.system.handover import MOST_DESCRIPTORS, SERVER_VARIABLE

_SECONDS_TO_CLEAN_UP = 2


class _Request(NamedTuple):
    arguments: list[str]
    directory: str
    environment: dict[str, str]
    umask: int
    numbers: list[int]
    """The numbers that the client has for the descriptors that it sent."""


def _take_descriptors(connection: int, sent: Sequence[int], numbers: Sequence[int]) -> int:
    """Gives each descriptor its number in the client. Returns the connection's new number."""
    # All are first moved out of the way, as one may hold the number that another is to get.
    free = max([2, *numbers]) + 1
    connection, *moved = (
        fcntl.fcntl(one, fcntl.F_DUPFD_CLOEXEC, free) for one in (connection, *sent)
    )
    for standard in range(3):
        with suppress(OSError):
            os.close(standard)
    for one, number in zip(moved, numbers, strict=True):
        os.dup2(one, number)
    return connection


def _end_with_client(connection: int) -> None:
    """The client sends nothing more, so this read returns only when it has gone."""
    with suppress(OSError):
        os.read(connection, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    # Python's handler may never run if the main thread has just begun to wait for input.
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os._exit(1)


class _Server(ForkingUnixStreamServer):
    timeout = 0.05
    request_queue_size = socket.SOMAXCONN
    max_children = sys.maxsize  # The build decides how much runs at once.

    def __init__(
        self, address: str, prepare: Callable[[list[str]], None], run: Callable[[list[str]], int]
    ) -> None:
        super().__init__(address, BaseRequestHandler)
        self._prepare, self._run = prepare, run

    def process_request(self, request: Any, client_address: Any) -> None:
        with ExitStack() as closing:
            _, self._sent, _, _ = socket.recv_fds(request, 1, MOST_DESCRIPTORS)
            for descriptor in self._sent:
                os.set_inheritable(descriptor, False)
                closing.callback(os.close, descriptor)
            with request.makefile("rb") as lines:
                line = lines.readline()
            if not line.endswith(b"\n"):  # The client has gone, or does the work itself.
                self.shutdown_request(request)
                return
            self._asked = _Request(*json.loads(line))
            os.chdir(self._asked.directory)
            os.environ.clear()
            os.environ.update(self._asked.environment)
            self._prepare(self._asked.arguments)
            gc.freeze()  # A collection in the fork would copy every page that holds an object.
            super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Runs in the fork."""
        self.socket.close()
        os.umask(self._asked.umask)
        connection = _take_descriptors(request.detach(), self._sent, self._asked.numbers)
        Thread(target=_end_with_client, args=(connection,), daemon=True).start()
        try:
            status = self._run(self._asked.arguments)
        except Exception:
            traceback.print_exc()
            status = 1
        os.write(connection, bytes([status & 0xFF]))


def serve_during(
    build: Sequence[str], prepare: Callable[[list[str]], None], run: Callable[[list[str]], int]
) -> int:
    """Returns the build's exit status.

    Both functions get a client's arguments, in its directory and with its environment. `prepare`
    runs before the fork, so what it loads is there for later clients. `run` runs in the fork, with
    the client's open files too.
    """
    with (
        TemporaryDirectory() as folder,
        _Server(address := f"{folder}/socket", prepare, run) as server,
        subprocess.Popen(
            build, env=os.environ | {SERVER_VARIABLE: address}, close_fds=False
        ) as process,
    ):
        try:
            while process.poll() is None:
                server.handle_request()
                server.collect_children()
        finally:
            server.socket.close()  # A client that is still waiting must not wait for ever.
            process.terminate()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode
