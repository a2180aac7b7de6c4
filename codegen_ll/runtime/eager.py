"""The stages on torch itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from codegen_ll.data.arrays import Array
from codegen_ll.models.architecture import architecture_of
from codegen_ll.models.stored import Model
from codegen_ll.runtime import DeviceArray
from codegen_ll.system.errors import InputError


def device_named(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device")
    return torch.device(name)


class OnDevice:
    def __init__(self, device: torch.device) -> None:
        self.device = device

    def zeros(self, shape: Sequence[int]) -> Tensor:
        return torch.zeros(*shape, device=self.device)

    def fetch(self, held: Tensor) -> Array:
        return held.cpu().numpy()


class Eager(OnDevice):
    def __init__(self, model: Model[Any, Any], device: torch.device) -> None:
        super().__init__(device)
        self.stages = architecture_of(model.representation).stages(model.network.to(device))

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "Eager":
        return cls(Model.load(folder), device_named(device))

    @torch.no_grad()
    def run(self, stage: str, *inputs: DeviceArray) -> Sequence[Tensor]:
        return self.stages[stage](*(torch.as_tensor(one, device=self.device) for one in inputs))
