"""Models whose skill a test can choose."""

from pathlib import Path

from codegen_ll import native
from codegen_ll.preprocessing.identity import function_id
from codegen_ll.search.beam import Searched, Steered
from codegen_ll.translation import Translator


class Replay:
    """Writes Clang's own words for the functions named in `knows`, or for all. It is sure of them.

    For any other function it gives what `guess` returns.
    """

    representation = "compact"

    def __init__(self, level, knows=None, guess=lambda function: []):
        self.level, self.knows, self.guess = level, knows, guess

    def propose(self, functions, beam):
        return [
            [words_of(with_locations(one) if self.level == "ssa" else one)]
            if self.knows is None or one.name in self.knows
            else self.guess(one)
            for one in functions
        ]


def with_locations(function):
    """The same function, compiled for training. The encoder of -Ossa needs that."""
    for flags in ([], ["-D__OPTIMIZE__", "-U__NO_INLINE__"]):
        file = native.CFile(Path(function.file), flags)
        for one in native.compile_c(file, "ssa", for_training=True).functions:
            if function_id(one) == function_id(function):
                return one
    return function


def words_of(function, log_probability=0.0, steered=False):
    try:
        words = function.encode()[0]
    except native.Unsupported:
        words = []
    program = (Steered if steered else Searched)(words)
    program.log_probability = log_probability
    return program


def ladder(o1=(), ssa=(), o0=None, **options):
    """Each argument is a stand-in, or the names that the stand-in of its level knows."""
    top, *lower = (
        model if isinstance(model, Replay) else Replay(level, model)
        for level, model in ((1, o1), ("ssa", ssa), (0, o0))
    )
    return Translator(top, step_down=True, lower_models=lower, **options)
