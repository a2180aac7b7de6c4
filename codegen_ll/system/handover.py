"""Hands a command's work to a fork server, which has already imported and loaded what it needs.

This is the client's side. It imports little, as its start-up is what a server is there to save.
"""

import json
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from codegen_ll.system.errors import InputError

SERVER_VARIABLE = "CODEGEN_LL_SERVER"
"""The environment variable that has the path of the server's socket."""
MOST_DESCRIPTORS = 253  # Linux sends no more in one message.


def _inherited_descriptors() -> list[int]:
    numbers = []
    for number in [int(one.name) for one in Path("/proc/self/fd").iterdir()]:
        with suppress(OSError):  # One of them was the listing's own.
            numbers += [number] * os.get_inheritable(number)
    return numbers


def hand_over(arguments: Sequence[str]) -> int | None:
    """Returns the work's exit status, or None if no server takes it."""
    if not (address := os.environ.get(SERVER_VARIABLE)):
        return None
    with socket.socket(socket.AF_UNIX) as server:
        try:
            os.umask(umask := os.umask(0))
            numbers = _inherited_descriptors()
            request = [arguments, str(Path.cwd()), dict(os.environ), umask, numbers]
            server.connect(address)
            socket.send_fds(server, [b" "], numbers)
            server.sendall(json.dumps(request).encode() + b"\n")
        except OSError:
            return None
        if not (status := server.recv(1)):
            raise InputError("the server's process for this command crashed or was killed")
        return status[0]
