import random
import re

import pytest
from conftest import EXAMPLE, PROGRAMS, compiled, output_of

from codegen_ll import native
from codegen_ll.representations import PAPERS, prefix, steps
from codegen_ll.representations.text import Text, source_words


def lexed(text):
    return [spelling for _, spelling in native.lex_ir(text)]


def test_figure_3_redundancy():
    full, short = lexed("%4 = load i32**, i32*** %2"), lexed("%4 = load i32** %2")
    assert steps.drop_pointer_types(full) == short
    assert steps.restore_pointer_types(short, typed_pointers=True) == full


@pytest.mark.parametrize(
    ("full", "short"),
    [
        ("store i32 %0, ptr %3", "store i32 %0, %3"),
        ("%1 = load volatile { i8, i32 }, ptr @g", "%1 = load volatile { i8, i32 } @g"),
        (
            "store ptr getelementptr inbounds ([2 x i8], ptr @g, i64 0, i64 1), ptr %3",
            "store ptr getelementptr inbounds ([2 x i8] @g, i64 0, i64 1), %3",
        ),
        ("%1 = load i8, ptr addrspace(256) %0", "%1 = load i8, ptr addrspace(256) %0"),
    ],
)
def test_redundancy_with_opaque_pointers(full, short):
    assert steps.drop_pointer_types(lexed(full)) == lexed(short)
    assert steps.restore_pointer_types(lexed(short)) == lexed(full)


def test_figure_4_struct_inlining():
    bodies = {
        "%struct.TYPE_8__": lexed("{ i32, i32, i64 }"),
        "%struct.list": lexed("{ %struct.list* }"),
    }
    inlined = steps.inline_structs(lexed("%21 = alloca %struct.TYPE_8__, i64 %19"), bodies.get)
    assert inlined == lexed("%21 = alloca { i32, i32, i64 }, i64 %19")
    assert steps.inline_structs(["%struct.list"], bodies.get) == ["%struct.list"]


@pytest.mark.parametrize(
    ("infix", "expected"),
    [
        ("[3 x i32] [i32 1, i32 2, i32 3]", "ARR 3 3 x i32 ARR 6 i32 1 i32 2 i32 3"),
        ("{ [4 x i8], i32, { i8, i32 } }", "STRUCT 5 ARR 3 4 x i8 i32 STRUCT 2 i8 i32"),
    ],
)
def test_figure_5_prefix_notation(infix, expected):
    assert prefix.to_prefix(lexed(infix)) == expected.split()
    assert prefix.to_infix(expected.split()) == lexed(infix)


def test_figure_6_a_whole_pair():
    definition = "mysig_t mysignal ( int sig , mysig_t act ) { return ( signal ( sig , act ) ) ; }"
    (function,) = compiled(f"typedef int mysig_t; int signal(int, int);\n{definition}").functions
    assert source_words(function) == definition.encode().split()
    body = """( i32 %0 , i32 %1 ) { %3 = alloca i32 %4 = alloca i32
        store i32 %0 , i32 * %3 store i32 %1 , i32 * %4
        %5 = load i32 , i32 * %3 %6 = load i32 , i32 * %4
        %7 = call i32 @signal ( i32 %5 , i32 %6 ) ret i32 %7 }"""
    papers = steps.drop_pointer_types(f"define dso_local i32 @mysignal {body}".split())
    assert [word.decode() for word in Text("prefix").encode(function).words] == papers


def random_type(chance, depth=0):
    parts = [random_type(chance, depth + 1) for _ in range(chance.randrange(4) if depth < 3 else 0)]
    inner = ", ".join(parts)
    leaves = [
        "i8",
        "ptr",
        "i32**",
        "<4 x float>",
        "%struct.s",
        "void (i8, i8)*",
        "ptr addrspace(1)",
    ]
    return chance.choice(
        [
            f"{{ {inner} }}",
            f"<{{ {inner} }}>",
            f"[{len(parts)} x {(parts or leaves)[0]}]",
            chance.choice(leaves),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_any_type_comes_back_from_prefix_notation(seed):
    chance = random.Random(seed)
    for _ in range(50):
        tokens = lexed(f"%1 = alloca {random_type(chance)}, i64 2 %2 = phi i8 [ 0, %3 ], [ 1, %4 ]")
        written = prefix.to_prefix(tokens)
        assert "{" not in written
        assert prefix.to_infix(written) == tokens


def test_strings_become_placeholders_and_come_back():
    text = 'void g(const char *); void f(void) { g("a  @@"); g("</s>é"); g("b  @@"); }'
    (function,) = compiled(text).functions
    example = Text("prefix-global").encode(function)
    assert b" ".join(example.words).count(b"STR 6") == 2
    assert b'"a  @@"' in example.source_words
    assert function.build_and_verify(Text("prefix-global").decode(function, example.program)) == (
        function.reference(),
        "",
    )


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("name", PAPERS)
def test_each_representation_returns_to_a_program_that_runs(name, level, tmp_path):
    for path in (EXAMPLE, PROGRAMS[0]):
        unit = native.compile_c(native.CFile(path), level)
        for function in unit.functions:
            function.install(Text(name).decode(function, Text(name).encode(function).program))
        (tmp_path / "back.ll").write_text(unit.finish()[0])
        assert output_of(tmp_path / "back.ll", tmp_path) == output_of(path, tmp_path)


@pytest.mark.parametrize(("level", "with_tables"), [("-O0", 0), ("-O1", 1)])
@pytest.mark.parametrize("name", PAPERS)
def test_all_compiles_again_but_the_optimisers_tables(cli, name, level, with_tables):
    _, printed, problems = cli("roundtrip", PROGRAMS[0].parent, "--representation", name, level)
    functions, read, files, _, compiles = map(int, re.findall(r"\d+", printed))
    assert read == files
    assert functions - compiles == problems.count("undefined value '@switch.table") == with_tables


def test_original_loses_nothing(cli):
    assert cli("roundtrip", PROGRAMS[0].parent, "--representation", "original")[0] == 0


@pytest.mark.parametrize("name", PAPERS)
def test_damaged_text_is_refused_or_judged_and_leaves_the_module_whole(name):
    chance, codec = random.Random(name), Text(name)
    unit = native.compile_c(native.CFile(EXAMPLE))
    problems = set()
    for function in unit.functions:
        program = codec.encode(function).program
        for _ in range(60):
            damaged, place = list(program), chance.randrange(len(program))
            damaged[place : place + chance.randrange(3)] = chance.choices(
                program, k=chance.randrange(3)
            )
            problems.add(bool(function.build_and_verify(codec.decode(function, damaged))[1]))
    assert problems == {True, False}
    assert unit.finish()[0] == native.compile_c(native.CFile(EXAMPLE)).finish()[0]
