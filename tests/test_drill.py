import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import EXAMPLE, PROGRAMS, ROOT, TINY, compiled, weights

from codegen_ll import native
from codegen_ll.cli import main
from codegen_ll.compact.misses import MissFinder
from codegen_ll.data.shards import LONGEST_COINCIDENCE, Dataset, Shard
from codegen_ll.models.folder import shipped_folder
from codegen_ll.preprocessing import generator, originals
from codegen_ll.representations import compact
from codegen_ll.translation.proposals import load_proposer

LONG_BODY = " ".join(f"if (p[{at}] > n) n += *p++ * {at};" for at in range(15))
FEW = ["--generated", 25, "--mutants", 30, "--excerpts", 30, "--ordinary", 5, "--jobs", 1]


def add_project(trees, name, files):
    folder = trees / name
    folder.mkdir()
    entries = []
    for path in files:
        shutil.copy(path, folder)
        entries.append(
            {"directory": str(folder), "file": path.name, "arguments": ["cc", path.name]}
        )
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder / "compile_commands.json"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """`own` has a copy of the validation project's file. zlib and jq are held out by name."""
    trees, data = (tmp_path_factory.mktemp(name) for name in ("trees", "base"))
    (trees / "long.c").write_text(f"int walk(int *p, int n) {{ {LONG_BODY} return n; }}")
    sources = [
        add_project(trees, "own", [*PROGRAMS, EXAMPLE, trees / "long.c"]),
        add_project(trees, "held", [EXAMPLE]),
    ]
    for name in ("zlib", "jq", "unlisted", "mujs"):
        add_project(trees, name, PROGRAMS[:1])
    assert main(["preprocess", *map(str, sources), "--valid", "held", "-o", str(data)]) == 0
    return trees, data


def test_held_out_code_is_never_mutated(corpus):
    trees, base = corpus[0], Dataset.open(corpus[1])
    databases = originals.training_databases(trees, base.manifest)
    assert [database.parent.name for database in databases] == ["mujs", "own"]
    copied = {one.name for one in compiled(EXAMPLE.read_text()).functions} - {"main", "swap"}
    names = [
        {one.name for one in originals.originals_of(databases, held_out, 1, 60)}
        for held_out in ((), set(base.fingerprints("valid").tolist()))
    ]
    assert copied and copied <= names[0] and not copied & names[1]


def test_slices_are_cached_until_a_source_changes(tmp_path):
    (tmp_path / "a.c").write_text("int first(int x) { return x; }")
    database = add_project(tmp_path, "p", [tmp_path / "a.c"])

    def names():
        return [one.name for one in originals.originals_of([database], (), 1, 60)]

    assert names() == ["first"]
    (cache,) = (tmp_path / originals.CACHE).iterdir()
    cache.write_text(cache.read_text().replace("first", "cached"))
    assert names() == ["cached"]
    (tmp_path / "p/a.c").write_text("int second(int x) { return x; }")
    assert names() == ["second"]


def test_a_data_set_depends_on_its_seed_and_not_on_the_workers(cli, corpus, tmp_path):
    def write(name, *options):
        status = cli("drill", *corpus, "-o", tmp_path / name, "--no-training", *FEW, *options)[0]
        return status or Dataset.open(tmp_path / name)

    one, again, other = write("a"), write("b", "--jobs", 2), write("c", "--seed", 5)
    assert np.array_equal(one.fingerprints("train"), again.fingerprints("train"))
    assert np.isin(one.fingerprints("train"), other.fingerprints("train")).mean() < 0.2
    assert np.array_equal(one.fingerprints("valid"), Dataset.open(corpus[1]).fingerprints("valid"))
    origins = {"generated", "mutants of own", "excerpts of own", "ordinary"}
    assert origins <= one.manifest.projects["train"].keys()
    assert write("a", "--seed", 5) == 2
    assert cli("drill", *corpus, "-o", corpus[1], "--no-training", *FEW)[0] == 2


def test_a_model_remembers_real_functions_and_only_short_synthetic_ones(cli, corpus, tmp_path):
    assert cli("drill", *corpus, "-o", tmp_path / "data", "--no-training", *FEW)[0] == 0
    data = Dataset.open(tmp_path / "data")
    lengths = np.concatenate([np.diff(shard.token_offsets) for shard in data.shards("train")])
    is_real = np.isin(data.fingerprints("train"), Dataset.open(corpus[1]).fingerprints("train"))
    is_kept = np.isin(data.fingerprints("train"), data.recognisable())
    assert (is_real & (lengths > LONGEST_COINCIDENCE)).any() and not is_kept.all()
    assert np.array_equal(is_kept, is_real | (lengths <= LONGEST_COINCIDENCE))


def test_only_misses_are_kept(cli, corpus, tmp_path):
    options = [*FEW, "--ordinary", 0, "--studied", 0, "--keep-right", 0, "--from", "shipped"]
    status, printed, _ = cli("drill", *corpus, "-o", tmp_path, "--no-training", *options)
    assert (status, "the model gets them right" in printed) == (0, True)
    find_misses = MissFinder(shipped_folder(0), native.SCHEMA)
    misses = [one for shard in Dataset.open(tmp_path).shards("train") for one in find_misses(shard)]
    # In bf16, a near tie can fall the other way in another batch.
    assert np.mean([len(one) > 0 for one in misses]) > 0.9


def test_misses_are_those_of_the_stepping_decoder():
    functions = compiled(generator.program(77), for_training=True).functions
    examples = [compact.encode(one) for one in functions]
    misses = MissFinder(shipped_folder(0), native.SCHEMA)(Shard.of(examples))
    counts = load_proposer(shipped_folder(0)).right_and_all(examples)
    is_wrong = [right < total for right, total in counts]
    assert 0 < sum(is_wrong) < len(examples)
    assert sum(wrong != (len(at) > 0) for wrong, at in zip(is_wrong, misses, strict=True)) <= 1
    assert all(set(at) <= set(one.positions) for at, one in zip(misses, examples, strict=True))


def test_each_leg_goes_on_from_the_last_with_new_functions(cli, corpus, tmp_path):
    command = ["drill", *corpus, "-o", tmp_path, *FEW, *TINY, "--max-steps", 2]
    assert cli(*command)[0] == 0
    first = weights(tmp_path / "leg1")
    assert cli(*command, "--legs", 2)[0] == 0
    assert weights(tmp_path / "leg1") == first != weights(tmp_path / "leg2")
    one, two = (Dataset.open(tmp_path / leg / "data") for leg in ("leg1", "leg2"))
    assert np.isin(two.fingerprints("train"), one.fingerprints("train")).mean() < 0.2
    assert "misses of own" in two.manifest.projects["train"].keys() - one.manifest.projects["train"]
    training = json.loads((tmp_path / "leg2/model.json").read_text())["training"]
    assert training["started_from"]["projects"] == one.manifest.projects["train"]


def test_a_folder_of_the_users_own_is_left_alone(cli, corpus, tmp_path):
    (tmp_path / "notes").write_text("mine")
    for options in ([], ["--no-training"]):
        assert cli("drill", *corpus, "-o", tmp_path, *FEW, *options)[0] == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_the_determinism_search_reports_words_that_equal_tokens_do_not_settle(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import determinism

    def search(edit):
        monkeypatch.setattr(determinism, "EDITS", dict.fromkeys("abc", edit))
        return determinism.main(["100", "--jobs", "1"]), capsys.readouterr().out

    assert search(lambda c, _: c) == (
        0,
        "functions: 100, pairs with equal tokens: 50, conflicts: 0\n",
    )
    assert search(lambda c, _: "#error\n" + c)[0] == 2
    # A model that is shown only the number of tokens cannot tell `<` from `>`.
    tokens = native.Function.tokens
    monkeypatch.setattr(native.Function, "tokens", lambda self: tokens(self)[:, :1] * 0)
    status, printed = search(lambda c, _: c.replace(" < ", " > "))
    assert (status, "\n    + " in printed) == (1, True)


def test_every_edit_of_a_twin_changes_some_generated_file(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from determinism import EDITS, file_of

    idle = {*EDITS}
    for seed in range(100):
        idle = {edit for edit in idle if file_of(seed, [edit]) == file_of(seed)}
        if not idle:
            break
    assert not idle


def test_the_local_search_runs():
    command = [sys.executable, ROOT / "benchmarks/determinism.py", "200", "--local", "--jobs", "1"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
    assert "functions: 200, steps whose input recurs" in printed
