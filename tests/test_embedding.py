import json
import random
import subprocess

import numpy as np
import pytest
from conftest import EXAMPLE, PROGRAMS

from codegen_ll import native
from codegen_ll.eecs.inputs import Design, instruction_encoder, pack_graphs
from codegen_ll.embedding import CFile, CompileError, Embedder
from codegen_ll.embedding.reading import Reader

TYPED_POINTERS = """
%struct.node = type { i64, %struct.node* }
define i64 @key(%struct.node* %n) {
  %1 = getelementptr inbounds %struct.node, %struct.node* %n, i32 0, i32 1
  %2 = load %struct.node*, %struct.node** %1
  %3 = bitcast %struct.node* %2 to i64*
  %4 = load i64, i64* %3
  ret i64 %4
}
"""
CPP = b"""// a comment first
#include <vector>
#include <algorithm>
struct Box { int size() const { return 3; } };
int largest(std::vector<int> v) { return *std::max_element(v.begin(), v.end()) + Box().size(); }
"""


@pytest.fixture(scope="module")
def embedder():
    return Embedder()


def graph(tmp_path, text, level="0", **options):
    (function,) = Reader(tmp_path, **options).read(
        CFile(tmp_path / "a.c", text=text.encode()), level
    )
    return function.graph


def test_registers_are_numbered_by_block_and_blocks_by_function(tmp_path):
    text = (
        'struct s { int a, b; }; int g(char *); int f(struct s *p) { return p->b ? g("a b") : 7; }'
    )
    found = graph(tmp_path, text, "1")
    assert [line.decode() for line in found.instructions] == [
        "define i32,ptr",
        "getelementptr i8 :arg0 4",
        "load i32 SID-0 :arg0+4",
        "icmp eq i32 SID-1 :arg0+4* 0",
        "br SID-2 :icmp BID-1 BID-2",
        'call i32,ptr @g "a_b :&4xi8',
        "br BID-2",
        "phi i32 SID-0 :call.i32,ptr 7",
        "ret SID-0 :variable",
    ]
    assert (found.block_sizes, sorted(found.jumps)) == ([5, 2, 2], [(0, 1), (0, 2), (1, 2)])
    assert graph(tmp_path, text, "1", raw_registers=True).instructions[-1] == b"ret %8 :variable"


def test_blocks_are_joined_at_their_first_instructions_and_to_the_entry(tmp_path):
    found = graph(tmp_path, "void g(void); void f(int a) { while (a) g(); }")
    assert (found.block_sizes, len(found.jumps)) == ([4, 3, 2, 1], 4)
    packed = pack_graphs([found, found], instruction_encoder(Design()), 16)
    edges = {(a, b) for a, b in zip(packed.senders, packed.receivers, strict=True) if a < b}
    own = {(0, 4), (0, 7), (0, 9), (4, 7), (4, 9)}
    assert edges == own | {(a + 10, b + 10) for a, b in own}
    assert packed.places[17].tolist() == [2, 0, 7]


def test_embed_writes_a_row_a_function(cli, embedder, tmp_path):
    assert cli("embed", EXAMPLE, "-o", tmp_path / "a.npz")[0] == 0
    stored = np.load(tmp_path / "a.npz")
    assert sorted(stored["names"]) == sorted(
        one.name for one in native.compile_c(CFile(EXAMPLE)).functions
    )
    assert np.linalg.norm(stored["vectors"], axis=1) == pytest.approx(1, abs=1e-5)
    assert (stored["vectors"] == embedder.embed(EXAMPLE).vectors).all()
    lines = EXAMPLE.read_text().splitlines()
    assert all(
        name in lines[line - 1] for name, line in zip(stored["names"], stored["lines"], strict=True)
    )


def test_text_and_bitcode_embed_as_their_source_does(tmp_path):
    embedder = Embedder(level="0")
    wanted = embedder.embed(EXAMPLE)
    for name, flag in (("a.ll", "-S"), ("a.bc", "-c")):
        subprocess.run(
            [native.CLANG_PATH, flag, "-emit-llvm", "-g", EXAMPLE, "-o", tmp_path / name],
            check=True,
        )
        found = embedder.embed(tmp_path / name)
        order = [found.names.index(name) for name in wanted.names]
        assert found.vectors[order] == pytest.approx(wanted.vectors, abs=1e-5)
        assert [found.lines[row] for row in order] == wanted.lines


def test_typed_pointers_and_opencl_are_read(embedder, tmp_path):
    kernel = b"__kernel void scale(__global float4 *x) { x[get_global_id(0)] *= 2.0f; }"
    assert embedder.embed(CFile(tmp_path / "a.ll", text=TYPED_POINTERS.encode())).names == ["key"]
    assert embedder.embed(CFile(tmp_path / "a.cl", text=kernel)).names == ["scale"]


def test_precompiled_headers_change_nothing_and_the_library_gets_no_rows(tmp_path):
    reader, file = Reader(tmp_path), CFile(tmp_path / "a.cpp", text=CPP)
    plain = reader.read(file, "0")
    assert not list(tmp_path.glob("*.pch"))
    assert reader.read(file, "0") == plain
    assert len(list(tmp_path.glob("*.pch"))) == 1
    assert [(one.name.partition("(")[0], one.line) for one in plain] == [
        ("largest", 5),
        ("Box::size", 4),
    ]


def test_hidden_names_do_not_show(tmp_path):
    text = (
        "struct NAME_s { int a; } NAME_g; int NAME_h(const char *); int "
        "NAME_f(struct NAME_s *p) { return NAME_h(__func__) + NAME_g.a + p->a; }"
    )
    files = [
        CFile(tmp_path / "a.c", text=text.replace("NAME", name).encode()) for name in ("one", "two")
    ]
    hidden, shown = (
        [Embedder(hide_names=hides).embed(file).vectors for file in files]
        for hides in (True, False)
    )
    assert (hidden[0] == hidden[1]).all()
    assert (shown[0] != shown[1]).any()


def test_an_optimised_function_finds_its_own_unoptimised_form():
    def vectors(level):
        parts = Embedder(level=level, hide_names=True).embed_all(map(CFile, PROGRAMS))
        return {
            (path, name): row
            for path, part in zip(PROGRAMS, parts, strict=True)
            for name, row in zip(part.names, part.vectors, strict=True)
        }

    plain, optimised = vectors("0"), vectors("2")
    likeness = np.array([optimised[key] for key in plain]) @ np.array([*plain.values()]).T
    assert len(plain) > 30
    assert np.mean(likeness.argmax(1) == np.arange(len(plain))) > 0.6


def test_a_vector_does_not_depend_on_its_batch(embedder):
    together = next(embedder.embed_all(map(CFile, [PROGRAMS[0], EXAMPLE]), jobs=2))
    assert together.vectors == pytest.approx(embedder.embed(PROGRAMS[0]).vectors, abs=1e-5)


def test_similar_finds_a_renamed_copy(cli, tmp_path):
    text = (
        "long {0}(const int *{1}, int n) {{\n long s = 0; for (int i = 0; "
        "i < n; i++) if ({1}[i] % 7 == 3) s += {1}[i] * 31; return s; }}\n"
    )
    (tmp_path / "a.c").write_text(text.format("weigh", "a"))
    (tmp_path / "b.c").write_text("\n" + text.format("tally", "items"))
    pair = f"1.000  {tmp_path}/a.c:1: weigh  {tmp_path}/b.c:2: tally\n"
    assert cli("similar", tmp_path, EXAMPLE)[:2] == (0, pair)
    cli("embed", tmp_path, EXAMPLE, "-o", tmp_path / "index.npz")
    for wanted in ("weigh", "a.c:weigh", "a.c:1"):
        lines = cli("similar", tmp_path / "index.npz", "--to", wanted, "--count", 2)[1].splitlines()
        assert (len(lines), lines[0]) == (2, f"1.000  {tmp_path}/b.c:2: tally")
    assert (
        "no function is called absent"
        in cli("similar", tmp_path / "index.npz", "--to", "absent")[2]
    )
    assert "functions fit main" in cli("similar", PROGRAMS[0].parent, "--to", "main")[2]


def test_a_mixed_project_is_read_with_its_own_flags(cli, tmp_path):
    (tmp_path / "a.c").write_text("int f(void) { return N; }")
    (tmp_path / "b.cc").write_text("consteval int n() { return 1; } int g() { return n(); }")
    commands = {"a.c": "cc -DN=1 -c a.c", "b.cc": "c++ -std=c++20 -c b.cc"}
    entries = [
        {"directory": str(tmp_path), "file": file, "command": line}
        for file, line in commands.items()
    ]
    (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    assert cli("embed", tmp_path / "compile_commands.json", "-o", tmp_path / "a.npz")[0] == 0
    assert np.load(tmp_path / "a.npz")["names"].tolist() == ["f", "g()"]


def test_damaged_ir_costs_only_itself(embedder, tmp_path):
    bitcode = subprocess.check_output(
        [native.CLANG_PATH, "-c", "-emit-llvm", "-g", EXAMPLE, "-o", "-"]
    )
    chance, files = random.Random(0), []
    for name, whole in [("a.bc", bitcode), ("a.ll", TYPED_POINTERS.encode())] * 15:
        at = chance.randrange(len(whole))
        files.append(
            CFile(
                tmp_path / name, text=whole[:at] + bytes([chance.randrange(256)]) + whole[at + 1 :]
            )
        )
    deep = b"@x = global " + b"[1 x " * 500_000 + b"i8" + b"]" * 500_000 + b" zeroinitializer"
    *damaged, nested, last = embedder.embed_all(
        [*files, CFile(tmp_path / "a.ll", text=deep), CFile(EXAMPLE)]
    )
    assert sum(isinstance(one, CompileError) for one in damaged) > 10
    assert isinstance(nested, CompileError)
    assert len(last.names) == 5
