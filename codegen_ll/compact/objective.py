"""The translation loss: where to point, and what to write there."""

import torch
from torch import Tensor, nn

from codegen_ll.compact.batches import GROUP, Batch
from codegen_ll.compact.network import Candidates, PointingTransformer


class Translation(nn.Module):
    def __init__(self, network: PointingTransformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Returns each step's negative log-likelihood, and whether the top prediction is wrong."""
        network, reach = self.network, batch.reach
        memory = network.encode(batch.source)
        x = network.decode(batch.history, batch.functions, memory)
        steps = torch.arange(len(x), device=x.device).view(-1, GROUP, 1)
        candidates = Candidates(
            reach,
            nn.functional.embedding(reach, memory.keys),
            visited=batch.first_visit[reach][:, None] < steps,
            allowed=batch.source.functions[reach][:, None] == batch.functions.view(-1, GROUP, 1),
        )
        pointed = network.point(
            x, batch.history.cursor, batch.history.frontier, memory, candidates
        ).log_softmax(-1)
        position = (
            (pointed * (reach[:, None] == batch.positions.view(-1, GROUP, 1))).sum(-1).flatten()
        )
        chosen = network.choose(x, memory, batch.positions)
        piece = -nn.functional.nll_loss(chosen, batch.pieces, reduction="none")
        real = batch.functions >= 0
        wrong = (position < pointed.amax(-1).flatten()) & batch.points | (
            piece < chosen.amax(-1)
        ) & real
        return -(position * batch.points + piece * real), wrong
