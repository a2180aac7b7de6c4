import re
from collections import defaultdict
from string import Template

import pytest
from conftest import EXAMPLE, PROGRAMS, compiled, output_of

from codegen_ll import native
from codegen_ll.translation import CFile, Check, Mode, Translator

PRELUDE = """
struct s { int a, b; struct s *next; };
struct big { long a, b, c; };
int g(int); void fill(int *); void keep(void *); void tick(void); int total;
void *malloc(unsigned long), *memset(void *, int, unsigned long), free(void *);
int strcmp(const char *, const char *), printf(const char *, ...);
int peek(int *) __attribute__((pure));
int square(int) __attribute__((const));
"""
DECLARED = """
@total = external global i32
declare i32 @g(i32)
declare void @fill(ptr)
declare void @tick()
declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)
"""


def try_ir(reference, ir, level=0, **options):
    unit = compiled(PRELUDE + reference, level)
    module = native.ForeignModule(unit, ir)
    assert module.problem == ""
    (function,) = (one for one in unit.functions if one.name == "f")
    return function.try_out(module, 200, **options)


def try_c(reference, candidate, level=0, **options):
    return try_ir(reference, compiled(PRELUDE + candidate, level).finish()[0], level, **options)


def optimised(file):
    unit = native.compile_c(file, 1)
    for function in unit.functions:
        function.mark_as_clangs()
    return unit.finish()[0]


def passes(outcome):
    compared, difference = outcome
    assert difference == ""
    return compared > 0


def fails(outcome):
    compared, difference = outcome
    return compared > 0 and difference.startswith("on input")


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("path", [*PROGRAMS, EXAMPLE], ids=lambda path: path.stem)
def test_clangs_o1_behaves_as_its_unoptimised_body(path, level):
    unit = native.compile_c(native.CFile(path), level)
    module = native.ForeignModule(unit, optimised(native.CFile(path)))
    outcomes = {function.name: function.try_out(module, 200) for function in unit.functions}
    run = {name: difference for name, (compared, difference) in outcomes.items() if compared}
    assert {name: difference for name, difference in run.items() if difference} == {}
    assert len(run) > len(outcomes) / 2


CHANGES = {
    "a boundary": ("int f(int a, int b) { return a < b; }", "<", "<="),
    "a constant": ("int f(int a) { return a == 4711; }", "4711", "4712"),
    "the candidate's constant": ("int f(int a) { return a; }", "n a", "n a == 90210 ? 0 : a"),
    "a computed constant": ("int f(int a) { return a - 77 + 1234 == 99; }", "return", "return 0 &"),
    "nested conditions": (
        "int f(struct s *p) { return p->a == 71 && p->b == 305 && p->next->a == -9 && total; }",
        "return",
        "return 0 &&",
    ),
    "bits on a rare path": (
        "unsigned f(unsigned w, int k) { return (w & 63) == 37 && k == 900 ? w >> 16 & 63 : 0; }",
        ">> 16",
        ">> 17",
    ),
    "a string": ('int f(char *p) { return strcmp(p, "--verbose") ? 0 : 1; }', ": 1", ": 2"),
    "an extension": ("long f(int a) { return a; }", "return a", "return (unsigned)a"),
    "an index's extension": ("int f(int *p, unsigned i) { return p[i]; }", "[i]", "[(int)i]"),
    "the largest integer": ("int f(unsigned a) { return a + 1 > a; }", "a + 1 > a", "1"),
    "a field": ("int f(struct s *p) { return p->next->a; }", "next->a", "next->b"),
    "a lost store": ("void f(struct s *p) { p->a = 1; p->b = 2; }", "p->b = 2;", ""),
    "a global": ("void f(int a) { total += a; }", "+=", "-="),
    "the order of calls": ("void f(void) { g(1); g(2); }", "g(1); g(2);", "g(2); g(1);"),
    "printed text": ('void f(void) { printf("a"); }', '"a"', '"b"'),
    "an endless loop": ("int f(int a) { while (a > 0) a /= 2; return a; }", "a /= 2", ""),
    "a server's loop": ("void f(void) { for (int i = 0;; i++) g(i % 7); }", "7", "8"),
    "a null check": ("int f(int *p) { return p ? *p : 0; }", "p ? *p : 0", "*p"),
    "a weak function": (
        "void w(void) __attribute__((weak)); void f() { if (w) w(); }",
        "if (w)",
        "",
    ),
    "division": ("double f(double x) { return x / 2; }", "/", "*"),
    "NaN": ("int f(float x, float y) { return !(x > y); }", "!(x > y)", "x <= y"),
    "infinity": ("int f(double x) { return x != x || x - x == 0; }", "x != x || x - x == 0", "1"),
    "negative zero": ("double f(double x) { return x + 0.0; }", " + 0.0", ""),
    "aliased parameters": ("long f(long *p, long *q) { *p = 5; ++*q; return *p; }", "n *p", "n 5"),
    "an aliased global": ("int f(int *p) { total = 5; *p = 6; return total; }", "n total", "n 5"),
    "aliased members": (
        "int f(struct s *p) { p->a = 5; p->next->a = 6; return p->a; }",
        "n p->a",
        "n 5",
    ),
    "overlap": (
        "void f(int *p, int *q) { p[0] = q[0]; p[1] = q[1]; }",
        "p[0] = q[0]; p[1] = q[1];",
        "p[1] = q[1]; p[0] = q[0];",
    ),
    "a load across a call": ("int f(int *p) { *p = 3; tick(); return *p; }", "n *p", "n 3"),
    "a store across a call": (
        "void f(int *p) { *p = 3; tick(); }",
        "*p = 3; tick();",
        "tick(); *p = 3;",
    ),
    "a store that only a call sees": (
        "void f() { total = 1; tick(); total = 0; }",
        "total = 1;",
        "",
    ),
    "a local's contents": ("void f(void) { int x = 1; fill(&x); }", "x = 1", "x = 2"),
    "a local's size": ("void f(void) { int x[8]; fill(x); }", "8", "7"),
    "a filled local": ("int f(void) { int x = 1; fill(&x); return x; }", "return x", "return 1"),
    "a lost memset": (
        "void f() { int x[99]; memset(x, 0, 396); fill(x); }",
        "memset(x, 0, 396);",
        "",
    ),
    "an escaped local": ("void f() { int x; keep(&x); x = 4; tick(); }", "x = 4;", ""),
    "a local behind a local": ("void f() { int x = 1, *p = &x; keep(&p); }", "x = 1", "x = 2"),
    "which local": ("void f() { int x, y; keep(&x); keep(&y); keep(&x); }", "keep(&y)", "keep(&x)"),
    "escaped memory from malloc": (
        "void f() { int *p = malloc(4); *p = 1; keep(p); }",
        "*p = 1;",
        "",
    ),
    "what a pure function reads": (
        "int f(int *p) { *p = 1; return peek(p); }",
        "*p = 1; return peek(p);",
        "int r = peek(p); *p = 1; return r;",
    ),
    "a struct by value": (
        "void h(struct big); void f(struct big x) { x.c = 1; h(x); }",
        "x.c",
        "x.b",
    ),
    "a returned struct": ("struct big f(long a) { return (struct big){a, 2, 3}; }", "3", "4"),
    "a volatile read": ("void f(volatile int *p) { *p; }", "*p;", ""),
    "a volatile write": ("void f(volatile int *p) { *p = 0; *p = 7; }", "*p = 0;", ""),
    "a volatile copy": (
        "void f(volatile struct big *p, struct big *q) { *q = *p; }",
        "volatile",
        "",
    ),
    "a volatile local": ("int f(int a) { volatile int x = a; tick(); return x; }", "volatile", ""),
    "an atomic load": (
        "int f(int *p) { return __atomic_load_n(p, 0); }",
        "__atomic_load_n(p, 0)",
        "*p",
    ),
    "an ordering": ("void f(int *p) { __atomic_store_n(p, 1, 3); }", "3", "0"),
    "a store across a release": (
        "void f(int *p) { total = 1; __atomic_store_n(p, 1, 3); total = 2; }",
        "total = 1;",
        "",
    ),
    "a fence": ("void f(void) { __sync_synchronize(); }", "__sync_synchronize();", ""),
    "a function named as the library's": (
        "static int abs(int a) { return total; } int f(int a) { return abs(a); }",
        "return abs(a)",
        "return a < 0 ? -a : a",
    ),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_of_behaviour_is_caught(kind):
    text, old, new = CHANGES[kind]
    assert passes(try_c(text, text))
    assert fails(try_c(text, text.replace(old, new)))


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize(
    "text",
    [
        "int f(int *p, float *q) { *p = 1; *q = 2; return *p; }",
        "struct t { int x; }; int f(struct s *p, struct t *q) { p->a = 1; q->x = 2; return p->a; }",
        "int f(int *restrict p, int *q) { *p = 1; *q = 2; tick(); return *p; }",
        "int f(int a) { total = 1; int r = square(a) + square(a); return r + total; }",
        "int f(int *p) { peek(p); return peek(p) - peek(p); }",
        "int *f(void) { int *p = malloc(8); *p = 1; tick(); total = *p; return p; }",
        "void *f(long n) { void *p = malloc(n); return p ? memset(p, 0, n) : 0; }",
        "void f(int *p) { *p = 1; free(p); }",
        'void f(char *p) { printf("%s\\n", p); printf("x"); printf(""); }',
        "void f(int n) { while (n--) { int x; fill(&x); x = 2; } tick(); }",
        "struct b { int a : 3, b : 9; }; void f() { struct b x; x.b = 5; keep(&x); }",
        "struct big h(void); struct big f(void) { struct big x = h(); return x; }",
        "int f(struct s *p) { return p ? 1 + f(p->next) : 0; }",
        "double pow(double, double); double f(double x) { return -(pow(x, 2) * 3); }",
        "int f(_Bool *p) { return *p + 1; }",
        "int f(double x) { return __builtin_isnan(x) + 2 * __builtin_isinf(x); }",
        "struct t { int x; }; void f(volatile struct t *p, struct t *q) { *q = *p; }",
    ],
)
def test_what_c_lets_an_optimiser_do_passes(text, level):
    ir = optimised(native.CFile(EXAMPLE, text=(PRELUDE + text).encode()))
    assert passes(try_ir(text, ir, level))


FILL = "void f(void) { int x; fill(&x); tick(); }"
# C, its IR with named places, and for each place the hints that are false there.
HINTS = [
    (
        "unsigned f(unsigned a) { return a + 9; }",
        "define i32 @f(i32 $parameter %a) $function { %r = add $flag i32 %a, 9 ret i32 %r }",
        {
            "flag": ["nsw", "nuw"],
            "parameter": ["range(i32 0, 99)", "returned"],
            "function": ["noreturn"],
        },
    ),
    (
        "long f(int a) { return (unsigned)(a / 4 | 4); }",
        """define i64 @f(i32 %a) { %b = sdiv $sdiv i32 %a, 4 %c = or $or i32 %b, 4
           %r = zext $zext i32 %c to i64 ret i64 %r }""",
        {"sdiv": ["exact"], "or": ["disjoint"], "zext": ["nneg"]},
    ),
    (
        "float f(float a) { return a * a; }",
        "define float @f(float $parameter %a) { %r = fmul $flag float %a, %a ret float %r }",
        {"flag": ["nnan", "ninf"], "parameter": ["nofpclass(nan)"]},
    ),
    (
        "long f(long a) { return a + 1ul; }",
        """define i64 @f(i64 %a) { %p = inttoptr i64 %a to ptr
           %q = getelementptr $flag i8, ptr %p, i64 1 %r = ptrtoint ptr %q to i64 ret i64 %r }""",
        {"flag": ["inbounds"]},
    ),
    (
        "int f(int *p) { return p ? *p : 0; }",
        """define i32 @f(ptr $parameter %p) $function {
             %null = icmp eq ptr %p, null br i1 %null, label %no, label %yes
           yes: %r = load i32, ptr %p $load ret i32 %r
           no: ret i32 0 }
           !0 = !{i32 0, i32 1000}""",
        {
            "parameter": ["nonnull", "align 16", "dereferenceable(4)", "writeonly", "readnone"],
            "function": ["memory(none)", "memory(argmem: write)"],
            "load": [", align 16", ", !range !0"],
        },
    ),
    (
        "int f(int a) { return g(a); }",
        "define i32 @f(i32 %a) $function { %r = call $result i32 @g(i32 %a) $call ret i32 %r }",
        {
            "call": ["noreturn", "willreturn", "memory(read)"],
            "result": ["range(i32 0, 99)", "fastcc"],
            "function": ["memory(argmem: readwrite)"],
        },
    ),
    (
        FILL,
        """define void @f() { %x = alloca i32 call void @fill(ptr $argument %x)
           $call call void @tick() ret void }""",
        {"argument": ["align 8", "nocapture", "readonly", "dereferenceable(8)"], "call": ["tail"]},
    ),
    (
        "int f(int *p, int *q) { *p = 1; return *q; }",
        """define i32 @f(ptr $parameter %p, ptr %q) {
           store i32 1, ptr %p %r = load i32, ptr %q ret i32 %r }""",
        {"parameter": ["noalias", "readonly"]},
    ),
    (
        "int *f(int *p) { return p; }",
        "define $result ptr @f(ptr $parameter %p) { ret ptr %p }",
        {"parameter": ["nocapture"], "result": ["noalias", "nonnull"]},
    ),
    (
        "int f(void) { int x; return x; }",
        "define $result i32 @f() { ret i32 undef }",
        {"result": ["noundef"]},
    ),
]


@pytest.mark.parametrize(
    ("text", "ir", "place", "hint"),
    [
        pytest.param(text, ir, place, hint, id=f"{hint} on {place}")
        for text, ir, places in HINTS
        for place, hints in places.items()
        for hint in hints
    ],
)
def test_a_false_hint_counts_against_the_candidate(text, ir, place, hint):
    template = Template(DECLARED + ir)
    assert passes(try_ir(text, template.substitute(defaultdict(str))))
    assert fails(try_ir(text, template.substitute(defaultdict(str, {place: hint}))))


def test_a_callee_is_not_pure_on_the_candidates_word():
    ir = "declare void @mine() memory(none) define void @f() { call void @mine() ret void }"
    assert fails(try_ir("void f(void) {}", ir))


def test_a_lifetime_may_not_end_early():
    ir = """define void @f() {{ %x = alloca i32 call void @llvm.lifetime.start.p0(i64 4, ptr %x)
        call void @fill(ptr %x) {} call void @tick() ret void }}"""
    end = "call void @llvm.lifetime.end.p0(i64 4, ptr %x)"
    assert passes(try_ir(FILL, DECLARED + ir.format(""), level=1))
    assert fails(try_ir(FILL, DECLARED + ir.format(end), level=1))


def test_a_rejection_gives_the_input_and_what_differed():
    text = "void f(struct s *p, int n) { if (n == 41 && p->a == 12) p->b = 5; }"
    assert re.fullmatch(
        r"on input \(p = (ptr1\S*), n = 41, the i32 at \1 = 12\), when the candidate returns, "
        r"the i32 at ptr1\+\d+ is 6, but the reference leaves 5",
        try_c(text, text.replace("= 5", "= 6"))[1],
    )
    assert re.fullmatch(
        r"on input \(call 1 of @g gives (-?\d+), .*\), after it calls @g\(1\), "
        r"the candidate calls @g\(0\), but the reference calls @g\(\1\)",
        try_c("void f() { g(g(1)); }", "void f() { g(1); g(0); }")[1],
    )


def test_another_way_to_the_same_behaviour_passes():
    compared, difference = try_c(
        "int f(struct s *p, int n) { int s = 0; while (n-- > 0) s += p->a; return s; }",
        "int f(struct s *p, int n) { return n > 0 ? (unsigned)n * p->a : 0; }",
    )
    assert compared > 50
    assert difference == ""


def test_a_candidate_may_inline_what_the_file_defines():
    text = "int h(int a) { return total += a; } int f(int a) { return h(a); }"
    assert passes(try_c(text, "int f(int a) { return total += a; }"))
    assert fails(try_c(text, "int f(int a) { return total + a; }"))


def test_an_index_past_an_array_in_a_struct_is_undefined():
    text = "struct t { int n, a[4]; }; void f(struct t *p, int i) { p->a[i] = 1; p->n++; }"
    assert passes(try_c(text, text.replace("p->a[i] = 1; p->n++;", "p->n++; p->a[i] = 1;")))


def test_a_thorough_trial_rejects_a_branch_that_no_input_takes():
    text = "unsigned f(unsigned a) { return a; }"
    hidden = text.replace("return", "if (a * a * 2654435761u == 1099087573u * 5) a++; return")
    assert passes(try_c(text, text, thorough=True))
    assert passes(try_c(text, hidden))
    assert "too few inputs take" in try_c(text, hidden, thorough=True)[1]


def test_what_never_ends_is_not_run():
    compared, why = try_c("void f(void) { for (;;); }", "void f(void) {}")
    assert compared == 0
    assert "does not end" in why


@pytest.mark.parametrize(
    "body",
    [
        "%x = alloca [9999999999999 x i8] store i8 0, ptr %x",
        "%x = alloca i8, i64 -1",
        "%x = load [999999999 x [999999999 x {}]], ptr @total",
        "%x = udiv i8000000 -1, 3",
        "%x = load <vscale x 4 x i32>, ptr @total",
        "%x = load <65536 x i1>, ptr @total",
        "%x = frem x86_fp80 0xK7FFEFFFFFFFFFFFFFFFF, 0xK00018000000000000000",
        "%x = sdiv i128 -170141183460469231731687303715884105728, -1",
        "%x = extractelement <2 x i8> zeroinitializer, i64 -1 %y = udiv i8 1, %x",
        "%x = va_arg ptr @total, i32",
        "call void @f()",
        "call void inttoptr (i64 4096 to ptr)()",
        "call void @llvm.memset.p0.i64(ptr inttoptr (i64 99999999 to ptr), i8 0, i64 -1, i1 0)",
        "br label %again again: %x = alloca i8, i32 99 br label %again never:",
        "indirectbr ptr blockaddress(@f, %next), [label %next] next:",
    ],
)
def test_no_ir_crashes_or_hangs_the_interpreter(body):
    compared, difference = try_ir(
        "void f(void) {}", f"{DECLARED} define void @f() {{ {body} ret void }}"
    )
    assert compared <= 1
    assert difference


def test_a_constant_whose_size_wraps_around_is_not_laid_out():
    huge = "[2305843009213693951 x i64]"
    ir = f"""@c = private constant {{ {huge}, i64, i64 }} {{ {huge} zeroinitializer, i64 1, i64 2 }}
        define void @f() {{ %x = load i8, ptr @c ret void }}"""
    assert try_ir("void f(void) {}", ir)[0] == 0


def test_a_candidate_that_is_far_slower_is_given_up():
    slow = "void f(void) { for (int i = 0; i < 20000; i++); }"
    assert try_c("void f(void) {}", slow) == (
        0,
        "the candidate takes far longer than the reference",
    )


def test_a_hostile_function_reaches_nothing(tmp_path):
    victim = tmp_path / "victim"
    victim.touch()
    text = f"""int unlink(const char *);
        void f(int big) {{
          unlink("{victim}");
          __asm__ volatile("syscall" : : "a"(87), "D"("{victim}") : "rcx", "r11", "memory");
          if (big) memset(&total, 0, 1ul << 40);
        }}"""
    assert passes(try_c(text, text))
    assert victim.exists()


def test_accept_tested_takes_and_labels_a_body_that_is_not_exact(tmp_path):
    file = CFile(tmp_path / "a.c", ["-fwrapv"], b"int f(char a, char b) { return a + b; }")
    (function,) = Translator(accept_tested=True).translate(file).functions
    assert function.check is Check.TESTED


def test_accept_tested_keeps_what_a_program_does_with_nan_and_volatile(tmp_path):
    source, module = tmp_path / "a.c", tmp_path / "a.ll"
    source.write_text("""int printf(const char *, ...);
        int unordered(float x, float y) { return !(x >= y); }
        int poll(volatile long *status) { *status; return 1; }
        int main(void) { volatile float z = 0; printf("%d", unordered(z / z, 0)); return 0; }""")
    translation = Translator(level=1, accept_tested=True).translate(source, Mode.FALLBACK)
    module.write_text(translation.ir)
    assert output_of(module, tmp_path) == b"1"
    assert "load volatile i64" in translation.ir
