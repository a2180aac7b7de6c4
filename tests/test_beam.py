"""The beam search on a mock model, whose probabilities are a table."""

import itertools

import numpy as np
import pytest

from codegen_ll.search import beam
from codegen_ll.search.beam import ALLOWED, FINISHED, REFUSED, Beam, by_total_length
from codegen_ll.search.caches import Rows

END, A, B, C = range(1, 5)
LENGTH = 4


class TableBeam(Beam):
    """`models[n]` maps the pieces so far of function `n` to the next piece's probabilities.

    The pieces are kept as a real model's cache is, so a row that follows the wrong parent shows.
    """

    def __init__(self, models, size, refuses=lambda pieces: False, limit=LENGTH, floor=-np.inf):
        super().__init__(np.full(len(models), limit), size, floor)
        self.models, self.refuses = models, refuses
        self.cache = Rows([np.zeros((len(models), limit + 2), int)])

    def written(self, row):
        return tuple(self.cache.now[0][row, 1 : self.step + 1].tolist())

    def predict(self, step):
        self.step = step
        self.cache.now[0][:, step] = self.alive.piece

    def choices(self, rows, wide):
        scores = np.full((len(rows), C + 1), -np.inf)
        for place, row in enumerate(rows):
            for piece, chance in self.models[self.alive.function[row]](self.written(row)).items():
                scores[place, piece] = np.log(chance)
        return rows, np.zeros_like(rows), np.zeros(len(rows)), scores

    def attempt(self, options):
        steps = zip(options.row, options.piece.tolist(), strict=True)
        refused = [self.refuses((*self.written(row), piece)) for row, piece in steps]
        return np.where(refused, REFUSED, np.where(options.piece == END, FINISHED, ALLOWED))

    def follow(self, children, moved):
        self.cache.follow(children.row, moved)

    def found(self):
        return [[tuple(piece for _, piece in one.steps) for one in own] for own in self.run()]


def misleading(pieces):
    """A is the likelier start, but B END (0.4) is likelier than A A END (0.33)."""
    return {(): {A: 0.6, B: 0.4}, (A,): {A: 0.55, B: 0.45}}.get(pieces, {END: 1.0})


def random_model(seed):
    def model(pieces):
        if len(pieces) == LENGTH:
            return {END: 1.0}
        chances = np.random.default_rng([seed, *pieces]).dirichlet([2, 3, 3, 3])
        return dict(zip((END, A, B, C), chances, strict=True))

    return model


def ranked(model):
    """Every sequence, by exhaustive search."""
    bodies = (
        one for size in range(LENGTH + 1) for one in itertools.product((A, B, C), repeat=size)
    )
    return sorted(
        ((*body, END) for body in bodies),
        key=lambda one: -np.prod([model(one[:at])[piece] for at, piece in enumerate(one)]),
    )


def test_a_beam_finds_what_greedy_search_misses():
    assert TableBeam([misleading], 1).found() == [[(A, A, END)]]
    assert TableBeam([misleading], 3).found() == [[(B, END), (A, A, END), (A, B, END)]]


def test_a_result_has_its_log_probability():
    (found,) = TableBeam([misleading], 3).run()
    assert np.exp([one.log_probability for one in found]) == pytest.approx([0.4, 0.33, 0.27])


def test_a_hypothesis_is_dropped_at_the_floor():
    assert TableBeam([misleading], 3, floor=np.log(0.3)).found() == [[(B, END), (A, A, END)]]
    search = TableBeam([lambda pieces: {A: 0.5, END: 0.1}], 2, limit=100, floor=np.log(0.11))
    assert (search.found(), search.step) == ([[]], 3)


def test_a_wide_beam_ranks_as_exhaustive_search_does(monkeypatch):
    monkeypatch.setattr(beam, "MARGIN", 100.0)
    models = [*map(random_model, range(3))]
    assert TableBeam(models, 200).found() == [*map(ranked, models)]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_functions_in_a_batch_do_not_affect_each_other(size):
    models = [*map(random_model, range(12))]
    assert TableBeam(models, size).found() == [TableBeam([one], size).found()[0] for one in models]


def test_an_unlikely_piece_is_taken_only_when_the_likely_are_refused():
    def model(pieces):
        return {END: 1.0} if pieces else {A: 1 - 1e-6, B: 1e-6}

    assert TableBeam([model], 4).found() == [[(A, END)]]
    assert TableBeam([model], 4, lambda pieces: A in pieces).found() == [[(B, END)]]
    assert TableBeam([model], 4, lambda pieces: True).found() == [[]]


def test_a_model_that_never_ends_is_stopped_at_its_limit():
    search = TableBeam([lambda pieces: {A: 1.0}, misleading], 1, limit=7)
    assert search.found() == [[], [(A, A, END)]]
    assert search.step == 7


def test_long_functions_share_a_batch_up_to_its_total_length():
    lengths = [10, 900, 5000, 20, 600, 30, 400, 40, 500]
    assert [*by_total_length(lengths, 4)] == [[2], [8, 4, 1], [3, 5, 7, 6], [0]]
