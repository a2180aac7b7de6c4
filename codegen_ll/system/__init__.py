"""Errors, files, worker processes and SLURM. Nothing here knows of models or of LLVM."""
