"""The real functions that mutants and excerpts are made from, sliced once and then cached."""

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.data.shards import Manifest
from codegen_ll.preprocessing.debian import pinned_packages
from codegen_ll.preprocessing.mutator.tree import ENCODING
from codegen_ll.preprocessing.provenance import contents_of
from codegen_ll.preprocessing.slicing import Slicer
from codegen_ll.preprocessing.sources import SourceFile, SourceFiles, listed
from codegen_ll.system.bars import Bar
from codegen_ll.system.files import reading, replacing
from codegen_ll.system.workers import Failure, in_order

CACHE = ".slices"
_DATABASE = "compile_commands.json"
# Styles differ more between projects than within one, so a large project gives only a sample.
_MOST_PER_PROJECT, _MOST_PER_FILE = 2500, 300
_MOST_BYTES = 60_000
_PRAGMA = re.compile(rb"^[ \t]*#(?!pragma pack).*\n", re.MULTILINE)
_CALL = re.compile(r"\b(?!(?:if|for|while|switch|return|sizeof|else)\b)\w+\s*\(")


class Original(NamedTuple):
    name: str
    c: str
    """The function, after the declarations that it needs."""
    tokens: int
    fingerprint: int
    """Of the function in its own file, as a data set has it. The slice's may differ."""
    project: str = ""

    def has_calls(self) -> bool:
        """Judged by its text. A blank line parts the function from the declarations before it."""
        return bool(_CALL.search(self.c.rpartition("\n\n")[2].partition("{")[2]))


def training_databases(trees: Path, manifest: Manifest) -> list[Path]:
    """The compile_commands.json of each project in `trees` that may be trained on."""
    roles = {package.name: package.role for package in pinned_packages()}
    roles = dict.fromkeys(manifest.projects["train"], "train") | roles
    roles |= dict.fromkeys(manifest.projects["valid"], "valid")
    databases = (trees / name / _DATABASE for name, role in roles.items() if role == "train")
    return sorted(database for database in databases if database.is_file())


def _slice_file(source: SourceFile) -> list[Original]:
    functions = [one for one in native.compile_c(source.file).functions if one.in_main_file]
    slicer, found = Slicer(source.file, 0), []
    for function in Random(source.name).sample(functions, min(len(functions), _MOST_PER_FILE)):
        text = _PRAGMA.sub(b"", slicer.outline.slice(function.name, native.Detail.DECLARATIONS))
        if 0 < len(text) <= _MOST_BYTES:
            tokens = function.tokens()
            c = text.decode(ENCODING)
            found.append(Original(function.name, c, len(tokens), fingerprint(tokens)))
    return found


def _slice_project(files: SourceFiles, workers: int, time_limit: float) -> list[Original]:
    found: dict[int, Original] = {}
    random = Random(0)
    # Large files tend to come first, as most of the time for a small one goes to its headers.
    shuffled = sorted(files, key=lambda source: -source.file.size * random.random())
    for outcome in in_order(_slice_file, shuffled, workers, time_limit):
        for one in () if isinstance(outcome, Failure) else outcome:
            found.setdefault(one.fingerprint, one)
        if len(found) >= _MOST_PER_PROJECT:
            break
    return [*found.values()]


def _of_project(database: Path, workers: int, time_limit: float) -> list[Original]:
    project = database.parent.name
    with listed([database]) as files:
        key = hashlib.sha256(ascii((contents_of(files), native.SCHEMA)).encode()).hexdigest()
        cache = database.parent.parent / CACHE / f"{project}-{key[:16]}.json"
        if not cache.exists():
            cache.parent.mkdir(exist_ok=True)
            with replacing(cache) as partial:
                partial.write_text(json.dumps(_slice_project(files, workers, time_limit)))
    with reading(str(cache)):
        return [Original(*one)._replace(project=project) for one in json.loads(cache.read_bytes())]


def originals_of(
    databases: Sequence[Path], held_out: Collection[int], workers: int, time_limit: float
) -> list[Original]:
    """`held_out` has the fingerprints of functions to leave out, as projects copy each other."""
    return [
        one
        for database in Bar(databases, unit="project", disable=None)
        for one in _of_project(database, workers, time_limit)
        if one.fingerprint not in held_out
    ]
