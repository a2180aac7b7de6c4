import numpy as np
import pytest
import torch
from conftest import EXAMPLE, PROGRAMS

from codegen_ll import native
from codegen_ll.representations import compact
from codegen_ll.search import search_pointing
from codegen_ll.search.pointing import PointingBeam
from codegen_ll.shards import Shard
from codegen_ll.training.batches import Examples
from codegen_ll.training.objective import Translation


def search(model, functions, beam):
    return search_pointing(model.network, model.form.vocabulary, functions, beam)


class Constrained:
    """A function whose constraints also refuse the steps that `allows` does not."""

    def __init__(self, inner, allows, step=0):
        self.inner, self.allows, self.step = inner, allows, step

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def start(self):
        return Constrained(self.inner.start(), self.allows)

    def after(self, position, codes, ends_word):
        following = self.allows(self.step, position, codes) and self.inner.after(
            position, codes, ends_word
        )
        return Constrained(following, self.allows, self.step + 1) if following else None


def test_cached_steps_score_as_training_does(translator):
    model = translator.model.form
    functions = native.compile_c(native.CFile(EXAMPLE), for_training=True).functions
    encoded = [compact.encode(one) for one in functions]
    examples = Examples([Shard.of(encoded)], model.vocabulary)
    assert examples.steps.max() > model.network.shape.window
    forced = [
        Constrained(
            function, lambda step, *written, program=example.program: program[step] == written
        )
        for function, example in zip(functions, encoded, strict=True)
    ]
    with torch.inference_mode():
        losses, _ = Translation(model.network)(examples.batch(np.arange(len(functions)), 384, 256))
        done = PointingBeam(model.network, model.vocabulary, forced, 1).run()
    expected = [-part.sum() for part in np.split(losses.numpy(), np.cumsum(examples.steps))[:-1]]
    assert [best.score for (best,) in done] == pytest.approx(expected, abs=1e-3)


def test_a_function_gets_the_same_answer_alone_and_in_a_batch(translator):
    functions = native.compile_c(native.CFile(PROGRAMS[1])).functions
    together = search(translator.model, functions, 1)
    assert together == [search(translator.model, [function], 1)[0] for function in functions]


def test_a_refused_word_gives_way_to_a_less_likely_one(translator, tmp_path):
    file = native.CFile(tmp_path / "a.c", ["-fwrapv"], b"int f(int a, int b) { return a + b; }")
    (function,) = native.compile_c(file, for_training=True).functions
    wrapping = function.encode()[0]
    assert search(translator.model, [function], 1) != [[wrapping]]
    forced = Constrained(function, lambda step, *written: wrapping[step] == written)
    assert search(translator.model, [forced], 1) == [[wrapping]]


def test_a_function_that_cannot_be_ended_gets_no_program(translator):
    function = native.compile_c(native.CFile(EXAMPLE)).functions[0]
    end = native.OPERATIONS.index("end")
    endless = Constrained(function, lambda _, at, codes: end not in np.frombuffer(codes, np.uint16))
    assert search(translator.model, [endless], 2) == [[]]
