"""Rewrites keep a function's meaning and mutants do not, and the embedding model can tell."""

import json
from pathlib import Path
from random import Random

import pytest
from test_benchmarks import benchmark

from codegen_ll import native
from codegen_ll.data.graphs import GraphShard, Triplet
from codegen_ll.data.shards import Dataset
from codegen_ll.eecs.inputs import Design, instruction_encoder, pack_graphs
from codegen_ll.embedding import CFile, Embedder
from codegen_ll.embedding.reading import Reader
from codegen_ll.evaluation import score
from codegen_ll.models.stored import Model
from codegen_ll.preprocessing.mutator.rewrites import HELD_OUT, TRAINED, mutated, rewritten
from codegen_ll.preprocessing.mutator.tree import Tree
from codegen_ll.preprocessing.triplets import NO_TRIPLET

REWRITES = TRAINED | HELD_OUT
C = """struct range { int low, high; };
int tally(struct range *r, int *a, unsigned n) {
  int s = 0;
  r->low = 1; r->high = n;
  for (unsigned i = 0; i < n; i++) { if (a[i] > 3 && s < 100) s += a[i]; s -= 2; }
  return s;
}
"""
CHOICE = "void yes(void), no(void); void f(int x) {{ if (x {} 3) yes(); else no(); }}"


def behaves(tree, body):
    other = CFile(Path("a.c"), ["-x", "c"], (tree.text[: tree.body.begin] + body).encode())
    return score(tree.text, native.text_of_source(other)).behaves


@pytest.mark.parametrize("kind", REWRITES)
def test_a_rewrite_is_other_c_that_behaves(kind):
    tree = Tree(C)
    body = rewritten(tree, REWRITES[kind], Random(0))
    assert body not in ("", tree.written(tree.body))
    assert behaves(tree, body) is True


def test_a_mutant_does_not_behave():
    tree = Tree("int f(int a, int b) { return a > 5 ? a + b : a & b; }")
    mutants = {mutated(tree, Random(seed)) for seed in range(8)}
    assert len(mutants) > 3
    assert {behaves(tree, body) for body in mutants} == {False}
    assert mutated(Tree("int f(int *p) { return *p = 3; }"), Random(0)) == ""


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("commuted operands", "return g() + g();"),
        ("reordered stores", "p->a = 1; p->b = p->a;"),
        ("reordered stores", "p->a = 1; p->a = 2;"),
        ("pointer loop", "for (int i = 0; i < n; i++) a[i] = i++;"),
        ("pointer loop", "for (int i = 0; i < n; i++) { a[i] = 0; a++; }"),
        ("countdown loop", "for (int i = 0; i < n; i++) n--;"),
        ("peeled loop", "while (n--) if (g()) break;"),
        ("unrolled loop", "while (n--) { static int calls; a[calls++] = n; }"),
    ],
)
def test_a_rewrite_that_would_change_the_meaning_is_not_made(kind, body):
    tree = Tree(f"struct s {{ int a, b; }}; int g(); int f(struct s *p, int *a, int n) {{{body}}}")
    assert rewritten(tree, REWRITES[kind], Random(0)) == ""


def test_guards_tell_which_way_a_branch_went(tmp_path):
    def outcomes(operator):
        file = CFile(tmp_path / "a.c", text=CHOICE.format(operator).encode())
        graph = Reader(tmp_path).read(file, "2")[0].graph
        packed = pack_graphs([graph] * 2, instruction_encoder(Design()), 16, guards=True)
        lines = [*graph.instructions] * 2
        return [
            (line.split()[-1], lines[test].split()[1], outcome)
            for line, (*_, test, outcome) in zip(lines, packed.places, strict=False)
            if outcome and line.startswith(b"call")
        ]

    assert outcomes("==") == [(b"@yes", b"eq", 1), (b"@no", b"eq", 2)] * 2
    assert outcomes("!=") == [(b"@yes", b"eq", 2), (b"@no", b"eq", 1)] * 2


def test_triplets_are_learned_and_the_model_exports(cli, tmp_path):
    source, data, run = tmp_path / "a.c", tmp_path / "data", tmp_path / "run"
    source.write_text(f"{C}int zero(void) {{ return 0; }}")
    assert cli("preprocess", source, "--representation", "graphs", "--triplets", "-o", data)[0] == 0
    (shard,) = Dataset.open(data).shards_of(GraphShard, "train")
    assert shard.example(1).forms[2].instructions == NO_TRIPLET.function.instructions
    options = ["--preset", "eecs-meaning", "--width", 32, "--buckets", 1024, "--max-steps", 120]
    assert cli("train", data, "-o", run, *options)[0] == 0
    for start in (2, 5):
        graphs = Triplet(*shard.example(0).forms[start : start + 3])
        function, rewrite, mutant = eager = Embedder(run).vectors(graphs)
        assert function @ rewrite > function @ mutant + 0.05
    assert cli("export", run)[0] == 0
    assert Embedder(run).vectors(graphs) == pytest.approx(eager, abs=1e-4)


def test_a_model_gains_guards_and_detectors_and_keeps_its_encoder(cli, tmp_path):
    (tmp_path / "a.c").write_text(C + CHOICE.format("=="))
    data, plain, grown = (tmp_path / name for name in ("data", "plain", "grown"))
    assert cli("preprocess", tmp_path / "a.c", "--representation", "graphs", "-o", data)[0] == 0
    options = ["--width", 32, "--buckets", 64, "--seed", 5, "--max-steps", 1]
    assert cli("train", data, "-o", plain, *options)[0] == 0
    options = ["--preset", "eecs-meaning", "--from", plain, "--max-steps", 1]
    assert cli("train", data, "-o", grown, *options)[0] == 0
    before, after = (Model.load(folder).network for folder in (plain, grown))
    assert after.design == Design(buckets=64, guards=True, detectors=192)
    assert (after.word_embedding.weight - before.word_embedding.weight).abs().max() < 0.01


def test_a_wrapper_is_not_its_callees_clone(tmp_path):
    wrapper = "int wrap(struct range *r, int *a, unsigned n) { return tally(r, a, n); }"
    found = Embedder().embed(CFile(tmp_path / "a.c", text=(C + wrapper).encode()))
    assert found.sizes[1] == 3
    assert found.vectors[0] @ found.vectors[1] < 0.8


def test_the_benchmarks_of_rewrites_and_of_retrieval(tmp_path):
    (tmp_path / "a.c").write_text(C + CHOICE.format("=="))
    table = benchmark("rewrites.py", tmp_path / "a.c", "--each", 1)
    assert "pointer loop: 1 behave, 0 differ" in table
    assert table.splitlines()[-1].split(" | ")[1].endswith(f"({len(REWRITES)})")
    printed = benchmark("embeddings.py", "retrieval", tmp_path / "a.c")
    assert "2 functions, names hidden: 100.0% first" in printed


def test_the_benchmarks_of_neighbours_and_of_ablations(tmp_path):
    texts = {"sums": "for (int i = 0; i < {}; i++) x += i * x;", "words": 'printf("%d", {});'}
    for name, text in texts.items():
        (tmp_path / "set" / name).mkdir(parents=True)
        for number in range(20):
            program = f"int x; int main() {{ {text.format(number + 100)} }}"
            (tmp_path / "set" / name / f"{number}.txt").write_text(program)
    printed = benchmark("embeddings.py", "neighbours", tmp_path / "set")
    assert "40 programs: the nearest other is of the same class for 100.0%" in printed
    options = ["--steps", 1, "--width", 32, "--buckets", 64]
    rows = benchmark("ablations.py", tmp_path / "set", tmp_path / "work", *options).splitlines()
    assert [len(rows), rows[1].split()[0]] == [7, "--raw-registers"]
    settings = json.loads((tmp_path / "work/2/model.json").read_text())["training"]["settings"]
    assert (settings["design"]["graph"], settings["shape"]["width"]) == ("none", 32)
