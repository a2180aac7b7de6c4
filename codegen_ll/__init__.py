"""Neural compilation from C to LLVM IR. The API is in `translation` and `embedding`."""

__version__ = "0.2.0"
DEFAULT_BEAM = 4
LEVELS = ("0", "1", "2", "3", "s", "z", "fast")
"""Those that the embedding model reads source at."""
