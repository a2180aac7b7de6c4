"""The options of `cc` that Clang does not have."""

from collections.abc import Sequence
from dataclasses import dataclass

from codegen_ll import native
from codegen_ll.levels import Level

_SSA, _STEP_DOWN, _UNCHECKED = "-Ossa", "--step-down", "--unchecked"


@dataclass(frozen=True)
class Settings:
    level: Level | None
    """The level for the model if it alone optimises the IR; None if LLVM optimises as usual."""
    step_down: bool
    unchecked: bool


def split_off_settings(arguments: Sequence[str]) -> tuple[Settings, list[str]]:
    """Also returns the arguments for Clang. As for Clang, the last -O counts."""
    others = [word for word in arguments if word not in (_STEP_DOWN, _UNCHECKED)]
    levels = [flag.written for flag in native.parse_flags(others) if "<O group>" in flag.groups]
    asked, step_down = levels[-1] if levels else "-O0", _STEP_DOWN in arguments
    level: Level | None = None
    if asked == _SSA:
        level = "ssa"
    elif step_down:
        level = 0 if asked == "-O0" else 1
    settings = Settings(level, step_down, _UNCHECKED in arguments)
    return settings, ["-O0" if word == _SSA else word for word in others]
