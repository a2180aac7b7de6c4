"""What a data set was made from, so that a rerun can tell whether it is out of date."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from codegen_ll.preprocessing.sources import SourceFiles
from codegen_ll.system.files import reading, write_json

PROVENANCE = "inputs.json"


def state_of(path: Path) -> str:
    """A digest of a file's contents. Time stamps would not survive a checkout or a copy."""
    try:
        if not path.is_file():
            return "folder" if path.is_dir() else ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ""


def contents_of(files: SourceFiles) -> str:
    """A digest of where the files lie, of their flags and of their contents."""
    digest = hashlib.sha256(ascii([*map(state_of, files.archives.values())]).encode())
    for source in files:
        file = source.file
        place = files.shown(str(file.path.absolute()))
        digest.update(ascii((place, list(file.flags), state_of(file.path))).encode())
    return digest.hexdigest()


@dataclass
class Provenance:
    request: str
    """A digest of the SOURCE arguments and the options. Another request is another data set."""
    contents: str
    time_limit: float
    dependencies: dict[str, str] = field(default_factory=dict)
    """The state of every other path that Clang looked at, whether or not it found a file there."""

    @classmethod
    def load(cls, folder: Path) -> "Provenance | None":
        """A data set from release 1 has none."""
        if not (folder / PROVENANCE).exists():
            return None
        with reading(f"the data set {folder}"):
            return cls(**json.loads((folder / PROVENANCE).read_bytes()))

    def save(self, folder: Path) -> None:
        write_json(folder / PROVENANCE, asdict(self))

    def add(self, dependencies: Mapping[str, str]) -> None:
        for path, state in dependencies.items():
            if self.dependencies.setdefault(path, state) != state:
                self.dependencies[path] = "edited during the build"

    def changed_dependency(self) -> str | None:
        states = self.dependencies.items()
        return next((path for path, state in states if state_of(Path(path)) != state), None)
