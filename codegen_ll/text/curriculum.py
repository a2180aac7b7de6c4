"""XLM's stages: MLM pretraining, then translation mixed with denoising and back-translation."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from codegen_ll.compact.targets import SpelledLexicon
from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.data.shards import Shard
from codegen_ll.representations import subwords
from codegen_ll.system.errors import InputError
from codegen_ll.text import noise
from codegen_ll.text.network import (
    END,
    LANGUAGES,
    LLVM,
    PAD,
    START,
    C,
    TextTransformer,
    TextVocabulary,
    in_rows,
)
from codegen_ll.text.search import search_text
from codegen_ll.training.curriculum import BatchPlan
from codegen_ll.training.settings import Settings

_RECORD = re.compile(r"%(struct|union)\.(?=.)")
_LENGTH_UNIT = 8  # A GPU's fastest matrix products need lengths that are multiples of it.


def word_counts(shards: Sequence[Shard]) -> Counter[str]:
    """How often each word is used, in C and in IR together."""
    counts: Counter[str] = Counter()
    for shard in shards:
        uses = np.bincount(np.concatenate([shard.tokens[:, 0], shard.words])).tolist()
        counts.update(dict(zip(map(subwords.escape, shard.lexicon), uses, strict=True)))
    return counts


def with_names_apart(words: Mapping[str, int]) -> Counter[str]:
    """Counts `@f` as `f`, and `%struct.s` as `%struct.` and `s`, for learning BPE codes.

    Then no merge joins a name to its sigil, so a name has the same pieces in C and in IR, and the
    model can copy it. Otherwise `@get_size` might be `@g et_ size` and `get_size` be `get_ size`.
    """
    counts: Counter[str] = Counter()
    for word, uses in words.items():
        if record := _RECORD.match(word):
            counts[record[0]] += uses
        counts[word[record.end() :] if record else word.removeprefix("@")] += uses
    return counts


class Pairs:
    """Each function's BPE pieces in both languages, followed by END."""

    def __init__(self, shards: Sequence[Shard], vocabulary: TextVocabulary) -> None:
        self.vocabulary = vocabulary
        self._starts = offsets_of([len(shard) for shard in shards])
        self._lexicons = [SpelledLexicon(shard, vocabulary.split) for shard in shards]
        self._sides = [
            ((shard.tokens[:, 0], shard.token_offsets), (shard.words, shard.word_offsets))
            for shard in shards
        ]
        counts = [
            [lexicon.counts(*side) for side in sides]
            for lexicon, sides in zip(self._lexicons, self._sides, strict=True)
        ]
        self.lengths = np.hstack(counts) + 1
        """The number of pieces, indexed by (language, function)."""

    def pieces(self, example: int, language: int) -> Array:
        shard = np.searchsorted(self._starts, example, side="right") - 1
        words, offsets = self._sides[shard][language]
        start, end = offsets[example - self._starts[shard] :][:2]
        return np.append(self._lexicons[shard].spell(words[start:end]), END)


class TextBatch(NamedTuple):
    source: Tensor
    target: Tensor
    functions: Tensor
    source_language: int
    target_language: int | None
    """None for MLM, where the encoder alone predicts the target."""


def text_batch(
    sources: Sequence[Array],
    targets: Sequence[Array],
    source_language: int,
    target_language: int | None,
) -> TextBatch:
    source, target = in_rows(sources, unit=_LENGTH_UNIT), in_rows(targets, unit=_LENGTH_UNIT)
    functions = torch.where(target != PAD, torch.arange(len(target))[:, None], -1)
    return TextBatch(source, target, functions, source_language, target_language)


class TextObjective(nn.Module):
    def __init__(self, network: TextTransformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: TextBatch) -> tuple[Tensor, Tensor]:
        network, target = self.network, batch.target.flatten()
        if batch.target_language is None:
            x = network.encode(batch.source, batch.source_language).flatten(0, 1)
        else:
            before = nn.functional.pad(batch.target[:, :-1], (1, 0), value=START)
            x = network.decode(
                before, batch.target_language, network.read(batch.source, batch.source_language)
            )
        scores = network.predict(x)
        losses = nn.functional.nll_loss(scores, target, reduction="none", ignore_index=PAD)
        return losses, (scores.argmax(-1) != target) & (target != PAD)


def _languages(objective: str) -> list[int]:
    return [LANGUAGES.index(name) for name in objective.partition(" ")[2].split("-")]


class TextCurriculum:
    """Cycles through the objectives of the current stage, one for each batch.

    An objective is named by its kind and its languages, as in `mt c-llvm`.
    """

    awaits_losses = False

    def __init__(self, network: TextTransformer, pairs: Pairs, settings: Settings) -> None:
        self.network, self.pairs, self.settings = network, pairs, settings
        self.objective: nn.Module = TextObjective(network)
        longest = pairs.lengths.max(0)
        usable = np.flatnonzero(longest <= pairs.vocabulary.longest)
        if not len(usable):
            raise InputError(
                f"no function in the data set has at most {pairs.vocabulary.longest} pieces"
            )
        self.usable = usable[np.argsort(longest[usable], kind="stable")]
        self.sizes = longest[self.usable]
        self.ends = np.cumsum(self.sizes)
        self.taken = self.pretraining_steps = 0
        self.pretrains = bool(settings.objectives.named("mlm"))

    def _batch_plan(self, objective: str, weight: float, seed: int) -> BatchPlan:
        """Draws a batch of functions of similar length, so that it needs little padding.

        The length is that of a random function, drawn in proportion to its length.
        """
        random = np.random.default_rng([self.settings.seed, seed])
        last = int(np.searchsorted(self.ends, random.integers(self.ends[-1]), side="right"))
        count = max(1, self.settings.tokens_per_batch // self.sizes[last])
        near = self.usable[max(0, last + 1 - max(8 * count, len(self.usable) // 50)) : last + 1]
        examples = random.choice(near, min(count, len(near)), replace=False)
        languages = _languages(objective)
        read, written = self.pairs.lengths[[languages[0], languages[-1]]][:, examples]
        steps = (
            sum(map(noise.predicted_count, written))
            if objective.startswith("mlm")
            else written.sum()
        )
        return BatchPlan(
            examples,
            int(steps),
            int(read.sum() + steps),
            objective,
            weight,
            int(random.integers(1 << 62)),
            needs_model=objective.startswith("bt"),
        )

    def _due(self, step: int) -> list[tuple[str, float]]:
        """The objectives that are active at this step, each with its weight."""
        objectives = self.settings.objectives
        kinds = ("mlm",) if self.pretrains else ("mt", "ae", "bt")
        weights = {kind: objectives.weight(kind, step - self.pretraining_steps) for kind in kinds}
        due = [
            (name, weight)
            for kind, weight in weights.items()
            if weight
            for name in objectives.named(kind)
        ]
        if not due:
            raise InputError("every objective has a weight of 0")
        return due

    def _ends_pretraining(self, budget_used: float) -> bool:
        return self.pretrains and budget_used >= self.settings.objectives.mlm_share

    def take(self, step: int, budget_used: float) -> BatchPlan:
        if self._ends_pretraining(budget_used):
            self.network.start_decoder_from_encoder()
            self.pretrains, self.pretraining_steps = False, step
        plan = next(self.forecast(step, budget_used))
        self.taken += 1
        return plan

    def forecast(self, step: int, budget_used: float) -> Iterator[BatchPlan]:
        """The coming plans. They stay valid until the stage changes or a weight reaches 0."""
        if self._ends_pretraining(budget_used):
            return iter(())
        due = self._due(step)
        return (
            self._batch_plan(*due[number % len(due)], number + 1)
            for number in itertools.count(self.taken)
        )

    def validation(self, batches: int) -> list[BatchPlan]:
        count = min(batches, -(-int(self.ends[-1]) // self.settings.tokens_per_batch))
        return [
            self._batch_plan(f"mt {LANGUAGES[C]}-{LANGUAGES[LLVM]}", 1.0, seed)
            for seed in range(count)
        ]

    def _back_translated(self, targets: Sequence[Array], language: int) -> list[Array]:
        was_training = self.network.training
        found = search_text(
            self.network.eval(), targets, language, 1, self.pairs.vocabulary.longest
        )
        self.network.train(was_training)
        return [np.array(results[0]) for results in found]

    def _batch(self, objective: str, examples: Array, random: np.random.Generator) -> TextBatch:
        kind, languages = objective.partition(" ")[0], _languages(objective)
        language = languages[-1]
        targets = [self.pairs.pieces(example, language) for example in examples]
        if kind == "mlm":
            spoiled = [
                noise.masked(one, len(self.pairs.vocabulary.pieces), random) for one in targets
            ]
            hidden = [
                np.where(predicted, one, PAD)
                for one, (_, predicted) in zip(targets, spoiled, strict=True)
            ]
            return text_batch([shown for shown, _ in spoiled], hidden, language, None)
        if kind == "ae":
            return text_batch(
                [noise.noisy(one, random) for one in targets], targets, language, language
            )
        if kind == "bt":
            return text_batch(
                self._back_translated(targets, language), targets, 1 - language, language
            )
        return text_batch(
            [self.pairs.pieces(example, 1 - language) for example in examples],
            targets,
            1 - language,
            language,
        )

    def tensors(self, plan: BatchPlan, parts: int) -> Iterator[tuple[Array, TextBatch]]:
        random = np.random.default_rng(plan.seed)
        for places in np.array_split(np.arange(len(plan.examples)), min(parts, len(plan.examples))):
            yield places, self._batch(plan.objective, plan.examples[places], random)

    def record(self, plan: BatchPlan, losses: Array) -> None:
        """The order of the data does not depend on the losses."""

    def progress(self) -> dict[str, float]:
        return {"stage": 1 if self.pretrains else 2}

    def state(self) -> dict[str, Array]:
        return {"place": np.array([self.taken, self.pretraining_steps, self.pretrains])}

    def restore(self, state: dict[str, Array]) -> None:
        self.taken, self.pretraining_steps, pretrains = state["place"].tolist()
        self.pretrains = bool(pretrains)
