"""`exact` ignores only what cannot change behaviour. The candidates are Clang's IR, edited."""

import functools
import re
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAMS

from codegen_ll import native

SOURCE = """
extern int limit;
extern int optional __attribute__((weak));
static int table[] = {3, 1, 4};
int other(int *);
int again(void) __attribute__((returns_twice));
unsigned long strlen(const char *);
void keep(void *);
int f(int *p, char *s, int n) {
    int local[5] = {9, 8, 7, 6, 5};
    keep(local), keep(table), keep("text");
    for (int i = 0; i < n; i++) *p += other(p) + table[i];
    return *p + limit + !&optional + strlen(s) + again();
}
int jump(int i) { static void *to[] = {&&a, &&b}; goto *to[i]; a: return other(0); b: return 2; }
"""
METADATA = """
!90 = !{i32 0, i32 2}
!91 = !{}
!92 = !{!93, !93, i64 0}
!93 = !{!"float", !94, i64 0}
!94 = !{!"Simple C/C++ TBAA"}
"""


@functools.cache
def clangs(text, level):
    command = [native.CLANG_PATH, f"-O{level}", "-w", "-S", "-emit-llvm", "-xc", "-", "-o", "-"]
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def comparisons(text, level, candidate):
    unit = native.compile_c(native.CFile(Path("a.c"), text=text.encode(), with_unused=False), level)
    module = native.ForeignModule(unit, candidate)
    return {function.name: function.compare(module) for function in unit.functions}


def edited(level, pattern, replacement, name="f"):
    candidate, count = re.subn(pattern, replacement, clangs(SOURCE, level), count=1)
    assert count
    comparison = comparisons(SOURCE, level, candidate + METADATA)[name]
    assert not comparison.problem
    return comparison


@pytest.mark.parametrize("level", [0, 1])
def test_clangs_own_module_is_exact(level):
    found = comparisons(SOURCE, level, clangs(SOURCE, level))
    assert {name: one.objection for name, one in found.items()} == {"f": "", "jump": ""}
    assert all(one.exact for one in found.values())


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_none_of_clangs_own_hints_is_held_against_it(path):
    text = path.read_text()
    assert all(one.exact for one in comparisons(text, 0, clangs(text, 0)).values())
    assert not any(one.objection for one in comparisons(text, 1, clangs(text, 1)).values())


LOAD = r"(load i32, ptr @limit, align 4)"
CALL = r"(call i32 @other\(ptr) ([^)]*\))( #\d+)?"
FALSE = {
    "noreturn call": (CALL, r"\1 \2 noreturn", "noreturn"),
    "pure call": (CALL, r"\1 \2 memory(none)", "memory(none)"),
    "aligned argument": (CALL, r"\1 align 64 \2", "align 64"),
    "unread argument": (CALL, r"\1 readnone \2", "readnone"),
    "result in a range": (r"call (i32 @other)", r"call range(i32 0, 2) \1", "range"),
    "aligned load": (r"(load i32, ptr @limit, align) 4", r"\1 32", "align 32"),
    "load in a range": (LOAD, r"\1, !range !90", "!range"),
    "invariant load": (LOAD, r"\1, !invariant.load !91", "!invariant.load"),
    "unaliased parameter": (r"@f\(ptr", "@f(ptr noalias", "noalias"),
    "noreturn function": (r"(@f\(.*\)( \w+)?) #", r"\1 noreturn #", "noreturn"),
    "no red zone": (r"(@jump\(.*\)( \w+)?) #", r"\1 noredzone #", "no hint"),
    "noreturn declaration": (r"(declare i32 @other.*) #", r"\1 noreturn #", "noreturn"),
    "nonnull declaration": (r"(declare i32 @other\(ptr)", r"\1 nonnull", "nonnull"),
    "returns once": (r"(declare i32 @again.*) #\d+", r"\1", "returns_twice"),
    "constant": (r"(@limit = .*) global", r"\1 constant", "constant"),
    "aligned variable": (r"(@limit = .*align) 4", r"\1 64", "aligned"),
    "defined variable": (r"@limit = .*", "@limit = global i32 0", "only declares"),
    "strong": ("extern_weak", "external", "weak"),
    "other data": ("i32 3, i32 1", "i32 3, i32 2", "other data"),
    "unaligned data": (r"(@__const.f.local = .*align) 16", r"\1 1", "align 16"),
    "labels": (r"\[(ptr blockaddress[^)]*\)), (ptr blockaddress[^)]*\))", r"[\2, \1", "other data"),
}


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("name", FALSE)
def test_a_false_hint_counts_against_the_candidate(name, level):
    pattern, replacement, reason = FALSE[name]
    comparison = edited(
        level, pattern, replacement, "jump" if "jump" in pattern or name == "labels" else "f"
    )
    assert not comparison.exact
    assert reason in comparison.objection


def test_a_false_type_for_alias_analysis_counts():
    comparison = edited(1, LOAD + r", !tbaa !\d+", r"\1, !tbaa !92")
    assert "!tbaa" in comparison.objection


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (CALL, r"\1 \2 returns_twice"),
        (r'(c"text\\00")', r'\1, section "llvm.metadata"'),
    ],
    ids=["call", "section"],
)
def test_what_is_no_hint_must_be_equal(pattern, replacement):
    assert not edited(0, pattern, replacement).exact


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"(@other\(ptr) noundef", r"\1"),
        (CALL, r"\1 \2 cold nounwind"),
        (
            r"(call void @keep\(ptr) (noundef )?(nonnull )?@table",
            r"\1 nonnull align 4 dereferenceable(12) @table",
        ),
        (r"@table = .*", "@table = external global [3 x i32]"),
        (r"(, !llvm.loop !\d+)", ""),
    ],
    ids=["dropped", "preference", "evident", "declared", "loop"],
)
def test_true_hints_and_missing_ones_do_not_count(pattern, replacement, level):
    assert edited(level, pattern, replacement).exact


def test_constants_that_share_their_parts_are_compared_in_linear_time():
    chain = "".join(
        f"@c{n} = private constant [8 x ptr] [{', '.join([f'ptr @c{n + 1}'] * 8)}]\n"
        for n in range(5000)
    )
    candidate = chain + "@c5000 = private constant ptr @c0\ndefine ptr @f() { ret ptr @c0 }"
    (comparison,) = comparisons('char *f(void) { return "a"; }', 0, candidate).values()
    assert "ret ptr @data." in comparison.text
    assert not comparison.exact
