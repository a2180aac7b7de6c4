import pytest
from conftest import EXAMPLE, PROGRAMS, compiled

from codegen_ll import native
from codegen_ll.translation import CFile, Check, Translator

PRELUDE = "struct s { int a, b; struct s *next; }; int g(int); void fill(int *); int total;\n"


def compare(reference, candidate):
    unit = compiled(PRELUDE + reference)
    return unit.functions[0].try_out(
        native.ForeignModule(unit, compiled(PRELUDE + candidate).finish()[0]), 200
    )


@pytest.mark.parametrize("path", [*PROGRAMS, EXAMPLE], ids=lambda path: path.stem)
def test_clangs_o1_behaves_as_its_o0(path):
    unit = native.compile_c(native.CFile(path))
    optimised = native.ForeignModule(unit, native.compile_c(native.CFile(path), 1).finish()[0])
    outcomes = {function.name: function.try_out(optimised, 200) for function in unit.functions}
    assert {name: difference for name, (_, difference) in outcomes.items() if difference} == {}
    assert sum(compared > 0 for compared, _ in outcomes.values()) > len(outcomes) / 2


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        ("int f(int a, int b) { return a < b; }", "<", "<="),
        ("int f(int a) { return a == 4711; }", "4711", "4712"),
        ("long f(int a) { return a; }", "return a", "return (unsigned)a"),
        ("int f(struct s *p) { return p->next->a; }", "next->a", "next->b"),
        ("void f(struct s *p) { p->a = 1; p->b = 2; }", "p->b = 2;", ""),
        ("void f(int a) { total += a; }", "+=", "-="),
        ("void f(void) { g(1); g(2); }", "g(1); g(2);", "g(2); g(1);"),
        ("void f(void) { int x = 1; fill(&x); }", "x = 1", "x = 2"),
        ("int f(void) { int x = 1; fill(&x); return x; }", "return x", "return 1"),
        ('int puts(const char *); void f(void) { puts("a"); }', '"a"', '"b"'),
        ("int f(int a) { while (a > 0) a /= 2; return a; }", "a /= 2", ""),
        ("int f(int *p) { return p ? *p : 0; }", "p ? *p : 0", "*p"),
        ("double f(double x) { return x / 2; }", "/", "*"),
    ],
)
def test_a_change_of_behaviour_is_caught(text, old, new):
    assert compare(text, text)[1] == ""
    assert "on input" in compare(text, text.replace(old, new))[1]


def test_another_way_to_the_same_behaviour_passes():
    compared, difference = compare(
        "int f(struct s *p, int n) { int s = 0; while (n-- > 0) s += p->a; return s; }",
        "int f(struct s *p, int n) { return n > 0 ? (unsigned)n * p->a : 0; }",
    )
    assert compared > 50
    assert difference == ""


def test_an_index_past_an_array_in_a_struct_is_undefined():
    text = "struct t { int n, a[4]; }; void f(struct t *p, int i) { p->a[i] = 1; p->n++; }"
    assert compare(text, text.replace("p->a[i] = 1; p->n++;", "p->n++; p->a[i] = 1;"))[1] == ""


def test_what_never_ends_is_not_run():
    assert compare("void f(void) { for (;;); }", "void f(void) {}") == (0, "")


def test_a_hostile_function_reaches_nothing(tmp_path):
    victim = tmp_path / "victim"
    victim.touch()
    text = f"""int unlink(const char *); void *memset(void *, int, unsigned long);
        void f(int big) {{
          unlink("{victim}");
          __asm__ volatile("syscall" : : "a"(87), "D"("{victim}") : "rcx", "r11", "memory");
          if (big) memset(&total, 0, 1ul << 40);
        }}"""
    assert compare(text, text)[0] > 0
    assert victim.exists()


def test_accept_tested_takes_and_labels_a_body_that_is_not_exact(tmp_path):
    file = CFile(tmp_path / "a.c", ["-fwrapv"], b"int f(char a, char b) { return a + b; }")
    (function,) = Translator(accept_tested=True).translate(file).functions
    assert function.check is Check.TESTED
