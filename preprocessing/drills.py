"""Writes a data set that is dense in what a model gets wrong, with some ordinary code mixed in."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from codegen_ll import native
from codegen_ll.data.arrays import Array
from codegen_ll.data.shards import MANIFEST, Dataset, Example, Manifest, Shard
from codegen_ll.models.folder import WEIGHTS
from codegen_ll.preprocessing import exercises
from codegen_ll.preprocessing.exercises import EXCERPTS, GENERATED, MISSES, MUTANTS, WHOLE, Job
from codegen_ll.preprocessing.originals import Original, originals_of, training_databases
from codegen_ll.preprocessing.provenance import state_of
from codegen_ll.representations import COMPACT
from codegen_ll.system.bars import Bar
from codegen_ll.system.errors import InputError
from codegen_ll.system.guard import check_folder
from codegen_ll.system.workers import batches_of

FindMisses = Callable[[Shard], Sequence[Array]]
"""For each function of a shard, the tokens at which a model goes wrong."""
_ORDINARY = "ordinary"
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


class _Made(NamedTuple):
    job: Job
    example: Example


def _example(shard: Shard, index: int) -> Example:
    steps = slice(*shard.word_offsets[index : index + 2])
    return Example(
        shard.tokens[slice(*shard.token_offsets[index : index + 2])],
        shard.positions[steps],
        [shard.lexicon[word] for word in shard.words[steps].tolist()],
        shard.states[steps],
        int(shard.fingerprints[index]),
    )


def _shard_sized(made: Iterable[_Made]) -> Iterator[list[_Made]]:
    return batches_of(made, lambda one: one.example.size, _TOKENS_PER_SHARD, _TOKENS_PER_SHARD)


def _shard_of(made: Sequence[_Made]) -> Shard:
    return Shard.of([one.example for one in made])


class _Writer:
    def __init__(self, dataset: Dataset, seen: set[int], workers: int, time_limit: float) -> None:
        self.dataset, self._seen = dataset, seen
        self._workers, self._time_limit = workers, time_limit
        self.rejected = Counter[str]()

    def make(self, jobs: Sequence[Job]) -> Iterator[_Made]:
        made = exercises.make(jobs, self.dataset.manifest.level, self._workers, self._time_limit)
        for job, examples in Bar(made, total=len(jobs), unit="file", disable=None, leave=False):
            lost = job.functions - len(examples)
            self.rejected["functions: too long, invalid or not encodable"] += lost
            yield from (_Made(job, example) for example in examples)

    def make_new(self, jobs: Sequence[Job]) -> Iterator[_Made]:
        for made in self.make(jobs):
            if made.example.fingerprint in self._seen:
                self.rejected["functions: duplicate"] += 1
            else:
                self._seen.add(made.example.fingerprint)
                yield made

    def add(self, made: Sequence[_Made]) -> None:
        if made:
            self.dataset.add("train", _shard_of(made))
            manifest = self.dataset.manifest
            if all(one.job.kind not in (WHOLE, _ORDINARY) for one in made):
                manifest.synthetic.append(manifest.shards["train"][-1])
            projects = manifest.projects
            projects["train"] = dict(
                Counter(projects["train"]) + Counter(one.job.origin for one in made)
            )


def _jobs_around_misses(made: Iterable[_Made], find_misses: FindMisses, seed: str) -> list[Job]:
    jobs, schema = list[Job](), native.SCHEMA
    for some in _shard_sized(made):
        for (job, example), tokens in zip(some, find_misses(_shard_of(some)), strict=True):
            is_end = example.tokens[:, schema.token_column["kind"]] == schema.token_kinds[";"]
            statements = dict.fromkeys((np.cumsum(is_end) - is_end)[tokens].tolist())
            for statement in [*statements][:_MISSES_PER_FUNCTION]:
                jobs.append(Job(MISSES, f"{seed} {len(jobs)}", job.original, statement))
    return jobs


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

    @cached_property
    def _originals(self) -> list[Original]:
        return originals_of(self._databases, self._held_out, self._workers, self._time_limit)

    def _ordinary(self, count: int, random: Random) -> Iterator[_Made]:
        places = [(shard, at) for shard in self.base.shards("train") for at in range(len(shard))]
        job = Job(_ORDINARY, "")
        for place in random.sample(places, min(count, len(places))):
            yield _Made(job, _example(*place))

    def _fill(self, writer: _Writer, mix: Mix, seed: str, find_misses: FindMisses | None) -> None:
        random = Random(seed)
        counts = {GENERATED: mix.generated, MUTANTS: mix.mutants, EXCERPTS: mix.excerpts}
        for kind, count in counts.items():
            jobs = exercises.jobs_for(kind, count, self._originals, seed)
            for made in _shard_sized(writer.make_new(jobs)):
                kept = made
                if find_misses and mix.keep_right < 1:
                    scored = zip(made, find_misses(_shard_of(made)), strict=True)
                    kept = [
                        one for one, at in scored if len(at) or random.random() < mix.keep_right
                    ]
                writer.rejected[f"{kind}: the model gets them right"] += len(made) - len(kept)
                writer.add(kept)
        if find_misses:
            long = [one for one in self._originals if one.tokens in _STUDIED_LENGTHS]
            studied = random.sample(long, min(mix.studied, len(long)))
            whole = writer.make([Job(WHOLE, seed, one) for one in studied])
            for made in _shard_sized(
                writer.make_new(_jobs_around_misses(whole, find_misses, seed))
            ):
                writer.add(made)
        for ordinary in _shard_sized(self._ordinary(mix.ordinary, random)):
            writer.add(ordinary)

    def _miss_finder(self, model: Path, device: str | None) -> FindMisses:
        from codegen_ll.compact.misses import MissFinder  # Only scoring needs torch.

        return MissFinder(model, self.base.manifest.schema, device)

    def write(
        self,
        folder: Path,
        mix: Mix,
        seed: str,
        model: Path | None = None,
        device: str | None = None,
    ) -> Dataset:
        """Writes the data set, unless `folder` has it already. `model` selects the functions."""
        base = self.base.manifest
        model = model if mix.keep_right < 1 or mix.studied else None
        request = ascii((base.sources, mix, seed, model and state_of(model / WEIGHTS)))
        manifest = Manifest(
            COMPACT, base.level, base.llvm_version, base.schema,
            sources=hashlib.sha256(request.encode()).hexdigest(),
        )  # fmt: skip
        check_folder(folder, "a data set", (folder / MANIFEST).exists())
        if (folder / MANIFEST).exists():
            earlier = Dataset.open(folder)
            if (earlier.manifest.sources, earlier.manifest.level) != (manifest.sources, base.level):
                raise InputError(
                    f"{folder} holds a data set of other options or another model; "
                    "choose a new folder"
                )
            if earlier.manifest.complete:
                return earlier
        find_misses = self._miss_finder(model, device) if model else None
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
