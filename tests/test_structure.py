"""The words for conditions, statements and casts at -O0."""

import pytest
from conftest import compiled
from words import rewritten, spelled

from codegen_ll import native

DECLARATIONS = """
union number { short half; char byte; };
struct __attribute__((packed)) event { char kind; union number data; };
struct pair { int first; volatile union number second; };
typedef union __attribute__((transparent_union)) { int *one; long *other; } address;
int g(), bind_to(int, address);
"""


def function_of(body):
    text = f"{DECLARATIONS} void f(int a, int b, int c, char *p) {{ {body} }}"
    (function,) = compiled(text, for_training=True).functions
    assert function.compare(function.encode()[0]).exact
    return function


def words_of(body):
    return spelled(function_of(body))[4:]


def state_after(body, word, column):
    function = function_of(body)
    step = spelled(function).index(word)
    return function.encode()[1][step, native.SCHEMA.state_column[column]]


def test_a_condition_is_written_by_backpatching():
    assert " | ".join(words_of("if (!(a || b) && c) return;")) == (
        "sym load | int icmp.ne | fork on.false | sym load | int icmp.ne | fork either | invert | "
        "on.true | sym load | int icmp.ne | fork both | on.true %if.false name | "
        "%return open br | %if.false open block | %return open merge | ret end"
    )


@pytest.mark.parametrize(
    "rest", [") g();", " || a) g();", " ? a : b) g();", " && a || b) g(); else a = 1;"]
)
def test_the_words_of_a_condition_do_not_depend_on_what_follows(rest):
    assert words_of(f"if (a && b && c{rest}")[:9] == words_of("while (a && b && c) g();")[1:10]


@pytest.mark.parametrize("jump", ["", "if (b) break;", "if (b) continue;", "return;"])
def test_a_loop_reserves_its_labels_whatever_its_body_has(jump):
    assert words_of(f"for (;; a++) {{ {jump} }}")[0] == (
        "%for.cond new br %for.cond open loop %for.end reserve %for.inc reserve"
    )


def test_break_and_continue_are_the_same_word_in_every_statement():
    words = words_of(
        "while (a) { switch (b) { case 1: break; default: continue; } "
        "do { if (c) break; if (a) continue; } while (b); }"
    )
    assert (words.count("break br"), words.count("continue br")) == (2, 2)


def test_an_else_has_a_label_for_its_end_although_nothing_jumps_there():
    words = words_of("if (a) return; else if (b) return; else return;")
    assert words.count("%if.end reserve %if.false open block") == 2
    assert words.count("%if.end open discard") == 2


def test_a_label_that_a_jump_leads_to_cannot_be_discarded():
    function = function_of("while (a) g();")
    words = rewritten(function, "%while.end open block", "%while.end open discard")
    assert function.build_and_verify(words)[1] == "a label that is never placed"


@pytest.mark.parametrize(("braces", "expected"), [(0, 2), (1, 3), (2, 4), (5, 5)])
def test_the_state_counts_the_braces_within_the_newest_statement(braces, expected):
    body = f"{{ if (a) {'{' * braces} b = -c; {'}' * braces} }}"
    assert state_after(body, "sym store", "label_braces") == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = *(unsigned *)(p + 1);", ["inbounds gep", "view", "load"]),
        ("a = ((union number *)p)->half;", ["view", "view load"]),
        ("a = (int *)p - (int *)p;", ["sub", "size exact sdiv"]),
        ("g(a, p);", ["type.call call drop"]),
        ("bind_to(1, (long *)p);", ["type.record temp store"]),
        ("g(a = 77);", ["sym", "type.call call drop"]),
    ],
)
def test_a_type_or_a_number_that_a_token_has_is_not_spelled(body, expected):
    assert " | ".join(expected) in " | ".join(words_of(body))


def test_the_state_says_what_a_member_inherits_from_its_record():
    assert state_after("((struct event *)p)->data.half = 1;", "inbounds field", "top_access") == 1
    assert state_after("((struct pair *)p)->second.half = 1;", "inbounds field", "top_access") == 4
    assert state_after("((struct pair *)p)->first = 1;", "inbounds field", "top_access") == 0


def test_the_words_of_va_arg_stand_at_its_token():
    function = function_of("__builtin_va_list list; a = __builtin_va_arg(list, int);")
    position = dict(zip(spelled(function), function.encode()[0], strict=True))["phi i32 load"][0]
    assert function.token_texts()[position] == ("__builtin_va_arg", "i32")


def test_tokens_say_how_a_name_is_used_elsewhere():
    text = """struct big { long a[4]; }; void g(int *);
        struct big f(int x, int y) { struct big r; g(&(x)); if (y & x) return r; return r; }"""
    (function,) = compiled(text).functions
    texts = [text for text, _ in function.token_texts()]

    def column(name, text):
        values = function.tokens()[:, native.SCHEMA.token_column[name]]
        return [value for value, other in zip(values, texts, strict=True) if other == text]

    assert (column("address_taken", "x"), column("address_taken", "y")) == ([1, 1, 1], [0, 0])
    assert (column("always_returned", "r"), column("always_returned", "y")) == ([1, 1, 1], [0, 0])
    assert (column("named_before", "return"), column("named_again", "return")) == ([0, 1], [1, 0])


def columns_of(text, *names):
    """The named columns of each token of the last function, by the token's text."""
    function = compiled(text).functions[-1]
    rows = function.tokens()[:, [native.SCHEMA.token_column[name] for name in names]].tolist()
    return [(text, *row) for (text, _), row in zip(function.token_texts(), rows, strict=True)]


def test_tokens_say_which_fields_are_the_same_and_how_they_lie():
    text = """struct s { int a, b, c; struct t { int a; } *t; };
        int f(struct s *p) { return p->a + p->b + p->t->a + p->c + p->a + p->a; }"""
    fields = [one for one in columns_of(text, "referent", "record", "repeats", "order") if one[1]]
    same, just_after, after, before = 1, 2, 3, 5
    assert fields == [
        ("->a", 1, 1, 2, 0),
        ("->b", 2, 1, 0, just_after),
        ("->t", 3, 1, 0, after),
        ("->a", 4, 2, 0, 0),
        ("->c", 5, 1, 0, before),
        ("->a", 1, 1, 3, before),
        ("->a", 1, 1, 1, same),
    ]


def test_small_numbers_each_have_a_magnitude_and_large_ones_share_theirs():
    def magnitude(number):
        return max(row[1] for row in columns_of(f"void f() {{ g({number}); }}", "magnitude"))

    distinct = [*range(-5, 66), 128, 256, 65535, 2**31, 2**64 - 1, 1.0, -1.0, 0.5, 3.0, 0.1]
    magnitudes = [*map(magnitude, distinct)]
    assert len(set(magnitudes)) == len(distinct)
    assert max(magnitudes) < dict(one[:2] for one in native.SCHEMA.token_columns)["magnitude"]
    assert magnitude(300) == magnitude(301)


def test_tokens_say_what_declarations_promise():
    text = """const int known[] = {1}; extern const int unknown[]; int plain[1];
        __attribute__((weak)) int maybe(void);
        int f(char (*restrict p)[3]) { return known[**p] + *unknown + *plain + maybe(); }"""
    promises = dict(columns_of(text, "promises"))
    names = ("known", "unknown", "plain", "p", "maybe")
    assert [promises[name] for name in names] == [3, 1, 0, 4, 16]
    assert dict(columns_of(text, "sizes"))["p"] == 1 | 3 << 2


@pytest.mark.parametrize("level", [0, "ssa"])
def test_a_variable_length_array_is_named_like_any_other(level):
    text = "int g(); int f(int n) { char a[n], b[n][2]; if (g(b)) return 1; return g(a); }"
    (function,) = compiled(text, level, for_training=True).functions
    program, states = function.encode()
    assert function.compare(program).exact
    names = [name for _, word in program for name in native.SCHEMA.names(word)]
    assert (names.count("bind"), names.count("slot.of"), names.count("slot")) == (2, 2, 0)
    pending = states[:, native.SCHEMA.state_column["cleanup_facts"]].tolist()
    assert [*dict.fromkeys(pending), pending[-1]] == [0, 1, 3, 0]


def test_atomic_builtins_have_distinct_tokens():
    names = ("fetch_add", "fetch_sub", "add_fetch", "exchange_n", "store_n")
    texts = [f"void f(int *p) {{ __atomic_{name}(p, 1, 0); }}" for name in names]
    assert len({compiled(text).functions[0].tokens().tobytes() for text in texts}) == len(names)
