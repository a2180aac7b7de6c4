"""Finds a user's model by a name on the command line."""

import importlib.util
import sys
from pathlib import Path

from codegen_ll.system.errors import InputError
from codegen_ll.translation.proposals import Proposer


def load_proposer_from(reference: str, folder: Path | None, device: str) -> Proposer:
    """Imports FILE.py of `FILE.py:FUNCTION`, and returns `FUNCTION(folder, device)`."""
    file, _, name = reference.rpartition(":")
    path = Path(file)
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"{reference} is not FILE.py:FUNCTION, for a file that exists")
    # As for a script that Python runs, the modules beside the file can be imported.
    sys.path.insert(0, str(path.resolve().parent))
    specification = importlib.util.spec_from_file_location(path.stem, path)
    assert specification and specification.loader
    module = importlib.util.module_from_spec(specification)
    sys.modules.setdefault(path.stem, module)  # Dataclasses and pickles look it up there.
    specification.loader.exec_module(module)
    if not callable(load := getattr(module, name, None)):
        raise InputError(f"{path} has no function {name}")
    proposer = load(folder, device)
    if not all(hasattr(proposer, member) for member in ("propose", "level")):
        raise InputError(f"{reference} returned a {type(proposer).__name__}, not a proposer")
    return proposer
