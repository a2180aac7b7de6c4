"""The Python API that measures how often a model, ours or another, is right."""

from importlib import import_module
from typing import TYPE_CHECKING

from codegen_ll.evaluation.rewards import Score, score, score_batch

__all__ = ["Comparison", "Evaluation", "Evaluator", "Score", "compare", "score", "score_batch"]

if TYPE_CHECKING:
    from codegen_ll.evaluation.comparison import Comparison, compare
    from codegen_ll.evaluation.evaluator import Evaluation, Evaluator
else:
    # These bring in the models and BLEU, which `score` and its processes should not wait for.
    _MODULE_OF = {
        "Comparison": "comparison",
        "compare": "comparison",
        "Evaluation": "evaluator",
        "Evaluator": "evaluator",
    }

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
