"""Builds a de-duplicated data set, split by project.

A rerun goes on with a stopped build, or starts again if a source or a header has changed.
"""

import hashlib
import logging
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten

import numpy as np

from codegen_ll import native
from codegen_ll.data.graphs import GraphExample, shard_kind
from codegen_ll.data.shards import MANIFEST, Dataset, Example, Manifest
from codegen_ll.preprocessing.extraction import Extracted, Recipe, extract
from codegen_ll.preprocessing.graph_extraction import split_of
from codegen_ll.preprocessing.provenance import Provenance, contents_of
from codegen_ll.preprocessing.sources import C_SUFFIXES, SourceFile, SourceFiles, listed
from codegen_ll.system.errors import InputError
from codegen_ll.system.guard import check_folder
from codegen_ll.system.workers import OUT_OF_TIME, Executor

REJECTION_LOG = "rejected.log"
_TOKENS_PER_SHARD = 4_000_000
_SECONDS_PER_SHARD = 120
_HELD_OUT_SHARE = 0.05
_log = logging.getLogger(__name__)


def _smallest_projects(files: Sequence[SourceFile]) -> set[str]:
    chosen: set[str] = set()
    room = len(files) * _HELD_OUT_SHARE
    for project, count in reversed(Counter(source.project for source in files).most_common()):
        room -= count
        if room >= 0:
            chosen.add(project)
    return chosen


def held_out_projects(
    files: Sequence[SourceFile], named: Collection[str] | None
) -> Collection[str]:
    """The projects to validate on: those that are named, or else the smallest."""
    if named is None:
        return _smallest_projects(files)
    projects = {source.project for source in files}
    if unknown := set(named) - projects:
        raise InputError(
            f"no project is called {', '.join(sorted(unknown))}; "
            f"there are {shorten(', '.join(sorted(projects)), 200)}"
        )
    return named


def _digest(files: Sequence[SourceFile], held_out: Collection[str], longest: int | None) -> str:
    digest = hashlib.sha256(ascii((sorted(held_out), longest)).encode())
    for source in files:
        digest.update(
            ascii((source.project, source.name, list(source.file.flags), source.file.size)).encode()
        )
    return digest.hexdigest()


@dataclass(frozen=True)
class _Plan:
    files: SourceFiles
    held_out: Collection[str]
    recipe: Recipe
    manifest: Manifest
    provenance: Provenance


class _Builder:
    def __init__(self, dataset: Dataset, provenance: Provenance, plan: _Plan) -> None:
        self.dataset, self.provenance, self.plan = dataset, provenance, plan
        self.manifest = dataset.manifest
        self.seen = set(dataset.fingerprints(*self.manifest.shards).tolist())
        self.rejected = Counter(self.manifest.rejected)
        self._start_shard()

    def _start_shard(self) -> None:
        self.pending: dict[str, list[Example | GraphExample]] = defaultdict(list)
        self.pending_tokens = 0
        self.log: list[str] = []
        self.started = time.monotonic()

    def _split_of_next(self, source: SourceFile) -> str:
        recipe, held_out = self.plan.recipe, self.plan.held_out
        if recipe.reading and recipe.reading.whole_files:
            return split_of(source)
        if recipe.hold_out_every and not held_out:
            return "valid" if len(self.seen) % recipe.hold_out_every == 1 else "train"
        return "valid" if source.project in held_out else "train"

    def add(self, source: SourceFile, outcome: Extracted) -> None:
        self.manifest.files_done += 1
        # An unpacked file is gone by the next run. Its archive's digest stands for it.
        unpacked = tuple(f"{folder}/" for folder in self.plan.files.archives)
        states = outcome.dependencies.items()
        self.provenance.add({at: state for at, state in states if not at.startswith(unpacked)})
        if failure := outcome.failure:
            self.rejected[f"files: {failure.reason}"] += 1
            self.log.append(f"{source.project}/{source.name}: {failure.reason}: {failure.detail}")
        self.rejected["functions: duplicate"] += outcome.repeats
        self.rejected["functions: not encodable"] += len(outcome.not_encodable)
        self.rejected["functions: too long"] += outcome.too_long
        self.log += outcome.not_encodable
        for example in outcome.examples:
            if example.fingerprint in self.seen and not self.plan.recipe.keep_duplicates:
                self.rejected["functions: duplicate"] += 1
                continue
            split = self._split_of_next(source)
            self.seen.add(example.fingerprint)
            self.pending[split].append(example)
            self.pending_tokens += example.size
            counts = self.manifest.projects.setdefault(split, {})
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
            log.writelines(f"{self.plan.files.shown(line)}\n" for line in self.log)
        self.manifest.rejected = dict(+self.rejected)
        self.provenance.save(self.dataset.folder)
        self.dataset.commit()
        self._start_shard()

    def finish(self, executor: Executor) -> Dataset:
        remaining = self.plan.files[self.manifest.files_done :]
        for source, outcome in extract(remaining, self.plan.recipe, executor):
            self.add(source, outcome)
        self.manifest.complete = True
        self.commit()
        return self.dataset


def _build_anew(folder: Path, plan: _Plan, executor: Executor) -> Dataset:
    """Builds from scratch. The empty manifest goes first, so a killed build can be resumed."""
    folder.mkdir(parents=True, exist_ok=True)
    dataset = Dataset(folder, plan.manifest)
    dataset.commit()
    (folder / REJECTION_LOG).unlink(missing_ok=True)
    for split in ("train", "valid", "test"):
        for shard in folder.glob(f"{split}_{'[0-9]' * 5}/fingerprints.npy"):
            shutil.rmtree(shard.parent)
    plan.provenance.save(folder)
    return _Builder(dataset, plan.provenance, plan).finish(executor)


def _refuse_another(dataset: Dataset, provenance: Provenance | None, plan: _Plan) -> None:
    settings = ["representation", "level", "reading"]
    if not provenance or provenance.request != plan.provenance.request:
        settings.append("sources")
    for setting in settings:
        if getattr(dataset.manifest, setting) != getattr(plan.manifest, setting):
            raise InputError(
                f"{dataset.folder} holds a data set that differs in its {setting}; "
                "choose a new folder"
            )


def _why_out_of_date(dataset: Dataset, provenance: Provenance | None, plan: _Plan) -> str:
    manifest, now = dataset.manifest, plan.provenance
    if not provenance:
        return "it has no record of its sources"
    if provenance.request != now.request:
        return "its sources or options have changed"
    if (provenance.contents, manifest.sources) != (now.contents, plan.manifest.sources):
        return "a source file has changed"
    if changed := provenance.changed_dependency():
        return f"{changed} has changed"
    if f"files: {OUT_OF_TIME}" in manifest.rejected and now.time_limit > provenance.time_limit:
        return "the time limit is longer"
    if not manifest.complete and manifest.schema != plan.manifest.schema:
        return "another release began it"
    return ""


def _is_newer_than(dataset: Dataset, files: SourceFiles) -> bool:
    built = (dataset.folder / MANIFEST).stat().st_mtime
    paths = [*files.archives.values()] or [source.file.path for source in files]
    return all(path.stat().st_mtime <= built for path in paths if path.exists())


def _refresh_under_run(dataset: Dataset, plan: _Plan, executor: Executor, reason: str) -> Dataset:
    """Rebuilds a run's data set, keeping the old one if the training functions would change."""
    folder = dataset.folder
    with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        fresh = _build_anew(Path(scratch, "fresh"), plan, executor)
        if not np.array_equal(fresh.fingerprints("train"), dataset.fingerprints("train")):
            raise InputError(
                f"{folder} is out of date, as {reason}, and a run has trained on it; "
                "choose a new folder, or give it to `train` to go on with the old data"
            )
        folder.rename(Path(scratch, "stale"))
        fresh.folder.rename(folder)
    return Dataset(folder, fresh.manifest)


def _build(folder: Path, plan: _Plan, executor: Executor, has_run: bool) -> Dataset:
    if not (folder / MANIFEST).exists():
        check_folder(folder, "a data set", is_ours=False)
        return _build_anew(folder, plan, executor)
    dataset, provenance = Dataset.open(folder), Provenance.load(folder)
    _refuse_another(dataset, provenance, plan)
    reason = _why_out_of_date(dataset, provenance, plan)
    if provenance and not reason:
        return (
            dataset
            if dataset.manifest.complete
            else _Builder(dataset, provenance, plan).finish(executor)
        )
    if has_run and dataset.manifest.complete:
        if not provenance and _is_newer_than(dataset, plan.files):
            return dataset  # Release 1 made it, and this release may encode its sources otherwise.
        return _refresh_under_run(dataset, plan, executor, reason)
    _log.warning("building %s again, as %s", folder, reason)
    return _build_anew(folder, plan, executor)


def build_dataset(
    sources: Sequence[Path],
    folder: Path,
    recipe: Recipe,
    executor: Executor,
    *,
    flags: Sequence[str] = (),
    held_out: Collection[str] | None = None,
    has_run: bool = False,
) -> Dataset:
    """`held_out` names the validation projects. By default they are the smallest ones.

    With `has_run`, a run is to resume on the data set, so a change to its functions is an error.
    """
    suffixes = recipe.reading.suffixes if recipe.reading else C_SUFFIXES
    with listed(sources, flags, executor.scratch, suffixes) as files:
        options: tuple[object, ...]
        options = (held_out and sorted(held_out), recipe.longest, recipe.hold_out_every)
        if recipe.keep_duplicates:  # Added only then, so older data sets keep their digests.
            options += ("duplicates",)
        # The working directory is part of what a flag such as `-Iinclude` means.
        where = [source.resolve() for source in sources] + [Path.cwd()] * bool(flags)
        request = (where, [*flags], options)
        held_out = held_out_projects(files, held_out)
        # Held-out projects come first, so a function that is on both sides is not trained on.
        files = files.with_first(held_out)
        manifest = Manifest(
            recipe.representation,
            recipe.level,
            native.LLVM_VERSION,
            native.SCHEMA,
            _digest(files, held_out, recipe.longest),
            reading=asdict(recipe.reading) if recipe.reading else {},
        )
        request_digest = hashlib.sha256(ascii(request).encode()).hexdigest()
        provenance = Provenance(request_digest, contents_of(files), recipe.time_limit)
        return _build(
            folder, _Plan(files, held_out, recipe, manifest, provenance), executor, has_run
        )
