"""The data sets that join a run while it trains, so that a GPU need not wait for all its data."""

import json
from pathlib import Path

from codegen_ll.data.shards import MANIFEST, Dataset
from codegen_ll.system.errors import InputError
from codegen_ll.system.shared import refresh

Addition = tuple[str, str]
"""A data set's name in the folder, and its digest."""


class Additions:
    """`folder` holds the data sets, which must be of the same kind as `main`, the run's own."""

    def __init__(self, folder: Path | None, main: Dataset) -> None:
        self._folder, self._main = folder, main
        self.joined: list[Addition] = []
        """In the order in which they joined, which is the order of the curriculum's examples."""

    def newly_finished(self) -> bytes:
        """Lists the finished data sets that have not joined, in the form that `join` takes."""
        if not self._folder:
            return b"[]"
        refresh(self._folder)
        names = {path.parent.name for path in self._folder.glob(f"*/{MANIFEST}")}
        found = [Dataset.open(self._folder / name) for name in sorted(names - {*dict(self.joined)})]
        listed = [(one.folder.name, one.digest()) for one in found if one.manifest.complete]
        return json.dumps(listed).encode()

    def listing(self) -> bytes:
        """Lists those that have joined, for a checkpoint."""
        return json.dumps(self.joined).encode()

    def join(self, listing: bytes) -> list[Dataset]:
        additions: list[Addition] = [(name, digest) for name, digest in json.loads(listing)]
        datasets = [self._open(*one) for one in additions]
        self.joined += additions
        return datasets

    def _open(self, name: str, digest: str) -> Dataset:
        if not self._folder:
            raise InputError(f"the run has also trained on {name}; give the same --more as before")
        refresh(self._folder / name)
        dataset, main = Dataset.open(self._folder / name), self._main
        if dataset.digest() != digest:
            raise InputError(f"{dataset.folder} has changed since it joined the run")
        for key in ("representation", "level", "schema"):
            if getattr(dataset.manifest, key) != getattr(main.manifest, key):
                raise InputError(f"{dataset.folder} differs from the run's data set in its {key}")
        return dataset
