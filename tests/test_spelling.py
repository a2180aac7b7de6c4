"""Numbers that the source implies are pointed at, so that the model need not spell them."""

import re

import pytest
from conftest import compiled
from words import rewritten, spelled

from codegen_ll import native

DECLARATIONS = """
typedef unsigned __attribute__((aligned(1))) unaligned;
struct big { int count; const char *name; long cells[20]; struct { int x, y; } corner; };
struct flags { unsigned length : 28, valid : 1, done : 1; unsigned low : 4, high : 4; };
struct big whole, other;
int table[100];
void use(void *);
"""
SPELLED_NUMBER = re.compile(r"#(?!1 (int|member))\d+ (int|member|float\.bits)")


def function_of(body, level=0):
    text = f"{DECLARATIONS} void f(int a, double x, struct flags *p, ...) {{ {body} }}"
    (function,) = compiled(text, level, for_training=True).functions
    assert function.compare(function.encode()[0]).exact
    return function


def column(function, name, text):
    place = [own for own, _ in function.token_texts()].index(text)
    return function.tokens()[place, native.SCHEMA.token_column[name]]


@pytest.mark.parametrize("level", [0, "ssa"])
@pytest.mark.parametrize(
    ("body", "operation"),
    [
        ("int v[5] = {a, a, a, a, a}; use(v);", "element"),
        ("int v[3][3] = {{a, a, a}, {a, a, a}, {a, a, a}}; use(v);", "element"),
        ("int v[7] = {a, a, a}; use(v);", "elements"),
        ("struct big b = {3, 0, {[5] = 70}, {0, 9}}; use(&b);", "field"),
        ('char text[100] = "word"; use(text);', "field"),
        ("switch (a) { case 'a' ... 'f': use(p); case 3: use(0); }", "through"),
        ("table[0] = 2.5e6;", "whole"),
        ("table[0] = x - 0.3 * x + (x * x - 7);", "minus"),
        ("table[61]++;", "index"),
        ("whole.corner = other.corner;", "field"),
        ("p->length = p[1].length + table[a]; p->valid = p->done = 1;", "bits"),
        ("char v[a]; __builtin_memset(v, 0, sizeof v); use(v);", "bind"),
    ],
)
def test_no_number_is_spelled(body, operation, level):
    words = spelled(function_of(body, level))
    assert any(operation in word.split() for word in words)
    assert not [word for word in words if SPELLED_NUMBER.search(word)]


def test_each_bit_field_of_an_initialiser_is_written_at_its_own_token():
    words = spelled(function_of("*p = (struct flags){.low = a, .high = a, .done = 1};"))
    assert not [word for word in words if SPELLED_NUMBER.search(word)]


def test_the_parts_of_a_detail_have_columns_of_their_own():
    function = function_of("p->length = p->high; whole.count = 1; use(p); __builtin_trap();")
    is_bit_field, at_bit_0, at_top_bit, in_first_member, in_32_bits = 1, 2, 4, 8, 32
    assert (
        column(function, "bit_field", "->length") & 15 == is_bit_field | at_bit_0 | in_first_member
    )
    assert column(function, "bit_field", "->length") >= in_32_bits
    assert not column(function, "bit_field", "->high") & (at_bit_0 | at_top_bit)
    assert column(function, "bit_field", ".count") == 0 < column(function, "field_facts", ".count")
    assert [column(function, "callee_facts", name) for name in ("use", "__builtin_trap")] == [0, 3]


def test_a_records_size_on_the_stack_is_one_operation():
    body = "__builtin_va_list v; __builtin_va_start(v, p); whole = __builtin_va_arg(v, struct big);"
    assert any("size.stack" in word for word in spelled(function_of(body)))


@pytest.mark.parametrize(
    "declaration",
    [
        "int v[8] = {1}",
        "int v[9] = {1}",
        "int v[40] = {1, 2, 3, 4, 5, 6}",
        "int v[40] = {1, 2, 3, 4, 5, 6, 7}",
        'struct big v = {1, "name"}',
        "struct big v = {.corner.y = 1}",
        "int v[4] = {a}",
        "int v[5] = {a}",
        "int v[8] = {a, a, 0}",
        "int v[8] = {a, a, a}",
        "struct big v = {a}",
    ],
)
def test_the_tokens_say_sparse_just_where_clang_clears_first(declaration):
    function = function_of(f"{declaration}; use(&v);")
    texts = [text for text, _ in function.token_texts()]
    if "{data}" in texts:
        is_sparse = texts[texts.index("{data}") - 1] != "="
    else:
        is_sparse = function.tokens()[:, native.SCHEMA.token_column["list_facts"]].max() >= 4
    assert is_sparse == ("llvm.memset" in function.reference())


def test_a_typedefs_lower_alignment_is_shown():
    lowered, plain = (function_of(f"a = *({name} *)p;") for name in ("unaligned", "unsigned"))
    assert "#1 align load" in spelled(lowered)
    assert column(lowered, "inner_alignment", "(cast)") == 1
    assert column(plain, "inner_alignment", "(cast)") == 0


def test_a_range_of_too_many_cases_is_refused():
    function = function_of("switch (a) { case 1 ... 5: use(p); }")
    words = rewritten(function, "sym through ", "#255 #255 int through ")
    assert "too many cases" in function.compare(words).problem


@pytest.mark.parametrize("level", [0, "ssa", 1])
def test_a_function_type_may_have_incomplete_parts(level):
    text = """struct unknown; struct unknown make(void); void take(struct unknown), use(void *);
    void f(struct unknown (*get)(void), void (*put)(struct unknown)) {
        use(get); use(put); use(make); if (0) use(take);
    }"""
    (function,) = compiled(text, level, for_training=True).functions
    assert function.compare(function.encode()[0]).exact
