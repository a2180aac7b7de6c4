"""A translated module, and who wrote each of its functions."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from codegen_ll.levels import Level


class Mode(StrEnum):
    """What becomes of a function for which the model's body is not the same as Clang's."""

    CHECKED = "checked"
    """It is left as a declaration."""
    FALLBACK = "fallback"
    """It gets Clang's body, marked as such."""
    UNCHECKED = "unchecked"
    """Nothing is compared: every function gets the model's first choice."""


class Author(StrEnum):
    MODEL = "model"
    CLANG = "clang"
    NOBODY = "nobody"


class Check(StrEnum):
    """How the model's body was found to be right."""

    EXACT = "exact"
    TESTED = "tested"
    """It behaves as Clang's does on generated inputs. Other inputs may still differ."""
    NONE = "none"


@dataclass(frozen=True)
class FunctionResult:
    name: str
    file: str
    line: int
    author: Author
    """Who wrote the body that is in the module."""
    check: Check
    problem: str = ""
    """Why the body is not the model's."""
    level: Level | None = None
    """The level of the body in the module; None if it has no body."""


@dataclass(frozen=True)
class Translation:
    path: Path
    mode: Mode
    ir: str
    functions: list[FunctionResult]
    problem: str
    """What LLVM's verifier finds wrong with the module; empty if nothing."""

    @property
    def levels(self) -> Counter[str]:
        """How many functions the model wrote at each level, under names such as `-Ossa`."""
        return Counter(f"-O{one.level}" for one in self.functions if one.author is Author.MODEL)

    @property
    def ok(self) -> bool:
        """Whether the module verifies and every function in it has a body."""
        return not self.problem and all(one.author is not Author.NOBODY for one in self.functions)
