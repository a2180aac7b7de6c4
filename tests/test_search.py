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


def test_cached_steps_score_as_training_does(translator):
    model = translator.model.form
    functions = native.compile_c(native.CFile(EXAMPLE), for_training=True).functions
    examples = Examples([Shard.of([compact.encode(one) for one in functions])], model.vocabulary)
    assert examples.steps.max() > model.network.shape.window
    with torch.inference_mode():
        losses, _ = Translation(model.network)(examples.batch(np.arange(len(functions)), 384, 256))
        running = PointingBeam(model.network, model.vocabulary, functions, 3)
        running.run()
    expected = [-part.sum() for part in np.split(losses.numpy(), np.cumsum(examples.steps))[:-1]]
    assert [max(one.score for one in done) for done in running.done] == pytest.approx(
        expected, abs=1e-3
    )


def test_a_function_gets_the_same_answer_alone_and_in_a_batch(translator):
    functions = native.compile_c(native.CFile(PROGRAMS[1])).functions
    together = search(translator.model, functions, 1)
    assert together == [search(translator.model, [function], 1)[0] for function in functions]


class Forbidding:
    """A function whose constraints also refuse one operation."""

    def __init__(self, inner, operation):
        self.inner, self.operation = inner, operation

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def start(self):
        return Forbidding(self.inner.start(), self.operation)

    def after(self, position, codes, ends_word):
        refused = native.OPERATIONS.index(self.operation) in np.frombuffer(codes, np.uint16)
        following = None if refused else self.inner.after(position, codes, ends_word)
        return following and Forbidding(following, self.operation)


def test_a_refused_word_gives_way_to_the_next_best(translator, tmp_path):
    file = native.CFile(tmp_path / "a.c", text=b"int f(int a, int b) { return a + b; }")
    (function,) = native.compile_c(file).functions
    (programs,) = search(translator.model, [Forbidding(function, "nsw")], 1)
    text, problem = function.judge(programs[0])
    assert problem == ""
    assert "nsw" not in text
    assert search(translator.model, [Forbidding(function, "end")], 2) == [[]]
