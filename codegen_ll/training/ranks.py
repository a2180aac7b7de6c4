"""The processes that share a run: one alone, several on this machine, torchrun's or SLURM's."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import PrefixStore, Store
from torch.distributed.rendezvous import rendezvous

from codegen_ll.runtime.devices import device_named, why_gpu_is_unusable
from codegen_ll.system.cores import usable_cores
from codegen_ll.system.errors import InputError
from codegen_ll.training.launch import RENDEZVOUS

# The other ranks wait while the leader learns a vocabulary, which can outlast NCCL's ten minutes.
_TIMEOUT = timedelta(minutes=30)
_DONE, _REFUSED = b"+", b"-"


@contextmanager
def _communicating() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ConnectionError(f"lost contact with another rank: {error}") from error


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    own: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """The leading rank alone writes files and messages."""
        return self.own == 0

    def sum_in_place(self, tensor: Tensor) -> None:
        """On a GPU this only queues the exchange; the host does not wait for it."""
        if self.count > 1:
            with _communicating():
                dist.all_reduce(tensor)

    def _broadcast(self, message: bytes) -> bytes:
        size = torch.tensor([len(message)], device=self.device)
        with _communicating():
            dist.broadcast(size, 0)
            codes = torch.frombuffer(bytearray(message or int(size)), dtype=torch.uint8)
            dist.broadcast(codes := codes.to(self.device), 0)
        return message or codes.cpu().numpy().tobytes()

    def on_leader(self, work: Callable[[], bytes | None]) -> bytes:
        """The leader alone does `work`. Every rank gets its result, or its InputError."""
        if self.count == 1:
            return work() or b""
        try:
            outcome = _DONE + (work() or b"") if self.leads else b""
        except InputError as error:
            outcome = _REFUSED + os.fsencode(str(error))
        outcome = self._broadcast(outcome)
        if outcome.startswith(_REFUSED):
            raise InputError(os.fsdecode(outcome[1:]))
        return outcome[1:]


def _own_device(name: str | None, announces: bool) -> torch.device:
    if not name:
        name = "cuda" if torch.cuda.is_available() else "cpu"
        if name == "cpu" and announces and (problem := why_gpu_is_unusable()):
            print(f"not using the GPU: {problem}", file=sys.stderr)
    if device_named(name).type == "cpu":
        return torch.device("cpu")
    # A task that SLURM has bound to one GPU sees that GPU alone, as number 0.
    number = int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count()
    torch.cuda.set_device(number)
    return torch.device("cuda", number)


def _check_devices(store: Store, ranks: Ranks) -> None:
    """Compares the ranks' devices before NCCL starts, as it fails or hangs on a shared GPU."""
    place = "the CPU"
    if ranks.device.type == "cuda":
        uuid = torch.cuda.get_device_properties(ranks.device).uuid
        place = f"GPU {uuid} of {socket.gethostname()}"
    store.set(f"device/{ranks.own}", place)
    places = [store.get(f"device/{rank}").decode() for rank in range(ranks.count)]
    store.set(f"seen/{ranks.own}", "")
    if ranks.leads:  # the store may live in this process, which must outlast its readers
        store.wait([f"seen/{rank}" for rank in range(ranks.count)])
    gpus = [one for one in places if one != "the CPU"]
    if 0 < len(set(gpus)) < ranks.count:
        raise InputError(
            f"{ranks.count} ranks need a GPU each, and have {len(set(gpus))} among them; "
            "start fewer ranks, or give --device cpu"
        )


@contextmanager
def joined(device_name: str | None) -> Iterator[Ranks]:
    """Picks this rank's device, and meets the other ranks that torchrun's variables tell of."""
    count = int(os.environ.get("WORLD_SIZE", "1"))
    own = int(os.environ["RANK"]) if count > 1 else 0
    ranks = Ranks(_own_device(device_name, announces=own == 0), own, count)
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    if count == 1:
        yield ranks
        return
    with _communicating():
        meeting = os.environ.get(RENDEZVOUS, "env://")
        store, _, _ = next(rendezvous(meeting, own, count, timeout=_TIMEOUT))
        store.set_timeout(_TIMEOUT)
        # torchrun keeps its store when it restarts the ranks.
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        store = PrefixStore(f"codegen_ll/{attempt}", store)
        _check_devices(store, ranks)
        backend = "nccl" if ranks.device.type == "cuda" else "gloo"
        dist.init_process_group(backend, store=store, world_size=count, rank=own, timeout=_TIMEOUT)
    yield ranks
    # This is skipped after an exception: NCCL would wait for ranks that are still in a collective.
    dist.destroy_process_group()
