"""The Transformer, its inputs and its stored form. Nothing here needs LLVM."""
