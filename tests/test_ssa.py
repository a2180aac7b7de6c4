"""The level -Ossa: its reference, its words, and what `exact` ignores there."""

import subprocess
from pathlib import Path

import pytest
from conftest import EXAMPLE, PROGRAMS, compiled, output_of
from words import encodable, rewritten, spelled

from codegen_ll import native
from codegen_ll.preprocessing import generator

SUM = "int f(int n) { int s = 0; while (n) { if (n & 1) s += n; n--; } return s; }"


def function_of(text):
    (function,) = compiled(text, "ssa", for_training=True).functions
    return function


def by_opt(path):
    """The level's definition, run by LLVM's own programs."""
    opt = Path(native.CLANG_PATH).resolve().with_name("opt")
    front_end = ["-w", "-std=gnu17", "-Xclang", "-disable-O0-optnone", "-S", "-emit-llvm", "-o-"]
    text = None
    for command in (
        [native.CLANG_PATH, *front_end, path],
        [opt, "-S", "-unreachableblockelim"],
        [opt, "-S", "-passes=early-cse,mem2reg"],
    ):
        text = subprocess.run(
            command, input=text, check=True, capture_output=True, text=True
        ).stdout
    return text


@pytest.mark.parametrize("path", [*PROGRAMS, EXAMPLE], ids=lambda path: path.stem)
def test_the_reference_is_what_opt_makes(path):
    unit = native.compile_c(native.CFile(path, with_unused=False), "ssa")
    module = native.ForeignModule(unit, by_opt(path))
    assert [one.name for one in unit.functions if not one.compare(module).exact] == []


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_decoded_programs_print_what_clangs_print(path, tmp_path):
    teachers = native.compile_c(native.CFile(path), "ssa", for_training=True).functions
    words = {one.name: one.encode()[0] for one in encodable(teachers)}
    assert len(words) >= len(teachers) / 2
    unit = native.compile_c(native.CFile(path), "ssa")
    for function in unit.functions:
        if function.name in words:
            function.install(words[function.name])
        else:
            function.mark_as_clangs()
    (tmp_path / "decoded.ll").write_text(unit.finish()[0])
    assert output_of(tmp_path / "decoded.ll", tmp_path) == output_of(path, tmp_path)


def test_most_generated_functions_can_be_encoded():
    units = [compiled(generator.program(seed), "ssa", for_training=True) for seed in range(20)]
    functions = [one for unit in units for one in unit.functions]
    assert len(encodable(functions)) >= 0.8 * len(functions)


def test_each_phi_has_a_word_of_its_own():
    function = function_of(SUM)
    words = spelled(function)
    assert (words.count("carry"), words.count("join")) == (2, 1)
    assert function.reference().count(" = phi ") == 3


@pytest.mark.parametrize(("word", "phis"), [("join ", 2), ("carry ", 1)])
def test_a_phi_that_is_not_asked_for_is_not_made(word, phis):
    text = """int g(void);
        int f(int a) { int n = 0, k = 0; while (g()) n += 2, k += 3; if (a) a = 5; return a; }"""
    function = function_of(text)
    assert function.reference().count(" = phi ") == 3
    comparison = function.compare(rewritten(function, word, ""))
    assert not comparison.exact
    assert comparison.text.count(" = phi ") == phis


@pytest.mark.parametrize(
    ("body", "word"),
    [
        ("return p->b * p->b;", "same"),
        ("p->b = x; return q[0] + q[0];", "same"),
        ("*q = 4; return pure(x) + pure(x);", "same"),
        ("return p->a;", "operand"),
        ("return x << 0;", "operand"),
        ("x = 4; return x * 3;", "fold"),
        ("if ((unsigned)x >= 0u) *q = 1; return 0;", "#1 known"),
        ("p->b; return 0;", "retract"),
    ],
)
def test_an_instruction_stays_unless_the_model_takes_it_back(body, word):
    function = function_of(
        "struct s { int a, b; }; __attribute__((pure)) int pure(int);"
        f"int f(struct s *p, int *q, int x) {{ {body} }}"
    )
    assert function.compare(function.encode()[0]).exact
    comparison = function.compare(rewritten(function, f"{word} ", "drop " * (word == "retract")))
    assert not comparison.exact
    assert not comparison.problem


def test_a_load_does_not_repeat_one_from_before_a_write():
    function = function_of("int f(int *p, int *q) { int a = *p; *q = 1; return a + *p; }")
    assert function.build_and_verify(rewritten(function, "load ", "load same "))[1]
    assert function.reference().count("load") == 2


def test_a_register_has_no_address():
    function = function_of("void g(int *); void f(void) { int x; g(&x); }")
    words = rewritten(function, "declare", "register declare")
    assert function.build_and_verify(words)[1] == "the address of a register"


@pytest.mark.parametrize(
    ("phis", "exact"),
    [
        (("%x = phi i32 [ %a, %no ], [ 1, %yes ]", "%y = phi i32 [ %b, %no ], [ 2, %yes ]"), True),
        (("%y = phi i32 [ 2, %yes ], [ %b, %no ]", "%x = phi i32 [ %a, %no ], [ 1, %yes ]"), True),
        (("%x = phi i32 [ %a, %yes ], [ 1, %no ]", "%y = phi i32 [ %b, %no ], [ 2, %yes ]"), False),
        (("%y = phi i32 [ %a, %no ], [ 1, %yes ]", "%x = phi i32 [ %b, %no ], [ 2, %yes ]"), False),
    ],
)
def test_exact_ignores_the_order_of_phis_and_nothing_else_of_them(phis, exact):
    unit = compiled("int f(int a, int b) { if (a) a = 1, b = 2; return a - b; }", "ssa")
    answer = f"""define i32 @f(i32 %a, i32 %b) {{
        no:
          %test = icmp ne i32 %a, 0
          br i1 %test, label %yes, label %end
        yes:
          br label %end
        end:
          {phis[0]}
          {phis[1]}
          %result = sub nsw i32 %x, %y
          ret i32 %result
        }}"""
    assert unit.functions[0].compare(native.ForeignModule(unit, answer)).exact == exact
