"""Training. Nothing here needs LLVM."""
