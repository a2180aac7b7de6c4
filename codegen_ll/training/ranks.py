"""The processes that share a run: just this one, several on this machine, or torchrun's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
import torch.distributed as dist

from codegen_ll.data.arrays import Array
from codegen_ll.system.errors import InputError


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    own: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """The leading rank alone writes files and messages."""
        return self.own == 0

    def summed(self, values: Array) -> Array:
        if self.count == 1:
            return values
        tensor = torch.from_numpy(values).to(self.device)
        dist.all_reduce(tensor)
        return tensor.cpu().numpy()

    @contextmanager
    def together(self) -> Iterator[None]:
        """Waits for all ranks at the end. Bad input that one of them meets stops them all."""
        try:
            yield
        except (InputError, OSError):
            self.summed(np.ones(1))
            raise
        if self.summed(np.zeros(1))[0]:
            raise InputError("another rank has stopped")


@contextmanager
def joined(device_type: str) -> Iterator[Ranks]:
    """Reads torchrun's variables. CODEGEN_LL_RENDEZVOUS names a file to meet at, not a port."""
    count = int(os.environ.get("WORLD_SIZE", "1"))
    device = torch.device(device_type)
    if device_type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    if count == 1:
        yield Ranks(device)
        return
    own = int(os.environ["RANK"])
    meeting = os.environ.get("CODEGEN_LL_RENDEZVOUS", "env://")
    dist.init_process_group(
        "nccl" if device_type == "cuda" else "gloo", meeting, world_size=count, rank=own
    )
    try:
        yield Ranks(device, own, count)
    finally:
        dist.destroy_process_group()
