"""Neural compilation from C to LLVM IR. The Python API is in `codegen_ll.translation`."""

__version__ = "0.1.0"
DEFAULT_BEAM = 4
