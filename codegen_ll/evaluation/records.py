"""Records: a line of JSON for each function, with what its first candidate scored."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Any

from codegen_ll.evaluation.judging import instructions_in
from codegen_ll.evaluation.lines import json_lines
from codegen_ll.evaluation.metrics import FunctionScore
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import replacing

Record = dict[str, Any]
_FIELDS: dict[str, type | UnionType] = {
    "id": str,
    "exact": bool,
    "compiles": bool,
    "behaves?": bool | None,
    "length?": int | None,
    **dict.fromkeys(("name?", "project?", "file?"), str),
    **dict.fromkeys(
        ("repeat_of?", "problem?", "behaviour_problem?", "c?", "candidate?", "reference?"),
        str | None,
    ),
}


def record_of(score: FunctionScore) -> Record:
    verdict = score.verdict
    return {
        "id": score.id,
        "name": score.name,
        "project": score.project,
        "file": score.file,
        "line": score.line,
        "length": score.ir_tokens,
        "repeat_of": score.repeat_of,
        "body_level": score.level,
        "answered": score.answered,
        "exact": verdict.exact,
        "compiles": verdict.compiles,
        "behaves": verdict.behaves,
        "steered": score.steered,
        "log_probability": score.log_probability,
        "exact_in_beam": score.exact_in_beam,
        "samples": score.samples and score.samples._asdict(),
        "instructions": verdict.instructions,
        "reference_instructions": instructions_in(score.reference),
        "object_size": verdict.object_size,
        "baseline": score.baseline
        and {level: size._asdict() for level, size in score.baseline._asdict().items()},
        "mistake": score.mistake,
        "problem": verdict.explanation,
        "behaviour_problem": verdict.behaviour_problem,
        "c": score.source,
        "candidate": verdict.candidate,
        "reference": score.reference,
    }


@contextmanager
def recording(path: Path | None, shared: Record) -> Iterator[Callable[[FunctionScore], object]]:
    """Yields a call that writes one function's record, with the `shared` fields added."""
    if path is None:
        yield lambda score: None
        return
    with replacing(path) as partial, partial.open("w") as file:
        yield lambda score: print(json.dumps(record_of(score) | shared), file=file)


def read_records(path: Path) -> dict[str, Record]:
    """By id."""
    records: dict[str, Record] = {}
    for record in json_lines(path, _FIELDS):
        if records.setdefault(record["id"], record) is not record:
            raise InputError(f"{path} has two records of {record['id']!r}")
    return records
