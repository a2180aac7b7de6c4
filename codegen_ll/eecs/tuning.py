"""Fine-tunes an embedding model on a few labelled graphs, in memory, as a fold of DevMap needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from codegen_ll.data.arrays import Array
from codegen_ll.data.graphs import Graph
from codegen_ll.eecs.inputs import instruction_encoder, pack_graphs, shortened
from codegen_ll.eecs.network import Eecs, EecsVocabulary
from codegen_ll.models.stored import Model
from codegen_ll.runtime.transfer import upload

_GRAPHS_PER_BATCH, _RATE, _HEAD_RATE = 32, 1e-3, 0.1


def tuned_vectors(
    folder: Path, graphs: Sequence[Graph], passes: int, rows: Array, labels: Array
) -> Array:
    """Learns the yes-or-no `labels` of `graphs[rows]`, and then embeds all of `graphs`."""
    model = Model[Eecs, EecsVocabulary].load(folder)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network, encode = model.network.to(device), instruction_encoder(model.vocabulary.design)
    longest = model.training["settings"]["longest_function"]

    def embed(numbers: Array) -> Tensor:
        chosen = [shortened(graphs[number], longest) for number in numbers]
        packed = pack_graphs(chosen, encode, network.shape.window, guards=network.design.guards)
        return network.embed(network(upload(packed, device))[1])

    def batches(numbers: Array) -> list[Array]:
        return np.array_split(numbers, -(-len(numbers) // _GRAPHS_PER_BATCH))

    head = nn.Linear(network.shape.width, 1, device=device)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    groups: list[dict[str, Any]] = [
        {"params": network.parameters()},
        {"params": head.parameters(), "lr": _HEAD_RATE},
    ]
    optimizer, random = torch.optim.Adam(groups, _RATE, fused=True), np.random.default_rng(0)
    # A graph with several rows is read once, and its target is the mean of their labels.
    targets = np.bincount(rows, labels) / np.maximum(np.bincount(rows), 1)
    for _ in range(passes):
        for numbers in batches(random.permutation(np.unique(rows))):
            wanted = torch.tensor(targets[numbers], dtype=torch.float32, device=device)
            loss = nn.functional.binary_cross_entropy_with_logits(
                head(embed(numbers))[:, 0], wanted
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    with torch.no_grad():
        vectors = [embed(numbers) for numbers in batches(np.arange(len(graphs)))]
    return torch.cat(vectors).cpu().numpy()
