"""Data sets on disk: shards of arrays, and packs of them. Nothing here needs LLVM or torch."""
