"""Beam search over many functions at once, with a key-value cache. Nothing here needs LLVM."""
