"""Stored models, and the table of their families. Nothing here needs LLVM."""
