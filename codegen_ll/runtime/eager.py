"""The stages on torch itself."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from codegen_ll.errors import InputError
from codegen_ll.models.eecs import Eecs
from codegen_ll.models.pointing import PointingTransformer
from codegen_ll.models.stored import Model
from codegen_ll.runtime import POINTING_STAGES, Held
from codegen_ll.runtime.stages import EmbeddingStage, PointingStage
from codegen_ll.shards import Array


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
    def __init__(self, network: PointingTransformer | Eecs, device: torch.device) -> None:
        super().__init__(device)
        self.network = network.to(device)
        self.stages: dict[str, nn.Module] = (
            {"embed": EmbeddingStage(network)}
            if isinstance(network, Eecs)
            else {name: PointingStage(network, name) for name in POINTING_STAGES}
        )

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> "Eager":
        network = Model.load(folder).network
        if not isinstance(network, PointingTransformer | Eecs):
            raise InputError(f"the model in {folder} writes text, which only torch runs")
        return cls(network, device_named(device))

    @torch.no_grad()
    def run(self, stage: str, *inputs: Held) -> Sequence[Tensor]:
        return self.stages[stage](*(torch.as_tensor(one, device=self.device) for one in inputs))
