"""The ways that C and IR are shown to a model."""

COMPACT = "compact"
PAPERS = ("original", "cleaned", "prefix", "prefix-global")
NAMES = (COMPACT, *PAPERS)
GRAPHS = "graphs"
"""The embedding model's representation. It cannot be decoded back to IR."""
