"""Slices are checked by the program `clang`, apart from the check that makes them."""

import re
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

from codegen_ll import native
from codegen_ll.native import CFile, Rendering
from codegen_ll.preprocessing.slicing import NotSeparable, Slicer


def sliced(text, level=0, flags=(), name="f"):
    file = CFile(Path("whole.c"), flags, text if isinstance(text, bytes) else text.encode())
    (function,) = (one for one in native.compile_c(file, level).functions if one.name == name)
    return function, Slicer(file, level).stand_alone(function)


def by_clang(alone, tmp_path):
    (path := tmp_path / "alone.c").write_text(alone.c)
    command = [native.CLANG_PATH, *alone.flags, "-S", "-emit-llvm", "-o", "-", path]
    command += ["-Xclang", "-disable-llvm-passes"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + alone.c
    return done.stdout


# Whatever is called `spare` must be left out.
CASES = {
    "headers": """
        #include <stdio.h>
        #include <string.h>
        int f(FILE *to, const char *s) { return fprintf(to, "%zu", strlen(s)); }""",
    "pointers need no members": """
        struct far { int spare; };
        typedef struct { long spare_too; } Opaque;
        struct near { struct far *far; Opaque *opaque; void (*visit)(struct later *); int n; };
        int f(struct near *p) { return p->n; }""",
    "sizes need members": """
        struct a { char x[3]; }; struct b { long y[2]; }; struct c { int i, z; };
        struct d { double w; }; struct spare { int s; };
        long f(struct a *p, struct d *d) {
            __builtin_memset(d, 0, 8);
            return (long)(p + 2) + sizeof(struct b) + __builtin_offsetof(struct c, z);
        }""",
    "declarators": """
        typedef struct node { int v; } spare_t, *Link, spare_too_t;
        int *spare = 0, count, (*spare_call)(int), (*call)(long), spare_last;
        int f(Link l) { return l->v + count + call(1); }""",
    "nested and anonymous types": """
        struct outer { struct inner { short s; } i; union { int u; struct { char a, b; }; }; };
        enum { ZERO, ONE, SEVEN = sizeof(struct inner) + 5 } spare;
        static struct { int k; } lone;
        int f(struct outer *o) { return o->b + SEVEN + lone.k; }""",
    "packing": """
        #pragma pack(push, 2)
        struct tight { char c; long l; };
        struct spare { char c; };
        #pragma pack(pop)
        struct loose { char c; long l; };
        struct __attribute__((packed)) tighter { char c; int i; };
        long f(struct tight *t, struct loose *l, struct tighter *r) {
            return t->l + l->l + r->i;
        }""",
    "packing of a local struct": """
        #pragma pack(1)
        int f(void) { struct { char c; int i; } s; s.i = 1; return sizeof s + s.i; }""",
    "floating-point pragma": """
        #pragma STDC FP_CONTRACT OFF
        double f(double a, double b) { return a * b + 1; }""",
    "redeclarations": """
        int renamed(int); int renamed(int) __asm__("other");
        void stop(void); void stop(void) __attribute__((noreturn));
        extern int table[]; extern int table[9];
        static int f(int);
        int f(int x) { if (x) stop(); return renamed(sizeof table); }""",
    "static callees": """
        static int spare(int x) { return x; }
        static inline int helper(int x) { return spare(x); }
        static int f(int x) { return x ? helper(f(x - 1)) : 0; }""",
    "globals": """
        int spare(void);
        static const int limit = 4 * 5; static const char *const label = "x";
        static int (*handlers[])(void) = {spare, spare, spare};
        static __thread struct pair { int a, b; } own = {1, 2};
        int f(int i) { return limit + *label + handlers[i]() + sizeof handlers + own.b; }""",
    "old C": """
        static spare() { return 1; }
        none() { return spare(); }
        two(a, b) char a; char *b; { return spare(); }
        f(p) char *p; { int n = p; return none() + two(1, p) + undeclared(n); }""",
    "cleanup and alias": """
        static void release(int *p) {}
        int real(void) { return 1; }
        int other(void) __attribute__((alias("real")));
        int f(void) { int x __attribute__((cleanup(release))) = 0; return other(); }""",
    "ifunc": """
        static int chosen(void) { return 1; }
        static void *resolve(void) { return chosen; }
        int indirect(void) __attribute__((ifunc("resolve")));
        int f(void) { return indirect(); }""",
    "C99 inline": "inline int f(int x) { return x; } extern int f(int);",
    "attributes by pragma": """
        typedef int Eight __attribute__((vector_size(32)));
        #pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
        Eight f(Eight a) { return __builtin_ia32_psllv8si(a, a); }
        #pragma clang attribute pop""",
    "shadowed names": """
        int spare_or_not; typedef long index; struct s { int index; };
        int f(struct s *p) { int index = p->index; return index; }""",
    "Latin-1": b'const char *f(void) { return "caf\xe9" "1"; } /* \xff */',
}


@pytest.mark.parametrize("case", CASES)
def test_clang_compiles_a_slice_to_the_reference(case, tmp_path):
    function, alone = sliced(CASES[case])
    assert "spare" not in alone.c and "#include" not in alone.c and not alone.flags
    whole = native.compile_c(CFile(Path("alone.c"), (), alone.c.encode()))
    (again,) = (one for one in whole.functions if one.name == "f")
    assert again.reference(Rendering.COMMON) == function.reference(Rendering.COMMON)
    assert again.compare(native.ForeignModule(whole, by_clang(alone, tmp_path))).exact


def test_a_slice_reads_as_its_source_does():
    _, alone = sliced(CASES["globals"])
    assert alone.c.splitlines() == [
        "static const int limit = 4 * 5;",
        'static const char *const label = "x";',
        "extern int (*handlers[3])(void);",
        "extern __thread struct pair { int a, b; } own;",
        "",
        "int f(int i) { return limit + *label + handlers[i]() + sizeof handlers + own.b; }",
    ]


def test_a_constant_table_is_kept_only_where_it_is_folded():
    text = "static const int table[] = {31, 41};\nint f(void) { return table[1]; }"
    assert "41" not in sliced(text)[1].c
    optimised = sliced(text, level=1)[1]
    assert "{31, 41}" in optimised.c
    assert "ret i32 41" in optimised.function.reference()


def test_only_the_flags_that_matter_are_kept(tmp_path):
    text = "int f(char c) { return c + 1; }\nlong g(long x) { return x; }"
    flags = ["-fPIC", "-funsigned-char", "-std=c99", "-fwrapv", "-DX=1", "-I/usr/include"]
    assert sliced(text, flags=flags, name="g")[1].flags == []
    _, alone = sliced(text, flags=flags)
    assert alone.flags == ["-funsigned-char", "-fwrapv"]
    assert re.search(r"zext i8.*\n.* add i32", by_clang(alone, tmp_path))


def test_static_locals_of_one_name_are_numbered_afresh():
    text = """int g(void) { { static int n; n++; } { static int n; return n; } }
              int f(void) { { static int n; n++; } { static int n; return n; } }"""
    assert "@f.n.1" in sliced(text)[1].function.reference()


def test_a_function_that_holds_its_own_line_number_is_refused():
    with pytest.raises(NotSeparable, match="ret i32 3"):
        sliced("\n\nint f(void) { return __builtin_LINE(); }")


@pytest.mark.parametrize("level", [0, 1])
def test_every_function_of_the_test_programs_stands_alone(level):
    count = 0
    for path in sorted((ROOT / "tests/programs").glob("*.c")):
        slicer = Slicer(CFile(path), level)
        for function in native.compile_c(CFile(path), level).functions:
            alone = slicer.stand_alone(function)
            assert alone.function.reference(Rendering.COMMON) == function.reference(
                Rendering.COMMON
            )
            count += 1
    assert count > 20
