"""A translated module, built by the real Clang, does what the C does."""

import re
from contextlib import suppress

import pytest
from conftest import compiled, output_of

from codegen_ll import native
from codegen_ll.translation import Author, CFile, CompileError, Mode, Translator

PRINTF = "int printf(const char *, ...);\n"
NAMES = {
    "alias": """
        int count, pair[2];
        extern int same __attribute__((alias("count"))), soft __attribute__((weak, alias("count")));
        extern int twin[2] __attribute__((alias("pair")));
        int one(void) { return 1; }
        int uno(void) __attribute__((alias("one")));
        int strong(void) { count = 1; same = 2; return count; }
        int weak(void) { count = 3; soft = 4; return count; }
        int element(int i) { pair[1] = 5; twin[i] = 6; return pair[1]; }
        int equal(void) { int (*a)(void) = one, (*b)(void) = uno; return a == b; }
        int main(void) { printf("%d %d %d %d\\n", strong(), weak(), element(1), equal()); }""",
    "static_library_names": """
        static int calls;
        static int abs(int x) { return x * 10; }
        static int isdigit(int x) { return x ? isdigit(x - 1) + 2 : 0; }
        static double cos(double x) { calls++; return x + 7; }
        static int puts(const char *text) { return calls += 100; }
        static int putchar = 9;
        void unused_result(void) { cos(0.5); }
        void lines(void) { printf("a line\\n"); printf("."); }
        int main(void) {
            unused_result(), lines(), puts("");
            printf("%d %d %g ", abs(-3), isdigit(4), cos(0));
            printf("%d %d\\n", calls, putchar++);
        }""",
    "weakref": """
        static int maybe(void) __attribute__((weakref("absent")));
        static int value __attribute__((weakref("absent_value")));
        int absent(void);
        extern int absent_value;
        int main(void) { if (0) absent_value = absent(); printf("%d %d\\n", !maybe, !&value); }""",
    "annotation": """
        int tagged(void) { int x __attribute__((annotate("%d tag\\n"))) = 2; return x; }
        int main(void) { printf("%d tag\\n", tagged()); }""",
    "label_table": """
        int pick(int i) { static void *to[] = {&&b, &&a}; goto *to[i]; a: return 10; b: return 20; }
        int gap(int i) {
            static int by[] = {&&x - &&x, &&y - &&x};
            goto *(&&x + by[i]); x: return 3; y: return 4;
        }
        int main(void) { printf("%d %d %d %d\\n", pick(0), pick(1), gap(0), gap(1)); }""",
    "clones": """
        __attribute__((target_clones("sse4.2", "default")))
        int scale(int x, int y) { int z = x * y; return z + 1; }
        static int seven(void) { return 7; }
        static int (*choose(void))(void) { return seven; }
        int chosen(void) __attribute__((ifunc("choose")));
        int main(void) { printf("%d %d\\n", scale(2, 3), chosen()); }""",
}
AFTER_INLINING = """
    #define INLINE static inline __attribute__((always_inline))
    void not_constant(void) __attribute__((error("not constant")));
    INLINE int twice(int x) { if (!__builtin_constant_p(x)) not_constant(); return 2 * x; }
    INLINE int known(int x) { return __builtin_constant_p(x); }
    INLINE long room(void *p) { return __builtin_object_size(p, 0); }
    int main(int n, char **v) {
        short a[9];
        printf("%d %d %d %ld\\n", twice(4), known(1), known(n), room(a + 2));
    }"""
FORTIFIED = """
    extern inline __attribute__((always_inline, gnu_inline)) char *strcpy(char *d, const char *s) {
        return __builtin___strcpy_chk(d, s, __builtin_object_size(d, 1));
    }
    void fill(char *to, const char *from) { strcpy(to, from); }"""


class Scripted:
    """Proposes Clang's own words, or nothing, so that a test does not depend on a model's skill."""

    def __init__(self, file, level, writes):
        self.level, self.words = level, {}
        for function in native.compile_c(file, level, for_training=True).functions * writes:
            with suppress(native.Unsupported):
                self.words[function.name] = [function.encode()[0]]

    def propose(self, functions, beam):
        return [self.words.get(function.name, []) for function in functions]


@pytest.fixture
def translate(translator, tmp_path, monkeypatch):
    def run(text, level=0, flags=(), writes=True, mode=Mode.FALLBACK):
        (tmp_path / "a.c").write_text(PRINTF + text)
        file = CFile(tmp_path / "a.c", flags)
        monkeypatch.setattr(translator.rungs[0], "proposer", Scripted(file, level, writes))
        translation = translator.translate(file, mode)
        assert not translation.problem
        (tmp_path / "a.ll").write_text(translation.ir)
        return translation

    return run


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("name", NAMES)
def test_names_mean_what_they_mean_to_clang(translate, tmp_path, name, level):
    translate(NAMES[name], level, writes=False)
    expected = output_of(tmp_path / "a.c", tmp_path)
    assert output_of(tmp_path / "a.ll", tmp_path) == expected
    written = translate(NAMES[name], level)
    # Clang's words for an annotation hold a line number of their own.
    clangs = {one.name for one in written.functions if one.author is not Author.MODEL}
    assert clangs <= {"tagged", "scale.resolver"}
    assert output_of(tmp_path / "a.ll", tmp_path) == expected


@pytest.mark.parametrize("writes", [False, True])
def test_builtins_are_answered_after_always_inline(translate, tmp_path, writes):
    translate(AFTER_INLINING, 1, writes=writes)
    assert output_of(tmp_path / "a.c", tmp_path, "-O1") == b"8 1 0 14\n"
    assert output_of(tmp_path / "a.ll", tmp_path) == b"8 1 0 14\n"


def test_a_builtin_that_is_answered_too_early_is_not_accepted_as_tested(
    translate, translator, tmp_path, monkeypatch
):
    translate(AFTER_INLINING, 1)
    early = f'define internal i32 @"{native.DRAFT_NAME}"(i32 %x) {{ ret i32 0 }}'
    translator.proposer.words["known"] = [early]
    monkeypatch.setattr(translator, "accept_tested", True)
    functions = translator.translate(tmp_path / "a.c", Mode.FALLBACK).functions
    (known,) = (one for one in functions if one.name == "known")
    assert known.author is Author.CLANG
    assert known.problem.endswith("depends on where it is inlined")


def test_a_function_that_is_left_declared_still_hides_the_librarys():
    own, user = compiled(
        "static int ffs(int x) { return 1; } int f() { return ffs(8); }", 1
    ).functions
    own.leave_declared()
    assert "call i32 @ffs" in user.reference()


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize("level", [0, 1])
def test_the_trap_function_is_called(translate, tmp_path, level, mode):
    text = """void exit(int); void caught(void) { printf("caught"); exit(0); }
              int main(int n, char **v) { if (n) __builtin_trap(); }"""
    translation = translate(text, level, ["-ftrap-function=caught"], mode=mode)
    assert {one.author for one in translation.functions} == {Author.MODEL}
    assert output_of(tmp_path / "a.ll", tmp_path) == b"caught"


@pytest.mark.parametrize("flag", ["-fno-builtin", "-fno-builtin-abs"])
def test_calls_that_are_not_builtins_stay_so(translate, flag):
    translation = translate("int abs(int); int f(void) { return abs(8); }", flags=[flag])
    assert translation.functions[0].author is Author.MODEL
    group = re.search(r"call i32 @abs\(i32 8\) (#\d+)", translation.ir)[1]
    assert f"attributes {group} = {{ nobuiltin }}" in translation.ir


@pytest.mark.parametrize("attribute", ["nomerge", "noinline", "always_inline"])
def test_a_call_that_lacks_a_binding_attribute_is_not_exact(translate, attribute):
    text = f"void g(void); void f(void) {{ [[clang::{attribute}]] g(); }}"
    (function,) = translate(text, flags=["-std=c23"]).functions
    assert function.author is Author.CLANG


def test_words_that_exchange_the_labels_of_a_table_are_not_exact():
    text = "int f(int i) { static void *t[] = {&&a, &&b}; goto *t[i]; a: return 1; b: return 2; }"
    (function,) = compiled(text, for_training=True).functions
    words = function.encode()[0]
    assert function.compare(words).exact
    tokens = function.tokens()
    a, b = (at for at, token in enumerate(tokens) if token[0] == tokens[-9][0])
    sym = native.SCHEMA.word(["sym"])
    exchanged = [
        ({a: b, b: a}.get(at, at) if operation == sym else at, operation)
        for at, word in words
        for operation in re.findall(b"..", word, re.DOTALL)
    ]
    comparison = function.compare(exchanged)
    assert comparison.text == function.reference(native.Rendering.COMMON)
    assert not comparison.exact
    assert "label" in comparison.objection


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize("writes", [False, True])
def test_every_body_is_the_models_or_is_marked_and_counted(translate, mode, writes):
    translation = translate(NAMES["clones"] + FORTIFIED, writes=writes, mode=mode)
    authors = {one.name: one.author for one in translation.functions}
    in_module = {
        name: Author.CLANG if "!codegen_ll.from_clang" in rest else Author.MODEL
        for name, rest in re.findall(r"^define [^@]*@([\w.]+)(.*)", translation.ir, re.MULTILINE)
    }
    assert in_module == {name: by for name, by in authors.items() if by is not Author.NOBODY}
    assert authors.pop("scale.resolver") is Author.CLANG
    assert {"scale.sse4.2.0", "scale.default.1", "strcpy.inline"} < authors.keys()
    given_up = Author.CLANG if mode is Mode.FALLBACK else Author.NOBODY
    assert set(authors.values()) == {Author.MODEL if writes else given_up}


def test_an_initialiser_has_data_whichever_way_clang_fills_it(tmp_path):
    text = """static int n[] = {{4, 5}};
    struct record {{ char s[{}]; int *p; }};
    int main(void) {{ struct record r = {{"ab", n + 1}}; printf("%s%d", r.s, *r.p); }}"""
    small, large = (compiled(PRINTF + text.format(size), for_training=True) for size in (8, 400))
    (copied,), (cleared,) = small.functions, large.functions
    assert "memset" in cleared.reference()
    # The words that copy the small record, moved past the parts that the sparse one shows.
    data = [own for own, _ in copied.token_texts()].index("{data}")
    parts = len(cleared.tokens()) - len(copied.tokens())
    cleared.install([(at + parts * (at >= data), word) for at, word in copied.encode()[0]], False)
    ir = large.finish()[0]
    (tmp_path / "a.ll").write_text(ir)
    assert "call void @llvm.memcpy" in ir
    assert output_of(tmp_path / "a.ll", tmp_path) == b"ab5"


def test_unchecked_never_takes_the_second_choice(translate, translator, tmp_path):
    translate("int f(void) { return 1; }")
    translator.proposer.words["f"].insert(0, [])
    (function,) = translator.translate(tmp_path / "a.c", Mode.UNCHECKED).functions
    assert (function.author, function.problem) == (Author.NOBODY, "the function has no end")


def test_progress_counts_every_function(tmp_path):
    text = "".join(f"int f{n}(void) {{ return {n}; }}" for n in range(200)).encode()
    calls = []
    [
        *Translator().translate_all(
            [CFile(tmp_path / "a.c", text=text)], progress=lambda *counts: calls.append(counts)
        )
    ]
    assert calls[0] == (200, 0)
    assert sum(finished for _, finished in calls) == 200
    assert len(calls) > 2


def test_stacked_case_labels_are_not_one_expression():
    labels = "".join(f"case {n} ? {n} : 0: " for n in range(7_000))
    (function,) = compiled(
        f"int f(int x) {{ switch (x) {{ {labels} return 1; }} return 0; }}"
    ).functions
    assert function.reference().count("label") > 7_000
    nested = "".join(f"case {n}: if (x) " for n in range(11_000))
    with pytest.raises(CompileError, match="tokens in one expression"):
        compiled(f"void f(int x) {{ switch (x) {nested}; }}")


def test_a_long_phi_comes_back_from_its_words():
    cases = "".join(f"case {n}: return y * {n * 7 + 3};" for n in range(2_000))
    text = f"int f(int x, int y) {{ switch (x) {{ {cases} }} return 0; }}"
    (function,) = compiled(text, 1, for_training=True).functions
    assert function.compare(function.encode()[0]).exact
