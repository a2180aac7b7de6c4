"""The Python API for embeddings: C, C++, OpenCL, Java or IR in, a vector a function out."""

from codegen_ll.embedding.embedder import Embedder, Embeddings
from codegen_ll.native import CFile
from codegen_ll.system.errors import CompileError, InputError

__all__ = ["CFile", "CompileError", "Embedder", "Embeddings", "InputError"]
