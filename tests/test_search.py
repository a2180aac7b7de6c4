import shutil

import numpy as np
import pytest
import torch
from conftest import EXAMPLE, PROGRAMS, compiled

from codegen_ll import native
from codegen_ll.compact import decoder
from codegen_ll.compact import search as pointing
from codegen_ll.compact.batches import Examples
from codegen_ll.compact.objective import Translation
from codegen_ll.compact.search import search_pointing
from codegen_ll.data.shards import Shard
from codegen_ll.models.folder import shipped_folder
from codegen_ll.models.stored import Model
from codegen_ll.preprocessing import generator
from codegen_ll.representations import compact
from codegen_ll.runtime import EXPORT
from codegen_ll.runtime.eager import Eager
from codegen_ll.runtime.exported import Exported
from codegen_ll.translation.proposals import load_proposer


@pytest.fixture
def in_float32(monkeypatch):
    monkeypatch.setenv("CODEGEN_LL_PRECISION", "float32")


class Stricter:
    """One function's constraints, which also refuse the steps that `allows` does not."""

    def __init__(self, function, vocabulary, allows):
        self.pieces, self.allows, self.step = vocabulary.pieces, allows, 0
        self.inner = native.Machines(
            [function], [(one.codes, one.ends_word) for one in self.pieces]
        )

    def attempt(self, rows, positions, pieces, closing):
        steps = zip(positions, pieces, strict=True)
        allowed = [self.allows(self.step, at, self.pieces[piece].codes) for at, piece in steps]
        return self.inner.attempt(rows, positions, pieces, closing) * np.array(allowed, bool)

    def keep(self, attempts):
        self.step += 1
        return self.inner.keep(attempts)


def search(proposer, function, allows, beam=1):
    def constrain(_):
        return Stricter(function, proposer.model.vocabulary, allows)

    return search_pointing(proposer.model, [function.tokens()], constrain, beam)[0]


def test_cached_steps_agree_with_training_on_what_is_right(in_float32):
    """The -O1 model makes enough mistakes for the counts to tell."""
    model = Model.load(shipped_folder(1))
    functions = compiled(generator.program(9001), 1, for_training=True).functions
    encoded = [compact.encode(one) for one in functions if len(one.tokens()) <= 256]
    examples = Examples([Shard.of(encoded)], model.vocabulary.matched_to(native.SCHEMA))
    assert examples.steps.max() > 2 * model.network.shape.window
    wrong = []
    for number in range(len(encoded)):
        batch = examples.batch(np.array([number]), 256, 512)
        with torch.inference_mode():
            wrong.append(int(Translation(model.network)(batch)[1].sum()))
    assert sum(wrong) > 20
    counts = load_proposer(shipped_folder(1)).right_and_all(encoded)
    assert [total - right for right, total in counts] == wrong


@pytest.mark.parametrize("level", [0, 1])
def test_a_search_that_is_sure_of_the_right_words_agrees_with_teacher_forcing(level):
    proposer = load_proposer(shipped_folder(level))
    functions = [
        function
        for path in (EXAMPLE, PROGRAMS[0])
        for function in native.compile_c(native.CFile(path), level, for_training=True).functions
    ]
    examples = [compact.encode(one) for one in functions]
    found, counts = proposer.propose(functions, 2), proposer.right_and_all(examples)
    sure = [
        number for number, one in enumerate(examples) if proposer.is_sure_of(one, found[number][0])
    ]
    assert sure
    assert [counts[one] for one in sure] == [(len(found[one][0]),) * 2 for one in sure]
    assert not proposer.is_sure_of(examples[sure[0] - 1], found[sure[0]][0])


@pytest.mark.parametrize("level", [0, 1])
def test_the_export_writes_what_float32_torch_writes(level, tmp_path, in_float32):
    plain = shutil.copytree(
        shipped_folder(level), tmp_path / "m", ignore=shutil.ignore_patterns(EXPORT)
    )
    fast, slow = load_proposer(shipped_folder(level)), load_proposer(plain)
    assert isinstance(fast.model.runtime, Exported)
    assert isinstance(slow.model.runtime, Eager)
    texts = map(generator.program, range(9000, 9014 - 10 * level))
    functions = [one for text in texts for one in compiled(text, level).functions]
    firsts = ([found[:1] for found in one.propose(functions, 2)] for one in (fast, slow))
    assert sum(one != other for one, other in zip(*firsts, strict=True)) <= 0.003 * len(functions)


def test_an_export_follows_the_weights_of_its_run(cli, data, tmp_path, in_float32):
    train = ["train", data, "-o", tmp_path, "--preset", "tiny", "--max-steps"]
    assert cli(*train, 1)[0] == cli("export", tmp_path)[0] == cli(*train, 30)[0] == 0
    functions = native.compile_c(native.CFile(PROGRAMS[0]), for_training=True).functions
    examples = [compact.encode(one) for one in functions]
    exported = load_proposer(tmp_path).right_and_all(examples)
    shutil.rmtree(tmp_path / EXPORT)
    assert exported == load_proposer(tmp_path).right_and_all(examples)
    assert sum(right for right, _ in exported) > 20


def test_a_function_gets_the_same_answer_alone_and_in_a_batch(translator):
    functions = native.compile_c(native.CFile(PROGRAMS[1])).functions
    together = translator.proposer.propose(functions, 3)
    assert together == [translator.proposer.propose([function], 3)[0] for function in functions]


def test_a_word_at_the_first_token_is_found_beside_a_longer_function(translator):
    """`main` begins by storing its result, at its own name."""
    text = "int main(void) { return 0; } int f(int a, int b) { return a * b + a; }"
    functions = compiled(text).functions
    ((alone,),) = translator.proposer.propose(functions[:1], 1)
    (beside,), _ = translator.proposer.propose(functions, 1)
    assert (alone[0][0], beside) == (0, alone)
    assert beside.log_probability == pytest.approx(alone.log_probability, abs=1e-4)


def test_a_refused_word_gives_way_to_a_less_likely_one(translator, tmp_path):
    file = native.CFile(tmp_path / "a.c", ["-fwrapv"], b"int f(int a, int b) { return a + b; }")
    (function,) = native.compile_c(file, for_training=True).functions
    wrapping = function.encode()[0]
    assert translator.proposer.propose([function], 1) != [[wrapping]]
    assert search(
        translator.proposer, function, lambda step, *written: wrapping[step] == written
    ) == [wrapping]


def test_a_function_that_cannot_be_ended_gets_no_program(translator):
    function = native.compile_c(native.CFile(EXAMPLE)).functions[0]
    end = native.SCHEMA.operations.index("end")
    assert (
        search(
            translator.proposer,
            function,
            lambda _, at, codes: end not in np.frombuffer(codes, np.uint16),
            2,
        )
        == []
    )


def test_a_function_that_goes_on_too_long_is_steered_to_valid_ir(translator, monkeypatch):
    functions = native.compile_c(native.CFile(EXAMPLE)).functions
    monkeypatch.setattr(pointing, "_STEPS_PER_TOKEN", 0)
    monkeypatch.setattr(pointing, "_SPARE_STEPS", 8)
    for function, (program,) in zip(
        functions, translator.proposer.propose(functions, 1), strict=True
    ):
        assert function.build_and_verify(program)[1] == ""
        assert not function.compare(program).exact
        assert isinstance(program, pointing.Steered)


def test_a_search_that_keeps_looking_afar_is_ended_early_only_if_hopeless(translator, monkeypatch):
    statements = "x += a[1] * 3;" * 600
    (function,) = compiled(f"int f(int *a, int x) {{ {statements} return x; }}").functions
    monkeypatch.setattr(decoder, "_FITS", np.inf)
    assert function.compare(translator.proposer.propose([function], 1)[0][0]).exact
    monkeypatch.setattr(pointing, "_HOPELESS", 0)
    ((program,),) = translator.proposer.propose([function], 1)
    assert isinstance(program, pointing.Steered)
    assert len(program) < 400
    assert function.build_and_verify(program)[1] == ""


def test_a_loop_far_longer_than_a_step_looks_finds_its_start(translator):
    body = "".join(f"x += a[{n}] * 3;" for n in range(1, 120))
    loop = f"for (int i = 0; i < x; i++) {{ {body} if (x) continue; {body} }}"
    text = f"int f(int *a, int x) {{ {loop} return x; }}"
    (function,) = compiled(text).functions
    assert function.compare(translator.proposer.propose([function], 1)[0][0]).exact
