"""Beam search over many functions at once, with a key-value cache. Nothing here needs LLVM."""

from codegen_ll.search.pointing import Program, search_pointing
from codegen_ll.search.text import search_text

__all__ = ["Program", "search_pointing", "search_text"]
