"""A C compiler's command line: Clang's, with the model writing what function bodies it can."""

from codegen_ll.driver.compiler import clang_program, compile_and_link
from codegen_ll.driver.models import Models
from codegen_ll.driver.tally import total

__all__ = ["Models", "clang_program", "compile_and_link", "total"]
