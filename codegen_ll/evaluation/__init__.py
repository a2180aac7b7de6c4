"""The Python API that measures how often a model, ours or another, is right."""

from codegen_ll.evaluation.evaluator import Evaluation, Evaluator

__all__ = ["Evaluation", "Evaluator"]
