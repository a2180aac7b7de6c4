"""EECS's objectives: classification, contrast between levels and with mutants, source recovery."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.data.graphs import GraphExample, GraphShard, Triplet
from codegen_ll.eecs.inputs import Packed, instruction_encoder, pack_graphs, shortened
from codegen_ll.eecs.network import Eecs, EecsVocabulary
from codegen_ll.nn.shape import LIGHT
from codegen_ll.text.network import END, PAD, START, C, in_rows
from codegen_ll.training.curriculum import BatchPlan
from codegen_ll.training.settings import Settings

_TEMPERATURE, _SMOOTHING = 0.05, 0.1
_TRIPLET = len(Triplet._fields)
# A function is to be nearer to its rewrite than to its mutant, by this much in cosine.
_MARGIN = 0.05
# It is also to be nearer to itself at another level. That is harder, and has this weight.
_ACROSS_LEVELS = 0.5
# Without labels or source, a batch is drawn from this many consecutive examples. Those come from
# one project and look alike, which makes them hard negatives for each other.
_NEIGHBOURS = 2048
# Sizes are rounded up to multiples of these, as oneDNN compiles a CPU kernel for each new size.
_ROUND, _ROUND_ROWS = 256, 64


class GraphBatch(NamedTuple):
    packed: Packed[Tensor]
    """The examples in order, each with one graph (a "form") for each optimisation level.

    If the data has triplets, the three graphs of one follow each example's forms.
    """
    functions: Tensor
    labels: Tensor
    """Each example's class; -1 where it is not known."""
    positives: Tensor
    """For each example, the form that the contrastive loss pairs with its first form."""
    rows: Tensor
    """For each example whose source is recovered, the indices of its first form's instructions."""
    source: Tensor
    has_triplet: Tensor
    """For each example, whether its triplet is more than a placeholder. Empty without triplets."""
    has_labels: bool
    """Whether any label is known. It is computed on the host to avoid a GPU synchronisation."""


class Objectives(nn.Module):
    def __init__(self, network: Eecs, settings: Settings) -> None:
        super().__init__()
        self.network, self.contrasts = network, settings.contrast

    def forward(self, batch: GraphBatch) -> tuple[Tensor, Tensor]:
        """Returns each example's summed loss, and whether it fails the first active objective."""
        network, own = self.network, batch.functions
        states, wholes = network(batch.packed)
        wholes = wholes.unflatten(0, (len(own), -1))
        terms = []
        if batch.has_triplet.numel():
            wholes, triplets = wholes[:, :-_TRIPLET], wholes[:, -_TRIPLET:]
        if network.class_head and batch.has_labels:
            logits = network.class_head(wholes.mean(1)).float()
            loss = F.cross_entropy(
                logits, batch.labels, reduction="none", ignore_index=-1, label_smoothing=_SMOOTHING
            )
            terms.append((loss, logits.argmax(1) != batch.labels))
        if self.contrasts and wholes.shape[1] > 1:
            with torch.autocast(own.device.type, enabled=False):
                first, other = (
                    network.embed(one.float())
                    for one in (wholes[:, 0], wholes[own, batch.positives])
                )
                likeness = other @ first.T / _TEMPERATURE
            loss = (
                torch.add(
                    *(F.cross_entropy(one, own, reduction="none") for one in (likeness, likeness.T))
                )
                / 2
            )
            terms.append((loss, likeness.argmax(1) != own))
        if self.contrasts and batch.has_triplet.numel():
            with torch.autocast(own.device.type, enabled=False):
                function, rewrite, mutant = (
                    network.embed(one) for one in triplets.float().unbind(1)
                )
                lead = (function * (rewrite - mutant)).sum(1)
                across = (function * (torch.stack([first, other]) - mutant)).sum(2).amin(0)
            loss = F.softplus((_MARGIN - lead) / _TEMPERATURE)
            loss = loss + _ACROSS_LEVELS * F.softplus(-across / _TEMPERATURE)
            terms.append((loss * batch.has_triplet, (lead <= 0) & batch.has_triplet))
        if network.recovery and batch.source.numel():
            before = F.pad(batch.source[:, :-1], (1, 0), value=START)
            x = network.recovery.decode(before, C, network.read(states, batch.rows))
            scores, real = (
                network.recovery.predict(x).unflatten(0, before.shape),
                batch.source != PAD,
            )
            right = scores.gather(2, batch.source[..., None])[..., 0]
            rest = (0, len(own) - len(right))
            loss, wrong = (
                -(right * real).sum(1) / real.sum(1),
                ((right < scores.amax(2)) & real).any(1),
            )
            terms.append((F.pad(loss, rest), F.pad(wrong, rest)))
        return torch.stack([loss for loss, _ in terms]).sum(0), terms[0][1]


class GraphCurriculum:
    awaits_losses = False

    def __init__(
        self,
        network: Eecs,
        vocabulary: EecsVocabulary,
        shards: Sequence[GraphShard],
        settings: Settings,
        has_triplets: bool = False,
    ) -> None:
        self.objective: nn.Module = Objectives(network, settings)
        self.network, self.vocabulary = network, vocabulary
        self.shards, self.settings = shards, settings
        self.classes = {name.encode(): number for number, name in enumerate(vocabulary.classes)}
        self.starts = offsets_of([len(shard) for shard in shards])
        sizes = np.minimum(np.vstack([shard.sizes for shard in shards]), settings.longest_function)
        self.levels = sizes.shape[1] // (1 + _TRIPLET * has_triplets)
        self.sizes, triplets = np.hsplit(sizes, [self.levels])
        if has_triplets:  # A batch takes one of an example's triplets, so their sizes are averaged.
            triplets = triplets.reshape(len(sizes), self.levels, _TRIPLET).sum(1) // self.levels
            self.sizes = np.hstack([self.sizes, triplets])
        self.has_labels = bool(shards[0].example(0).label)
        self.recovers = settings.recovery and vocabulary.source and len(shards[0].words) > 0
        self._split = cache(vocabulary.source.split) if vocabulary.source else None
        self.epoch = self.taken = 0
        self.batches = self._draw()

    @cached_property
    def encode(self) -> Callable[[Sequence[bytes]], Array]:
        """The instruction encoder.

        It is built lazily, after the network has moved to its device.
        """
        device = next(self.network.parameters()).device
        return instruction_encoder(self.vocabulary.design, str(device))

    def _draw(self) -> list[Array]:
        random = np.random.default_rng([self.settings.seed, self.epoch])
        order = random.permutation(len(self.sizes))
        if not (self.has_labels or self.recovers):
            order = order[
                np.argsort((order + random.integers(_NEIGHBOURS)) // _NEIGHBOURS, kind="stable")
            ]
        numbers = np.cumsum(self.sizes[order].sum(1)) // self.settings.tokens_per_batch
        batches = np.split(order, np.flatnonzero(np.diff(numbers)) + 1)
        return [batches[number] for number in random.permutation(len(batches))]

    def _batch_plan(self, examples: Array, seed: int) -> BatchPlan:
        tokens = int(self.sizes[examples].sum())
        needs_model = self.vocabulary.design.instruction_encoder != LIGHT
        return BatchPlan(examples, len(examples), tokens, seed=seed, needs_model=needs_model)

    def take(self, step: int, budget_used: float) -> BatchPlan:
        if self.taken == len(self.batches):
            self.epoch, self.taken = self.epoch + 1, 0
            self.batches = self._draw()
        plan = next(self.forecast(step, budget_used))
        self.taken += 1
        return plan

    def forecast(self, step: int, budget_used: float) -> Iterator[BatchPlan]:
        """The plans for the rest of this epoch."""
        epoch, batches = self.epoch, self.batches

        def plan(number: int) -> BatchPlan:
            random = np.random.default_rng([self.settings.seed, epoch, number + 1])
            return self._batch_plan(batches[number], int(random.integers(1 << 31)))

        return map(plan, range(self.taken, len(batches)))

    def validation(self, batches: int) -> list[BatchPlan]:
        return [self._batch_plan(examples, 0) for examples in self.batches[:batches]]

    def _pieces(self, words: Sequence[bytes]) -> Array:
        assert self._split and self.vocabulary.source
        pieces = [piece for word in words for piece in self._split(word)]
        return np.array([*pieces, END][: self.vocabulary.source.longest])

    def examples(self, numbers: Array) -> list[GraphExample]:
        shards = np.searchsorted(self.starts, numbers, side="right") - 1
        return [
            self.shards[at].example(one - self.starts[at])
            for at, one in zip(shards, numbers, strict=True)
        ]

    def batch(self, numbers: Array, hides_names: bool, seed: int = 0) -> GraphBatch:
        examples, levels = self.examples(numbers), self.levels
        random = np.random.default_rng(seed)
        positives = random.integers(min(1, levels - 1), levels, len(examples))
        starts = levels + _TRIPLET * random.integers(levels, size=len(examples))
        triplets = [one.forms[at : at + _TRIPLET] for one, at in zip(examples, starts, strict=True)]
        graphs = [
            shortened(form, self.settings.longest_function)
            for one, triplet in zip(examples, triplets, strict=True)
            for form in (*one.forms[:levels], *triplet)
        ]
        unit = math.lcm(_ROUND, self.settings.shape.window)
        packed = pack_graphs(graphs, self.encode, unit, hides_names, self.vocabulary.design.guards)
        recovered = math.ceil(
            len(examples) * (self.settings.recovered_share if self.has_labels else 1)
        )
        forms, sizes = self.sizes.shape[1], self.sizes[numbers[:recovered], :1]
        within = np.arange(-(-sizes.max() // _ROUND_ROWS) * _ROUND_ROWS)
        source = [self._pieces(one.source_words) for one in examples[:recovered] if self.recovers]
        labels = [self.classes.get(one.label, -1) for one in examples]
        return GraphBatch(
            Packed(*map(torch.from_numpy, packed)),
            torch.arange(len(examples)),
            torch.tensor(labels),
            torch.from_numpy(positives),
            torch.from_numpy(
                np.where(within < sizes, packed.firsts[::forms][:recovered, None] + within, -1)
            ),
            in_rows(source, unit=_ROUND_ROWS) if source else torch.zeros(0),
            torch.tensor([len(triplet[0].instructions) > 1 for triplet in triplets if triplet]),
            max(labels) >= 0,
        )

    def tensors(self, plan: BatchPlan, parts: int) -> Iterator[tuple[Array, GraphBatch]]:
        # Three batches in four hide global names. Otherwise the model could solve the contrastive
        # task just by matching names.
        hides_names = not (self.has_labels or self.recovers or plan.seed % 4 == 1)
        for places in np.array_split(np.arange(len(plan.examples)), min(parts, len(plan.examples))):
            yield places, self.batch(plan.examples[places], hides_names, plan.seed)

    def record(self, plan: BatchPlan, losses: Array) -> None:
        """The order does not depend on the losses."""

    def progress(self) -> dict[str, float]:
        return {"pass": self.epoch + 1}

    def state(self) -> dict[str, Array]:
        return {"place": np.array([self.epoch, self.taken])}

    def restore(self, state: dict[str, Array]) -> None:
        self.epoch, self.taken = state["place"].tolist()
        self.batches = self._draw()
