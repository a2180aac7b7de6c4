"""The Python API: whole C files in, LLVM modules out."""

from codegen_ll.native import CFile
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.translation.results import Author, Check, FunctionResult, Mode, Translation
from codegen_ll.translation.translator import Translator

__all__ = [
    "Author",
    "CFile",
    "Check",
    "CompileError",
    "FunctionResult",
    "InputError",
    "Mode",
    "Translation",
    "Translator",
]
