"""Builds a de-duplicated data set, split by project. A stopped build goes on where it was."""

import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path

from codegen_ll import native
from codegen_ll.data.graphs import GraphExample, shard_kind
from codegen_ll.data.shards import MANIFEST, Dataset, Example, Manifest
from codegen_ll.preprocessing.extraction import Extracted, Recipe, extract
from codegen_ll.preprocessing.graph_extraction import split_of
from codegen_ll.preprocessing.sources import C_SUFFIXES, SourceFile, SourceFiles, listed
from codegen_ll.system.errors import InputError
from codegen_ll.system.workers import Executor, Failure

REJECTION_LOG = "rejected.log"
_TOKENS_PER_SHARD = 4_000_000
_SECONDS_PER_SHARD = 120
_HELD_OUT_SHARE = 0.05


def smallest_projects(files: Sequence[SourceFile]) -> set[str]:
    """The projects to validate on where the user names none."""
    chosen: set[str] = set()
    room = len(files) * _HELD_OUT_SHARE
    for project, count in reversed(Counter(source.project for source in files).most_common()):
        room -= count
        if room >= 0:
            chosen.add(project)
    return chosen


def _digest(files: Sequence[SourceFile], held_out: Collection[str], longest: int | None) -> str:
    digest = hashlib.sha256(ascii((sorted(held_out), longest)).encode())
    for source in files:
        digest.update(
            ascii((source.project, source.name, list(source.file.flags), source.file.size)).encode()
        )
    return digest.hexdigest()


def _open_or_create(folder: Path, wanted: Manifest) -> Dataset:
    if not (folder / MANIFEST).exists():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is in use and is not a data set; choose a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        Dataset(folder, wanted).commit()
    dataset = Dataset.open(folder)
    for setting in ("representation", "level", "schema", "reading", "sources"):
        if getattr(dataset.manifest, setting) != getattr(wanted, setting):
            raise InputError(
                f"{folder} holds a data set that differs in its {setting}; choose a new folder"
            )
    return dataset


class _Builder:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.manifest = dataset.manifest
        self.seen = set(dataset.fingerprints(*self.manifest.shards).tolist())
        self.rejected = Counter(self.manifest.rejected)
        self._start_shard()

    def _start_shard(self) -> None:
        self.pending: dict[str, list[Example | GraphExample]] = defaultdict(list)
        self.pending_tokens = 0
        self.log: list[str] = []
        self.started = time.monotonic()

    def add(self, source: SourceFile, split: str, outcome: Extracted | Failure) -> None:
        self.manifest.files_done += 1
        if isinstance(outcome, Failure):
            self.rejected[f"files: {outcome.reason}"] += 1
            self.log.append(f"{source.project}/{source.name}: {outcome.reason}: {outcome.detail}")
            return
        self.rejected["functions: duplicate"] += outcome.repeats
        self.rejected["functions: not encodable"] += len(outcome.not_encodable)
        self.rejected["functions: too long"] += outcome.too_long
        self.log += outcome.not_encodable
        counts = self.manifest.projects.setdefault(split, {})
        for example in outcome.examples:
            if example.fingerprint in self.seen:
                self.rejected["functions: duplicate"] += 1
                continue
            self.seen.add(example.fingerprint)
            self.pending[split].append(example)
            self.pending_tokens += example.size
            counts[source.project] = counts.get(source.project, 0) + 1
        if (
            self.pending_tokens > _TOKENS_PER_SHARD
            or time.monotonic() - self.started > _SECONDS_PER_SHARD
        ):
            self.commit()

    def commit(self) -> None:
        for split, examples in self.pending.items():
            self.dataset.add(split, shard_kind(self.manifest).of(examples))
        with (self.dataset.folder / REJECTION_LOG).open("a", errors="backslashreplace") as log:
            log.writelines(f"{line}\n" for line in self.log)
        self.manifest.rejected = dict(+self.rejected)
        self.dataset.commit()
        self._start_shard()


def _build(
    files: SourceFiles,
    held_out: Collection[str],
    folder: Path,
    recipe: Recipe,
    executor: Executor,
) -> Dataset:
    unknown = set(held_out) - {source.project for source in files}
    if unknown:
        raise InputError(f"no project is called {', '.join(sorted(unknown))}")
    # Held-out projects come first, so a function that is on both sides leaves the training side.
    files = files.with_first(held_out)
    wanted = Manifest(
        recipe.representation,
        recipe.level,
        native.LLVM_VERSION,
        native.SCHEMA,
        _digest(files, held_out, recipe.longest),
        reading=asdict(recipe.reading) if recipe.reading else {},
    )
    builder = _Builder(_open_or_create(folder, wanted))
    remaining = files[builder.manifest.files_done :]
    for source, outcome in extract(remaining, recipe, executor):
        by_file = recipe.reading and recipe.reading.whole_files
        by_project = "valid" if source.project in held_out else "train"
        builder.add(source, split_of(source) if by_file else by_project, outcome)
    builder.manifest.complete = True
    builder.commit()
    return builder.dataset


def build_dataset(
    sources: Sequence[Path],
    folder: Path,
    recipe: Recipe,
    executor: Executor,
    *,
    flags: Sequence[str] = (),
    held_out: Collection[str] | None = None,
) -> Dataset:
    """`held_out` names the validation projects. By default they are the smallest ones."""
    suffixes = recipe.reading.suffixes if recipe.reading else C_SUFFIXES
    with listed(sources, flags, executor.scratch, suffixes) as files:
        if held_out is None:
            held_out = smallest_projects(files)
        return _build(files, held_out, folder, recipe, executor)
