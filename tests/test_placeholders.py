"""`recover` shows the model the names of variables, and it copies them through placeholders."""

import shutil

import pytest

from codegen_ll.eecs.placeholders import spelled_out, with_placeholders
from codegen_ll.embedding import CFile
from codegen_ll.embedding.reading import Reader
from codegen_ll.preprocessing.graph_extraction import source_words

BODY = """{
  int n2 = 0;
  for (int i = 0; i < n; i++) n2 += i;
  for (int k = 0; k < n; k++) switch (k) { case 1: n2--; break; case 7: return 0; }
  for (int i = 0; i < n; i++) n2 *= i;
  return n2;
}"""
IR = """define i32 @f(i32 %0) {
entry:  %"n.addr" = alloca i32  %unused = add i32 %0, 1
  store i32 %0, ptr %"n.addr"  ret i32 %0 }"""


def graph(tmp_path, name, text, variables=True):
    file = CFile(tmp_path / name, text=text.encode())
    (function,) = Reader(tmp_path, variables=variables).read(file, "0")
    return function.graph


def names(graph, opcode):
    lines = (line for line in graph.instructions if line.startswith(opcode) and b" $" in line)
    return b" ".join(line.partition(b" $")[2] for line in lines)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.c", f"int f(int n) {BODY}"),
        ("a.cpp", f"#include <new>\nint f(int n) {BODY}"),
        pytest.param(
            "A.java",
            f"class A {{ static int f(int n) {BODY} }}",
            marks=pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK"),
        ),
    ],
    ids=["c", "cpp", "java"],
)
def test_each_store_names_its_variable(tmp_path, name, text):
    assert names(graph(tmp_path, name, text), b"store") == b"n n2 i n2 i k n2 k i n2 i"


def test_ir_keeps_its_names_only_if_asked(tmp_path):
    assert names(graph(tmp_path, "a.ll", IR), b"") == b"n n"
    assert names(graph(tmp_path, "a.ll", IR, variables=False), b"") == b""


def test_placeholders_are_numbered_by_the_graph_and_spelled_out_again(tmp_path):
    c = 'int puts(); int f(int n) { int sum = n; puts("a b\\n"); puts("a_b"); return sum; }'
    source = source_words(c.encode())
    numbered, written = with_placeholders(graph(tmp_path, "a.c", c), source)
    wanted = b'f ( int #0 ) { int #1 = #0 ; puts ( #2 ) ; puts ( "a_b" ) ; return #1 ; }'
    assert b" ".join(written).endswith(wanted)
    assert spelled_out(numbered, written) == source
    assert with_placeholders(graph(tmp_path, "a.c", c), [])[0] == numbered
    assert spelled_out(numbered, [b"#9"]) == [b"#9"]
