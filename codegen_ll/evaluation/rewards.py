"""Scores one answer at a time, for a reward or a repair loop."""

import math
import shlex
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from codegen_ll.evaluation.limits import SECONDS_PER_ANSWER
from codegen_ll.evaluation.sandbox import Request, alone_file, judge_answer
from codegen_ll.levels import Level
from codegen_ll.system.cores import usable_cores
from codegen_ll.system.errors import InputError


@dataclass(frozen=True)
class Score:
    exact: bool
    compiles: bool
    behaves: bool | None
    """None if execution was not asked for, or if the interpreter cannot run the function."""
    instructions: int | None
    """Of the answer; None if it makes no function."""
    problem: str
    """What is wrong, in words for the model to act on; empty if it is exact and compiles."""


def score(
    c: str,
    answer: str,
    level: Level = 0,
    *,
    name: str | None = None,
    flags: str | Sequence[str] = (),
    executes: bool = True,
    seconds: float = SECONDS_PER_ANSWER,
) -> Score:
    """Scores an answer in any form: a module or a lone function, fenced or among prose.

    The function is `name`, or else the last that `c` defines, together with any other of `c` that
    the answer defines. No answer makes this raise: one that crashes LLVM, or takes it more than
    `seconds` of CPU time, fails and says so. C that Clang refuses raises CompileError.
    """
    if not isinstance(answer, str):
        raise TypeError(f"an answer is a str, not {type(answer).__name__}")
    if not 0 < seconds < math.inf:
        raise InputError(f"the time limit must be a positive number of seconds, not {seconds}")
    file = alone_file(c, shlex.split(flags) if isinstance(flags, str) else flags)
    request = Request(file, level, answer, [name] if name else None, executes, seconds=seconds)
    *others, last = judge_answer(request).verdicts.values()
    verdicts = [*(one for one in others if one.defined), last]
    behaves = {one.behaves for one in verdicts}
    counts = [one.instructions for one in verdicts if one.instructions is not None]
    return Score(
        exact=all(one.exact for one in verdicts),
        compiles=all(one.compiles for one in verdicts),
        behaves=False if False in behaves else None if None in behaves else True,
        instructions=sum(counts) if len(counts) == len(verdicts) else None,
        problem="\n".join(filter(None, (one.explanation for one in verdicts))),
    )


def score_batch(
    cs: Iterable[str],
    answers: Iterable[str],
    level: Level = 0,
    *,
    flags: str | Sequence[str] = (),
    executes: bool = True,
    seconds: float = SECONDS_PER_ANSWER,
    jobs: int | None = None,
) -> list[Score]:
    """`score` for each C and its answer, in order, in `jobs` processes (default: one a core)."""
    pairs = list(zip(cs, answers, strict=True))
    one = partial(score, level=level, flags=flags, executes=executes, seconds=seconds)
    with ThreadPoolExecutor(jobs or usable_cores()) as threads:
        return list(threads.map(lambda pair: one(*pair), pairs))
