"""The model, not Clang, writes the bodies."""

import json
import re

import numpy as np
import pytest
from conftest import EXAMPLE, PROGRAMS, ROOT, compiled

from codegen_ll import native
from codegen_ll.translation import Mode, Translator


def test_an_untrained_model_scores_under_five_percent(cli, untrained, tmp_path):
    sources = [PROGRAMS[0].parent, EXAMPLE]
    assert cli("evaluate", *sources, "--model", untrained, "--json", tmp_path / "none.json")[0] == 0
    assert cli("evaluate", *sources, "--json", tmp_path / "shipped.json")[0] == 0
    none, shipped = (
        json.loads((tmp_path / name).read_text()) for name in ("none.json", "shipped.json")
    )
    assert none["all"]["count"] == shipped["all"]["count"] > 30
    assert none["all"]["exact"] < 5
    assert none["without_duplicates"]["all"]["count"] == 5  # its training set is all the rest
    assert shipped["all"]["exact"] > 30


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("path", [*PROGRAMS, EXAMPLE], ids=lambda path: path.stem)
def test_all_is_the_same_with_clangs_bodies_erased(path, level):
    translator = Translator(level=level)
    whole, erased = (native.compile_c(native.CFile(path), level).functions for _ in range(2))
    assert all(function.reference() for function in whole)
    for function in erased:
        function.leave_declared()
        with pytest.raises(RuntimeError, match="has been replaced"):
            function.reference()
    assert all(np.array_equal(a.tokens(), b.tokens()) for a, b in zip(whole, erased, strict=True))
    found = translator.proposer.propose(whole, 2)
    assert translator.proposer.propose(erased, 2) == found
    assert any(found)
    for a, b, programs in zip(whole, erased, found, strict=True):
        for program in programs:
            assert (
                a.build_and_verify(program)[0].splitlines()[1:]
                == b.build_and_verify(program)[0].splitlines()[1:]
            )


def test_a_change_to_clangs_instructions_alone_changes_nothing_unchecked(translator, tmp_path):
    path = tmp_path / "add.c"
    path.write_text("int add(int a, int b) { return a + b; }")
    plain, wrapping = native.CFile(path), native.CFile(path, ["-fwrapv"])
    assert "add nsw" in native.compile_c(plain).functions[0].reference()
    assert "add nsw" not in native.compile_c(wrapping).functions[0].reference()
    unchecked = translator.translate(wrapping, Mode.UNCHECKED).ir
    assert "add nsw" in unchecked
    assert unchecked == translator.translate(plain, Mode.UNCHECKED).ir
    assert not translator.translate(wrapping).ok


def test_the_input_does_not_show_implicit_conversions():
    def tokens(other_type):
        return (
            compiled(f"long f({other_type} a, int b) {{ return a + b * 2; }}").functions[0].tokens()
        )

    differing = (tokens("long") != tokens("int")).any(1)
    assert differing.sum() == 2  # where `a` is declared, and where it is used


def test_names_in_code_that_clang_dropped_can_be_pointed_at():
    (function,) = compiled(
        'int g(const char *); int n; void f(void) { if (0) n = g("x"); }'
    ).functions
    assert "@" not in function.reference().partition("\n")[2]
    sym = np.uint16(native.SCHEMA.operations.index("sym")).tobytes()
    positions = np.arange(len(function.tokens()))
    machines = native.Machines([function], [(sym, True)])
    assert machines.attempt(0 * positions, positions, 0 * positions, 0 * positions).sum() == 4


def test_a_string_that_clangs_optimiser_made_cannot_be_borrowed():
    text = 'int printf(const char *, ...); void f(void) { printf("hello\\n"); }'
    (function,) = compiled(text, 1, for_training=True).functions
    assert "@puts(ptr @str)" in function.reference()
    program = function.encode()[0]
    assert function.compare(program).exact
    line, by_name = (
        np.array(one, np.uint16).tobytes()
        for one in (
            [native.SCHEMA.operations.index("line")],
            [*b"str", native.SCHEMA.operations.index("global")],
        )
    )
    borrowed = [(at, by_name if word == line else word) for at, word in program]
    assert function.build_and_verify(borrowed) == ("", "no global has that name")


def test_an_untrained_models_unchecked_module_has_none_of_clangs_instructions(untrained):
    references = [
        function.reference() for function in native.compile_c(native.CFile(EXAMPLE)).functions
    ]
    assert any("llvm.memcpy" in reference for reference in references)
    ir = Translator(untrained, beam=1).translate(EXAMPLE, Mode.UNCHECKED).ir
    assert not re.search(r"llvm\.memcpy|call .*@(strcmp|printf)", ir)


def test_the_decoder_is_built_without_sight_of_the_reference():
    sources = [path.read_text() for path in (ROOT / "csrc" / "machine").iterdir()]
    assert {room for text in sources for room in re.findall(r'#include "(\w+)', text)} == {
        "machine"
    }
