"""The ways that C and IR are shown to a model."""

COMPACT = "compact"
PAPERS = ("original", "cleaned", "prefix", "prefix-global")
NAMES = (COMPACT, *PAPERS)
GRAPHS = "graphs"
"""The embedding model's, which has no way back to IR."""
