"""Holds each shipped translator near its real accuracy, on C of our own that is made to be hard."""

import pytest
from conftest import EXAMPLE, PROGRAMS, compiled

from codegen_ll import native
from codegen_ll.preprocessing import generator
from codegen_ll.translation import Translator

UNSEEN_SEEDS = range(900_000, 900_004)


def percent_exact(functions, level):
    found = Translator(level=level).proposer.propose(functions, 1)
    pairs = zip(functions, found, strict=True)
    return (
        100
        * sum(bool(bodies) and one.compare(bodies[0]).exact for one, bodies in pairs)
        / len(found)
    )


@pytest.mark.parametrize(("level", "least"), [(0, 52), ("ssa", 52), (1, 24)])
def test_the_test_programs(level, least):
    units = [native.compile_c(native.CFile(path), level) for path in [*PROGRAMS, EXAMPLE]]
    assert percent_exact([one for unit in units for one in unit.functions], level) >= least


@pytest.mark.parametrize(("level", "least"), [(0, 68), ("ssa", 52)])
def test_generated_functions(level, least):
    units = [compiled(generator.program(seed), level) for seed in UNSEEN_SEEDS]
    assert percent_exact([one for unit in units for one in unit.functions], level) >= least
