"""How many tokens a second one core turns into training batches, by batch size.

    python benchmarks/loader.py DATA

DATA is a compact data set. The work is a loader process's: it chooses each batch's functions,
builds the tensors, and lays them in one buffer. The time is CPU time, and padding is not counted.
"""

import time
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import torch

from codegen_ll.compact.batches import Examples
from codegen_ll.compact.curriculum import PointingCurriculum
from codegen_ll.compact.network import PointingTransformer
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.shards import Dataset
from codegen_ll.training.loader import build
from codegen_ll.training.settings import PRESETS

SIZES = (1024, 4096, 16384, 65536, 131072)
SETTINGS = PRESETS["gpu"]


def speeds(dataset: Dataset, sizes: list[int], tokens: int) -> dict[int, tuple[float, float]]:
    """For each size, source and target tokens a second, and source tokens alone."""
    shards = dataset.shards("train")
    vocabulary = Vocabulary.learn(shards, dataset.manifest.schema, SETTINGS.vocabulary_words)
    examples, network = (
        Examples(shards, vocabulary),
        PointingTransformer(SETTINGS.shape, vocabulary),
    )
    found = {}
    for size in sizes:
        curriculum = PointingCurriculum(network, examples, replace(SETTINGS, tokens_per_batch=size))
        both = sources = 0
        began = time.process_time()
        while both < tokens:
            plan = curriculum.take()
            list(build(curriculum, plan, 1))
            both, sources = both + plan.tokens, sources + plan.tokens - plan.steps
        seconds = time.process_time() - began
        found[size] = both / seconds, sources / seconds
    return found


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--tokens", type=int, default=4_000_000, help="to build at each size")
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    print("| tokens a batch | tokens a second | of which source |\n" + "| --- " * 3 + "|")
    found = speeds(Dataset.open(options.data), options.sizes, options.tokens)
    for size, (both, sources) in found.items():
        print(f"| {size:,} | {both:,.0f} | {sources:,.0f} |")


if __name__ == "__main__":
    main()
