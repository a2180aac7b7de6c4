"""The Python API for embeddings: files of C, C++, OpenCL or IR in, a vector a function out."""

from codegen_ll.embedding.embedder import Embedder, Embeddings
from codegen_ll.native import CFile
from codegen_ll.system.errors import CompileError, InputError

__all__ = ["CFile", "CompileError", "Embedder", "Embeddings", "InputError"]
