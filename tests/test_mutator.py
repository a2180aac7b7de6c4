import re
from random import Random

import pytest
from conftest import compiled

from codegen_ll import native
from codegen_ll.preprocessing import exercises
from codegen_ll.preprocessing.mutator import Mutator
from codegen_ll.preprocessing.mutator.tree import Tree, names_in
from codegen_ll.preprocessing.mutator.variants import Variant

LONG = """\
enum state { IDLE, BUSY, FAILED };
struct queue { struct queue *next; int length; unsigned char flags; double weight; char name[8]; };
void report(const char *, int);
int ready(void);
long drain(struct queue *first, enum state state, int limit) {
    long total = 0;
    int seen[16], count = 0, retries;
    struct queue copy = { .length = limit, .name = "caf\xe9; x" };
    for (struct queue *q = first; q; q = q->next) {
        if (q->flags & 4) continue;
        else if (q->length > limit) goto fail;
        switch (state) {
        case IDLE: count++; __attribute__((fallthrough));
        case BUSY:
            seen[count & 15] = q->length;
            total += ({ int twice = 2 * q->length; twice + 1; });
            copy = *q;
            break;
        default: return -1;
        }
        for (retries = 0; retries < 3 && !ready(); retries++)
            do { report(q->name, retries); } while (0);
        while (q->weight > 1.5) { q->weight /= 2; if (count == 7) break; }
    }
    total -= drain(copy.next, FAILED, limit % 5);
    return count ? total / count : seen[0];
fail:
    report("too long", sizeof copy);
    return 0;
}
"""


def body(c):
    functions = exercises.functions_of(c, 0)
    return re.sub(r"@\w+", "@", functions[-1].reference(native.Rendering.COMMON))


def test_a_variant_without_mutations_is_the_function():
    mutator = Mutator(LONG, Random(0), may_infer=False)
    tree = mutator.tree
    same = Variant(tree, tree.statements, Random(0)).text("same")
    original = LONG.replace("__attribute__((fallthrough))", "")
    prototype = "long drain(struct queue *, enum state, int);"
    assert body(tree.declarations + prototype + same) == body(original)


@pytest.mark.parametrize("kind", ["mutant", "excerpt"])
def test_nearly_all_compile_and_differ(kind):
    lengths, distinct = [], set()
    for seed in range(40):
        mutator = Mutator(LONG, Random(seed))
        made = [getattr(mutator, kind)() for _ in range(3)]
        for function in exercises.functions_of(mutator.declarations() + "\n".join(made), 0):
            lengths.append(len(function.tokens()))
            distinct.add(function.tokens().tobytes())
    assert len(lengths) >= 108
    assert len(distinct) >= 0.9 * len(lengths)
    whole = len(exercises.functions_of(LONG, 0)[0].tokens())
    assert (sum(lengths) / len(lengths) < 0.7 * whole) == (kind == "excerpt")


def test_every_plain_excerpt_compiles_and_holds_its_statement():
    tree = Tree(LONG)
    for focus, statement in enumerate(tree.statements):
        mutator = Mutator(LONG, Random(focus), may_infer=False)
        made = mutator.excerpt(focus, is_mutated=False)
        head = f"{tree.declarations}long drain(); int is_unfinished(void);"
        assert compiled(head + made).functions
        if statement.kind in ("ExprStmt", "ReturnStmt"):
            assert tree.written(statement) in made


def test_an_empty_function_is_its_own_excerpt():
    mutator = Mutator("void nothing(int a, char *b) {}", Random(0))
    assert len(compiled(mutator.declarations() + mutator.excerpt()).functions) == 1


def test_a_token_of_the_model_is_traced_to_its_statement():
    tree = Tree(LONG)
    texts = [text for text, _ in exercises.functions_of(LONG, 0)[0].token_texts()]
    for token, statement in {
        "/=": "q->weight /= 2;",
        "%": "total -= drain",
        "goto": "goto",
    }.items():
        found = tree.statement_after(texts[: texts.index(token)].count(";"))
        assert tree.written(tree.statements[found]).startswith(statement)


def test_a_quoted_character_is_one_token():
    tree = Tree("""int f(int c, int n) { if (c == ';' || c == '"') n++; c += *"a"; return c; }""")
    found = [tree.written(tree.statements[tree.statement_after(count)]) for count in range(3)]
    assert found == ["n++;", 'c += *"a";', "return c;"]
    assert names_in(tree.written(tree.body)) >= {"c", "n"}


def test_inferred_declarations_bring_variable_lengths_and_lose_prototypes():
    files = []
    for seed in range(40):
        mutator = Mutator(LONG, Random(seed))
        files.append(mutator.declarations() + mutator.mutant())
    inferred = [c for c in files if "INFERRED" in c]
    assert 3 <= len(inferred) <= 16
    assert all(re.search(r"ready\(\);", c) for c in inferred)
    assert any(re.search(r"seen\[INFERRED_\d+", c.partition("variant1")[2]) for c in inferred)


def test_a_line_with_an_error_costs_only_its_function():
    c = "int a(int x) { return x; }\nint b(double x) { return x % 2; }\nint c(void) { return 3; }"
    assert [one.name for one in exercises.functions_of(c, 0)] == ["a", "c"]
