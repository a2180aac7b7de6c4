"""A data set as one small file, for machines that have neither LLVM nor a network."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen_ll.shards import Dataset


@contextmanager
def opened(path: Path) -> Iterator[Dataset]:
    yield Dataset.open(path)
