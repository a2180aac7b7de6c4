"""Runs one real step of each objective at the `paper` preset's full size.

    python benchmarks/paper_preset.py DATA RUN

DATA is a data set in one of the paper's representations.
"""

import resource
import sys
import time
from dataclasses import replace
from pathlib import Path

import torch

from codegen_ll.data.shards import Dataset
from codegen_ll.models.stored import Model
from codegen_ll.text.curriculum import Pairs, TextCurriculum
from codegen_ll.training import start
from codegen_ll.training.folder import locked
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.settings import PRESETS, Budget, Objectives, RunPlan, Settings
from codegen_ll.training.trainer import Trainer

NOTHING = Objectives(mlm_steps="", ae_steps="", mt_steps="")
ROUTES = {"mlm_steps": "llvm", "ae_steps": "llvm", "mt_steps": "c-llvm", "bt_steps": "llvm-c-llvm"}


def measure(data: Path, folder: Path, preset: Settings) -> None:
    dataset = Dataset.open(data)
    plan = RunPlan(folder, preset, Budget(max_steps=1))
    with locked(folder):
        start.write_first_model(dataset, plan)
    model = Model.load(folder)
    pairs = Pairs(dataset.shards("train"), model.vocabulary)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    print(
        f"{sum(one.numel() for one in model.network.parameters()) / 1e6:.0f}M parameters, {device}"
    )
    for name, route in ROUTES.items():
        settings = replace(plan.settings, objectives=replace(NOTHING, **{name: route}))
        curriculum = TextCurriculum(model.network, pairs, settings)
        trainer = Trainer(
            model.network, curriculum, replace(plan, settings=settings), Ranks(device)
        )
        began = time.monotonic()
        trainer.step(0)
        trainer.finish_steps()
        (loss,), tokens = trainer.losses, trainer.tokens
        print(
            f"{name} {route}: loss {loss:.2f}, {tokens} tokens, {time.monotonic() - began:.0f} s",
            flush=True,
        )
    peak = (
        torch.cuda.max_memory_allocated()
        if device.type == "cuda"
        else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    )
    print(f"peak memory: {peak / 2**30:.1f} GiB")


if __name__ == "__main__":
    measure(Path(sys.argv[1]), Path(sys.argv[2]), PRESETS["paper"])
