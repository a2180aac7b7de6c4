"""Runs a model's stages on torch, on a CPU or a GPU."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from codegen_ll.data.arrays import Array
from codegen_ll.models.architecture import architecture_of
from codegen_ll.models.stored import Model
from codegen_ll.runtime import DeviceArray
from codegen_ll.runtime.devices import device_named
from codegen_ll.runtime.transfer import upload


class OnDevice:
    def __init__(self, device: torch.device) -> None:
        self.device, self.is_gpu = device, device.type == "cuda"

    def zeros(self, shape: Sequence[int]) -> Tensor:
        return torch.zeros(*shape, device=self.device)

    def put(self, *arrays: DeviceArray) -> Sequence[Tensor]:
        return upload(arrays, self.device)

    def fetch(self, array: Tensor) -> Array:
        return array.cpu().numpy()


class Eager(OnDevice):
    def __init__(self, model: Model[Any, Any], device: torch.device) -> None:
        super().__init__(device)
        self.stages = architecture_of(model.representation).stages(model.network.to(device))

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "Eager":
        return cls(Model.load(folder), device_named(device))

    @torch.no_grad()
    def run(self, stage: str, *inputs: DeviceArray) -> Sequence[Tensor]:
        return self.stages[stage](*self.put(*inputs))
