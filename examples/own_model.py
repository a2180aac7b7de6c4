"""A model of one's own: convolutions read our tokens, and a GRU writes words at them.

python examples/own_model.py DATA FOLDER STEPS
codegen-ll evaluate SOURCE --proposer examples/own_model.py:load --model FOLDER
"""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_model, save_model
from torch import nn
from torch.utils.data import DataLoader, RandomSampler

from codegen_ll.custom.proposer import Constrained
from codegen_ll.custom.tokenizer import Tokenizer
from codegen_ll.custom.training import Functions, loss


class Recurrent(nn.Module):
    def __init__(self, tokenizer, width=96):
        super().__init__()
        self.tokens = nn.Embedding(tokenizer.token_rows, width)
        self.states = nn.Embedding(tokenizer.state_rows, width)
        self.pieces = nn.Embedding(len(tokenizer.pieces), width)
        self.readers = nn.ModuleList(nn.Conv1d(width, width, 5, padding=2) for _ in range(2))
        self.writer = nn.GRU(3 * width, width, batch_first=True)
        self.query, self.jumps = nn.Linear(width, width), nn.Linear(width, 65)
        self.head = nn.Sequential(
            nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, len(tokenizer.pieces))
        )

    def encode(self, tokens, mask):
        x = self.tokens(tokens).mean(2)
        for reader in self.readers:
            x = x + reader((x * mask[..., None]).mT).mT.relu()
        return x

    def decode(self, memory, mask, steps, cache):
        here = memory.take_along_dim(steps.positions[..., None], dim=1)
        x = torch.cat([here, self.pieces(steps.pieces), self.states(steps.states).mean(2)], -1)
        hidden, _ = self.writer(x, None if cache is None else cache[None])
        # A token's logit comes from what it is, and from how far it lies from the last position.
        offsets = torch.arange(mask.shape[1], device=mask.device) - steps.positions[..., None]
        distance = self.jumps(hidden).gather(2, offsets.clamp(-32, 32) + 32)
        return hidden, self.query(hidden) @ memory.mT / 8 + distance, hidden[:, -1]

    def choose(self, hidden, pointed):
        return self.head(torch.cat([hidden, pointed], -1))


def train(data, folder, steps):
    torch.manual_seed(0)
    tokenizer = Tokenizer.learn(data)
    model, functions = Recurrent(tokenizer), Functions(data, tokenizer, longest=256)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    sampler = RandomSampler(functions, num_samples=16 * steps)
    for batch in DataLoader(functions, 16, sampler=sampler, collate_fn=functions.collate):
        loss(model, batch).backward()
        optimizer.step()
        optimizer.zero_grad()
    folder.mkdir(exist_ok=True)
    tokenizer.save(folder / "tokenizer.json")
    save_model(model, folder / "weights.safetensors")


def load(folder, device):
    tokenizer = Tokenizer.load(folder / "tokenizer.json")
    load_model(model := Recurrent(tokenizer), folder / "weights.safetensors")
    return Constrained(model, tokenizer, device)


if __name__ == "__main__":
    train(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
