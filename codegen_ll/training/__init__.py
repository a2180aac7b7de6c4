"""Trains any family of models. `planning.Run` describes a run, and `jobs` trains or submits it."""

SHIPPED = "shipped"
"""In place of a folder, names the shipped model that suits the data set."""
DEFAULT_MINUTES = 60.0
DEVICES = ("cpu", "cuda")
PRECISIONS = ("bf16", "fp16", "fp32")
