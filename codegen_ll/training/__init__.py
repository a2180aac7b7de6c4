"""Trains any family of models.

`planning.Run` describes a run, `jobs.train` trains it, and `submission.submit` sends it to SLURM.
"""

SHIPPED = "shipped"
"""In place of a folder, names the shipped model that suits the data set."""
DEFAULT_MINUTES = 60.0
DEVICES = ("cpu", "cuda")
PRECISIONS = ("bf16", "fp16", "fp32")
