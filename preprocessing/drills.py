"""Writes a data set that is dense in what a model gets wrong, with some ordinary code mixed in."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from tqdm import tqdm

from codegen_ll import native
from codegen_ll.data.arrays import Array
from codegen_ll.data.shards import MANIFEST, Dataset, Example, Manifest, Shard
from codegen_ll.preprocessing import exercises
from codegen_ll.preprocessing.exercises import EXCERPTS, GENERATED, MISSES, MUTANTS, WHOLE, Job
from codegen_ll.preprocessing.originals import Original, originals_of, training_databases
from codegen_ll.representations import COMPACT
from codegen_ll.system.errors import InputError
from codegen_ll.system.guard import check_folder
from codegen_ll.system.workers import batches_of

FindMisses = Callable[[Shard], Sequence[Array]]
"""For each function of a shard, the tokens at which a model goes wrong."""
_TOKENS_PER_SHARD = 2_000_000
_STUDIED_LENGTHS, _MISSES_PER_FUNCTION = range(200, 2049), 4


@dataclass(frozen=True)
class Mix:
    """How many functions of each kind are made. A model then selects among the first three."""

    generated: int
    mutants: int
    excerpts: int
    studied: int
    """Long real functions that the model is scored on. Excerpts are cut around its misses."""
    ordinary: int
    """Functions that are taken as they are from the base data set."""
    keep_right: float
    """The share that is kept of the new functions that the model gets right."""


def _example(shard: Shard, index: int) -> Example:
    steps = slice(*shard.word_offsets[index : index + 2])
    return Example(
        shard.tokens[slice(*shard.token_offsets[index : index + 2])],
        shard.positions[steps],
        [shard.lexicon[word] for word in shard.words[steps].tolist()],
        shard.states[steps],
        int(shard.fingerprints[index]),
    )


def _shard_sized(examples: Iterable[Example]) -> Iterator[list[Example]]:
    return batches_of(examples, lambda one: one.size, _TOKENS_PER_SHARD, _TOKENS_PER_SHARD)


class _Writer:
    def __init__(self, dataset: Dataset, seen: set[int], workers: int, time_limit: float) -> None:
        self.dataset, self._seen = dataset, seen
        self._workers, self._time_limit = workers, time_limit
        self.rejected = Counter[str]()

    def make(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, list[Example]]]:
        made = exercises.make(jobs, self.dataset.manifest.level, self._workers, self._time_limit)
        kind = jobs[0].kind if jobs else ""
        yield from tqdm(made, kind, total=len(jobs), unit="file", disable=None)

    def new_examples(self, jobs: Sequence[Job]) -> Iterator[Example]:
        for job, examples in self.make(jobs):
            self.rejected["functions: too long, invalid or not encodable"] += job.functions - len(
                examples
            )
            for example in examples:
                if example.fingerprint in self._seen:
                    self.rejected["functions: duplicate"] += 1
                else:
                    self._seen.add(example.fingerprint)
                    yield example

    def add(self, project: str, examples: Sequence[Example]) -> None:
        if examples:
            self.dataset.add("train", Shard.of(examples))
            counts = self.dataset.manifest.projects["train"]
            counts[project] = counts.get(project, 0) + len(examples)


class Drills:
    """`base` gives the level, the ordinary code and the validation split.

    Real functions come from the training projects in `trees`, a folder that `corpus` has filled.
    """

    def __init__(self, base: Dataset, trees: Path, workers: int, time_limit: float) -> None:
        manifest = base.manifest
        if manifest.representation != COMPACT or not manifest.complete:
            raise InputError(f"{base.folder} is not a finished data set of compact functions")
        if manifest.schema != native.SCHEMA:
            raise InputError(f"another release made {base.folder}; build it again in a new folder")
        self.base, self._workers, self._time_limit = base, workers, time_limit
        self._databases = training_databases(trees, manifest)
        if not self._databases:
            raise InputError(f"{trees} has no training project with a compile_commands.json")
        self._held_out = set(base.fingerprints("valid", "test").tolist())

    def _originals(self) -> list[Original]:
        return originals_of(self._databases, self._held_out, self._workers, self._time_limit)

    def _ordinary(self, count: int, random: Random) -> Iterator[Example]:
        places = [(shard, at) for shard in self.base.shards("train") for at in range(len(shard))]
        return (_example(*place) for place in random.sample(places, min(count, len(places))))

    def _jobs_around_misses(
        self, writer: _Writer, studied: Sequence[Original], find_misses: FindMisses, seed: str
    ) -> list[Job]:
        jobs, schema = list[Job](), native.SCHEMA
        made = writer.make([Job(WHOLE, seed, one) for one in studied])
        found = ((job, example) for job, examples in made for example in examples)
        for some in batches_of(found, lambda one: one[1].size, _TOKENS_PER_SHARD, len(studied)):
            misses = find_misses(Shard.of([example for _, example in some]))
            for (job, example), tokens in zip(some, misses, strict=True):
                is_end = example.tokens[:, schema.token_column["kind"]] == schema.token_kinds[";"]
                statements = dict.fromkeys((np.cumsum(is_end) - is_end)[tokens].tolist())
                for statement in [*statements][:_MISSES_PER_FUNCTION]:
                    jobs.append(Job(MISSES, f"{seed} {len(jobs)}", job.original, statement))
        return jobs

    def _fill(self, writer: _Writer, mix: Mix, seed: str, find_misses: FindMisses | None) -> None:
        random, originals = Random(seed), self._originals()
        counts = {GENERATED: mix.generated, MUTANTS: mix.mutants, EXCERPTS: mix.excerpts}
        for kind, count in counts.items():
            jobs = exercises.jobs_for(kind, count, originals, seed)
            for made in _shard_sized(writer.new_examples(jobs)):
                kept = made
                if find_misses and mix.keep_right < 1:
                    scored = zip(made, find_misses(Shard.of(made)), strict=True)
                    kept = [
                        one for one, at in scored if len(at) or random.random() < mix.keep_right
                    ]
                writer.rejected[f"{kind}: the model gets them right"] += len(made) - len(kept)
                writer.add(kind, kept)
        long = [one for one in originals if one.tokens in _STUDIED_LENGTHS]
        if find_misses and (studied := random.sample(long, min(mix.studied, len(long)))):
            jobs = self._jobs_around_misses(writer, studied, find_misses, seed)
            for made in _shard_sized(writer.new_examples(jobs)):
                writer.add(MISSES, made)
        for ordinary in _shard_sized(self._ordinary(mix.ordinary, random)):
            writer.add("ordinary", ordinary)

    def write(
        self, folder: Path, mix: Mix, seed: str, model: Callable[[], FindMisses] | None = None
    ) -> Dataset:
        """Writes the data set, unless `folder` has it already. `model` is called only if not."""
        base = self.base.manifest
        request = ascii((base.sources, mix, seed, bool(model)))
        manifest = Manifest(
            COMPACT, base.level, base.llvm_version, base.schema,
            sources=hashlib.sha256(request.encode()).hexdigest(),
        )  # fmt: skip
        check_folder(folder, "a data set", (folder / MANIFEST).exists())
        if (folder / MANIFEST).exists():
            earlier = Dataset.open(folder)
            if (earlier.manifest.sources, earlier.manifest.level) != (manifest.sources, base.level):
                raise InputError(f"{folder} holds a data set of other options; choose a new folder")
            if earlier.manifest.complete:
                return earlier
        find_misses = model() if model else None
        folder.mkdir(parents=True, exist_ok=True)
        dataset = Dataset(folder, manifest)
        dataset.commit()
        seen = self._held_out | set(self.base.fingerprints("train").tolist())
        writer = _Writer(dataset, seen, self._workers, self._time_limit)
        self._fill(writer, mix, seed, find_misses)
        for shard in self.base.shards("valid"):
            dataset.add("valid", shard)
        manifest.projects["valid"] = base.projects["valid"]
        manifest.rejected, manifest.complete = dict(+writer.rejected), True
        dataset.commit()
        return dataset
