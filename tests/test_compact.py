import random
import re
import subprocess
from collections import Counter

import numpy as np
import pytest
from conftest import EXAMPLE, PROGRAMS, compiled, output_of
from words import CODES, encodable, rewritten, spelled

from codegen_ll import native
from codegen_ll.preprocessing import generator
from codegen_ll.representations import compact


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_decoded_programs_print_what_clangs_print(path, level, tmp_path):
    encoded = native.compile_c(native.CFile(path), level, for_training=True)
    unit = native.compile_c(native.CFile(path), level)
    for teacher, function in zip(encoded.functions, unit.functions, strict=True):
        program = teacher.encode()[0]
        assert np.array_equal(teacher.tokens(), function.tokens())
        assert function.compare(program).exact
        function.install(program)
    (tmp_path / "decoded.ll").write_text(unit.finish()[0])
    assert output_of(tmp_path / "decoded.ll", tmp_path) == output_of(path, tmp_path)


@pytest.mark.parametrize("path", [*PROGRAMS, EXAMPLE], ids=lambda path: path.stem)
def test_the_reference_is_what_the_clang_command_emits(path):
    command = [native.CLANG_PATH, "-w", "-std=gnu17", "-S", "-emit-llvm", "-o", "-", path]
    module = subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def tokens(function):
        # Attribute groups and metadata are numbered by module.
        return native.lex_ir(re.sub(r"(?<= [#!])\d+", "0", function))

    for function in native.compile_c(native.CFile(path)).functions:
        emitted = re.search(rf"^define [^\n]*@{function.name}\(.*?^}}", module, re.M | re.S)[0]
        assert tokens(function.reference(native.Rendering.AS_CLANG)) == tokens(emitted)


def test_at_o1_a_function_is_optimised_with_the_others_as_declarations():
    text = """static int n; static int one(void) { return 1; }
        int f(int x) { return x * 4 + one() + n; }"""
    reference = next(f for f in compiled(text, 1).functions if f.name == "f").reference()
    assert "shl nsw i32 %0, 2" in reference
    assert "call i32 @one()" in reference
    assert "load i32, ptr @n" in reference


def test_the_words_of_a_small_function():
    text = "struct node { long key; }; int is(struct node *n, int key) { return n->key == key; }"
    (function,) = compiled(text, for_training=True).functions
    assert spelled(function) == [
        *["declare param sym store"] * 2,
        *(
            "sym load",
            "inbounds field load",
            "sym load",
            "i64 sext",
            "icmp.eq",
            "i32 zext",
            "ret end",
        ),
    ]


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("int f(int a) { return a + 1; }", "nsw ", ""),
        ("int f(int *p) { return p[1]; }", "inbounds ", ""),
        ("int f(volatile int *p) { return *p; }", "volatile ", ""),
        ("int f(_Atomic int *p) { return *p; }", "#7 atomic", "#4 atomic"),
        (
            "struct __attribute__((packed)) s { int x; }; int f(struct s *p) { return p->x; }",
            "#1 align ",
            "",
        ),
        ("void f(void) { _Alignas(64) int x; }", "declare", "#4 align declare"),
        ("void g(char); void f(char c) { g(c); }", "call ", "#1 #0 abi call"),
    ],
)
def test_whatever_changes_meaning_is_not_exact(text, old, new):
    (function,) = compiled(text, for_training=True).functions
    decoded, problem = function.build_and_verify(rewritten(function, old, new))
    assert problem == ""
    assert decoded != function.reference()


def test_another_string_is_not_exact():
    text = 'const char *f(int x) { return x ? "one" : "two"; }'
    (function,) = compiled(text, for_training=True).functions
    program = function.encode()[0]
    first, second = (position for position, word in program if word == CODES["sym"])
    decoded, problem = function.build_and_verify(
        [(second if at == first else at, word) for at, word in program]
    )
    assert problem == ""
    assert decoded != function.reference()


def test_old_c_and_unused_static_functions_are_kept():
    unit = compiled(
        "static unused(p) char *p; { int n = p; return undeclared(n); }", for_training=True
    )
    (function,) = unit.functions
    assert function.name == "unused"
    assert len(compact.encode(function).words) > 0


def test_the_words_of_an_optimised_function():
    text = """struct s { int a, b; }; int g(void);
        int f(struct s *p, int x) { if (p->b < x) { x = g(); p->b = 0; } return x; }"""
    (function,) = compiled(text, 1, for_training=True).functions
    assert " | ".join(spelled(function)) == (
        "var | offset inbounds advance | load | var | icmp.slt | "
        "%if.then new %return open condbr %if.then open block | "
        "sym callee | #1 tail call | bind | sym | var | offset inbounds advance | same | store | "
        "%return open br %return open block | "
        "phi.of | from own | from own | phi.list | var | ret end"
    )


@pytest.mark.parametrize("level", [0, 1])
def test_generated_programs_come_back_exactly(level):
    functions = [
        one
        for seed in range(40)
        for one in compiled(generator.program(seed), level, for_training=True).functions
    ]
    assert len(functions) == 40 * generator.FUNCTIONS_PER_FILE
    assert all(one.compare(one.encode()[0]).exact for one in functions)
    ir = "".join(one.reference() for one in functions)
    for sign in (
        "atomicrmw",
        "volatile",
        "x86_fp80",
        "i128",
        "byval",
        " asm ",
        "va_start",
        "unreachable",
    ):
        assert sign in ir


@pytest.mark.parametrize("flags", [[], ["-fno-pic"]])
def test_tables_that_the_optimiser_makes_come_back(flags, tmp_path):
    cases = "".join(f'case {n}: return "{"x" * n}";' for n in range(1, 30))
    text = f"const char *f(int k) {{ switch (k) {{ {cases} }} return 0; }}".encode()
    (function,) = native.compile_c(
        native.CFile(tmp_path / "a.c", flags, text), 1, for_training=True
    ).functions
    assert "table" in function.reference()
    assert function.compare(function.encode()[0]).exact


def test_a_register_that_the_back_end_lacks_is_refused():
    text = 'register long top asm("rsp"); long f(void) { return top; }'
    (function,) = compiled(text, for_training=True).functions
    words = function.encode()[0]
    assert function.compare(words).exact
    bare = [(at, codes.replace(CODES["node"], b"")) for at, codes in words]
    assert function.build_and_verify(bare)[1] == "no such register"


def test_a_value_that_only_one_branch_made_is_refused():
    (function,) = compiled(
        "int f(int a, int b, int c) { return a ? b : c; }", for_training=True
    ).functions
    assert (
        function.build_and_verify(rewritten(function, "phi ", "#1 take phi "))[1]
        == "a value that does not dominate its use"
    )


def test_a_value_that_is_fed_for_a_jump_that_is_not_made_leaves_the_phi():
    text = "void g(int); void f(void) { for (unsigned i = 0;; i += 3) g(i); }"
    (function,) = compiled(text, 1, for_training=True).functions
    decoded, problem = function.build_and_verify(rewritten(function, "br end ", "unreachable end "))
    assert not problem
    assert "phi i32 [ 0, %0 ]\n" in decoded


@pytest.mark.parametrize("level", [0, "ssa", 1])
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_damaged_words_are_refused_or_judged_and_never_crash(path, level):
    chance = random.Random(path.name)
    functions = encodable(native.compile_c(native.CFile(path), level, for_training=True).functions)
    words = [word for function in functions for _, word in function.encode()[0]]
    verdicts = set()
    for function in functions:
        program, reference = function.encode()[0], function.reference()
        for _ in range(300):
            damaged, place = list(program), chance.randrange(len(program))
            operation = np.uint16(
                chance.randrange(250, len(native.SCHEMA.operations) + 2)
            ).tobytes()
            position = chance.choice(
                [program[place][0], chance.randrange(-1, len(function.tokens()) + 1)]
            )
            word = chance.choice([chance.choice(words), operation, operation + program[place][1]])
            damaged[place : place + chance.randrange(2)] = [(position, word)]
            decoded, problem = function.build_and_verify(damaged)
            assert decoded or problem
            verdicts.add("refused" if problem else "same" if decoded == reference else "other")
    assert {"refused", "other"} <= verdicts


def wander(function, pieces, chance):
    """The function's own words, with others among them, as far as the machine allows each."""
    own = [(at, pieces.setdefault(word, len(pieces))) for at, word in function.encode()[0]]
    words = list(pieces)
    machines, program = native.Machines([function], [(word, True) for word in words]), []
    for step in own:
        for position, piece in [
            *(
                (chance.choice([step[0], chance.choice(own)[0]]), chance.randrange(len(words)))
                for _ in range(chance.choice([0, 0, 0, 40]))
            ),
            step,
        ]:
            if outcome := machines.attempt([0], [position], [piece], [False])[0]:
                machines.keep([0])
                program.append((position, words[piece]))
                if outcome == 2:
                    return program
            else:
                machines.attempt([0], [0], [0], [False])
                machines.keep([1])
    return None


@pytest.mark.parametrize("level", [0, "ssa", 1])
def test_what_the_machine_allows_builds_and_nearly_always_verifies(level):
    chance = random.Random(level)
    singles = [code for name, code in CODES.items() if name and name[0] not in "#%"]
    pieces = {word: number for number, word in enumerate([b"", *singles])}
    functions = [
        one
        for seed in range(45)
        for one in compiled(generator.program(seed), level, for_training=True).functions
    ]
    ended = [
        (one, program) for one in encodable(functions) if (program := wander(one, pieces, chance))
    ]
    problems = [problem for one, program in ended if (problem := one.build_and_verify(program)[1])]
    assert len(ended) > 100
    assert len(problems) <= 0.01 * len(ended), Counter(one.split("\n")[0] for one in problems)
