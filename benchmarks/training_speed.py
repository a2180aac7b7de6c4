"""Training tokens a second, beside a Hugging Face encoder-decoder of the same shape.

    pip install transformers
    python benchmarks/training_speed.py DATA [--compile]

Both train on the same pairs of a compact data set, in the device's fastest precision. The peer is
BART, with the settings that its docs advise: fused attention, fused AdamW, batches grouped by
length and padded to their longest. It reads each token's kind alone and writes pieces without
positions, so it has less to do for each token than our model has.
"""

import argparse
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from transformers import BartConfig, BartForConditionalGeneration

from codegen_ll.compact.batches import Examples
from codegen_ll.compact.curriculum import PointingCurriculum
from codegen_ll.compact.network import PointingTransformer
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.shards import Dataset
from codegen_ll.system.process import keep_freed_memory
from codegen_ll.text.network import in_rows
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.settings import PRESETS, Budget, RunPlan, Settings
from codegen_ll.training.trainer import Trainer

WARM_UP, PAD, IGNORED = 3, 1, -100
# On a CPU, other processes disturb CPU time less than they do the clock.
clock = time.monotonic if torch.cuda.is_available() else time.process_time


def timed(step: Callable[[], int], steps: int) -> float:
    for _ in range(WARM_UP):
        step()
    began = clock()
    return sum(step() for _ in range(steps)) / (clock() - began)


def our_speed(trainer: Trainer, steps: int) -> float:
    for count in (WARM_UP, steps):
        trainer.tokens, began = 0, clock()
        for _ in range(count):
            trainer.step(0)
        trainer.finish_steps()
    return trainer.tokens / (clock() - began)


def grouped_by_length(examples: Examples, chosen: np.ndarray, tokens: int) -> list[np.ndarray]:
    batches, ordered = [], chosen[np.argsort(examples.tokens[chosen])[::-1]]
    while len(ordered):
        count = max(1, tokens // examples.tokens[ordered[0]])
        batches.append(ordered[:count])
        ordered = ordered[count:]
    return batches


def peer_speed(
    examples: Examples, usable: np.ndarray, settings: Settings, trainer: Trainer, steps: int
) -> float:
    shape, device = settings.shape, trainer.ranks.device
    sizes = {
        "layers": None,
        "attention_heads": shape.width // shape.head_width,
        "ffn_dim": shape.expansion * shape.width,
    }
    kinds = len(examples.features.source_table.span("kind"))
    configuration = BartConfig(
        **{
            f"{side}_{key}": value or getattr(shape, f"{side}_layers")
            for side in ("encoder", "decoder")
            for key, value in sizes.items()
        },
        vocab_size=max(len(examples.vocabulary.pieces), kinds + PAD + 1),
        d_model=shape.width,
        max_position_embeddings=4 * settings.longest_function,
        dropout=0.0,
        use_cache=False,
        attn_implementation="sdpa",
    )
    model = BartForConditionalGeneration(configuration).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    random = np.random.default_rng(0)
    batches = grouped_by_length(
        examples, random.permutation(usable)[:20000], settings.tokens_per_batch
    )
    upcoming = cycle(random.permutation(len(batches)))

    def step() -> int:
        seen = 0
        for _ in range(settings.batches_per_step):
            chosen = batches[next(upcoming)]
            tokens, target = examples.pairs(chosen)
            pieces = np.split(target.pieces, np.cumsum(examples.steps[chosen])[:-1])
            source = in_rows([one[:, 0] + PAD + 1 for one in tokens], PAD).to(device)
            labels = in_rows(pieces, IGNORED).to(device)
            with torch.autocast(device.type, trainer.precision, trainer.precision != torch.float32):
                model(source, source != PAD, labels=labels).loss.backward()
            seen += int(examples.tokens[chosen].sum() + examples.steps[chosen].sum())
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).item()
        optimizer.step()
        optimizer.zero_grad()
        return seen

    return timed(step, steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--preset", default="cpu")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--precision", choices=("bf16", "fp16", "fp32"))
    parser.add_argument("--compile", action="store_true", help="our model only")
    options = parser.parse_args()
    keep_freed_memory()
    dataset, settings = Dataset.open(options.data), PRESETS[options.preset]
    shards = dataset.shards("train")
    vocabulary = Vocabulary.learn(shards, dataset.manifest.schema, settings.vocabulary_words)
    examples, network = (
        Examples(shards, vocabulary),
        PointingTransformer(settings.shape, vocabulary),
    )
    curriculum = PointingCurriculum(network, examples, settings)
    plan = replace(
        RunPlan(Path(), settings, Budget()), precision=options.precision, compiled=options.compile
    )
    trainer = Trainer(
        network,
        curriculum,
        plan,
        Ranks(torch.device("cuda" if torch.cuda.is_available() else "cpu")),
    )
    with closing(trainer.loader):
        ours = our_speed(trainer, options.steps)
    theirs = peer_speed(examples, curriculum.usable, settings, trainer, options.steps)
    print(f"{trainer.ranks.device}, {trainer.precision}, {torch.get_num_threads()} threads")
    print(f"codegen_ll {ours:,.0f} tokens/s; transformers {theirs:,.0f}; {ours / theirs:.2f}x")
