"""Muon on the hidden matrices and Adam on embeddings and heads; or Adam on everything."""

from collections import defaultdict
from typing import cast

import torch
from torch import Tensor, nn

from codegen_ll.training.settings import Settings

_MOMENTUM = 0.95
_EMBEDDING_RATE, _HEAD_RATE = 3.0, 0.4
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def _orthogonalised(matrices: Tensor) -> Tensor:
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    linear, cubic, quintic = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear
        )
    return x.mT if tall else x


class Optimizer:
    """torch's own Muon is not used: it takes one matrix at a time, and needs fast bfloat16."""

    def __init__(self, network: nn.Module, settings: Settings, precision: torch.dtype) -> None:
        self.settings, self.precision = settings, precision
        self.parameters = dict(network.named_parameters())
        sizes = [one.numel() for one in self.parameters.values()]
        self.gradients = next(network.parameters()).new_zeros(sum(sizes))
        """Each parameter's gradient is a view of this, so the ranks sum them in one exchange."""
        for one, view in zip(self.parameters.values(), self.gradients.split(sizes), strict=True):
            one.grad = view.view_as(one)
        embeddings = [one for name, one in self.parameters.items() if "_embedding." in name]
        heads = [one for name, one in self.parameters.items() if "_head." in name]
        groups = [
            {"params": embeddings, "share": _EMBEDDING_RATE},
            {"params": heads, "share": _HEAD_RATE},
        ]
        if settings.optimizer == "adam":
            groups = [{"params": list(self.parameters.values()), "share": 1.0}]
        self.adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        self.param_groups = [{"params": list(self.parameters.values())}]  # GradScaler reads this
        self.by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for matrix in self.parameters.values():
            if settings.optimizer == "muon" and not any(
                matrix is other for other in embeddings + heads
            ):
                self.by_shape[matrix.shape].append(matrix)
        self.momenta = {
            shape: group[0].new_zeros(len(group), *shape) for shape, group in self.by_shape.items()
        }

    @torch.no_grad()
    def step(self, scale: float, finite: Tensor) -> None:
        """Updates the weights if `finite`. The device tests it, so the host need not wait."""
        rate = self.settings.learning_rate * scale
        for group in self.adam.param_groups:
            group["lr"] = rate * group["share"]
        self.adam.found_inf = (~finite).float()  # type: ignore[attr-defined]  # as GradScaler does
        self.adam.step()
        decay = 1 - finite * (rate * self.settings.weight_decay)
        for shape, matrices in self.by_shape.items():
            gradients = torch.stack([cast(Tensor, one.grad) for one in matrices]).where(finite, 0)
            momentum = self.momenta[shape].lerp_(gradients, finite * (1 - _MOMENTUM))
            updates = _orthogonalised(gradients.lerp_(momentum, _MOMENTUM).to(self.precision))
            updates = updates.float().where(finite, 0).contiguous()
            size = rate * max(1.0, shape[0] / shape[1]) ** 0.5
            torch._foreach_mul_(matrices, decay)
            torch._foreach_sub_(matrices, updates.unbind(), alpha=size)

    def state(self) -> dict[str, Tensor]:
        state = {f"muon/{rows}x{columns}": one for (rows, columns), one in self.momenta.items()}
        for name, parameter in self.parameters.items():
            state |= {
                f"{name}/{key}": one for key, one in self.adam.state.get(parameter, {}).items()
            }
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        for (rows, columns), momentum in self.momenta.items():
            momentum.copy_(state[f"muon/{rows}x{columns}"])
        for key, tensor in state.items():
            name, _, part = key.partition("/")
            if name != "muon":
                parameter = self.parameters[name]
                self.adam.state[parameter][part] = tensor.to(parameter.device, copy=True)
