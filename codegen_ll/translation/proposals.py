"""Asks a model for bodies. It is shown the source, and nothing of Clang's IR."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from codegen_ll import native
from codegen_ll.data.shards import Example
from codegen_ll.levels import Level
from codegen_ll.models.families import FAMILY_OF, instantiate
from codegen_ll.models.folder import Description
from codegen_ll.system.errors import InputError

_DEVICES = ("cpu", "cuda")


class Proposer(Protocol):
    representation: str
    level: Level

    def propose(
        self, functions: Sequence[native.Function], beam: int
    ) -> Sequence[Sequence[native.Body]]:
        """For each function, up to `beam` candidates, the model's first choice first."""

    def right_and_all(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        """For each example, the pieces predicted rightly under teacher forcing, and the total."""


def candidates_for(
    functions: Sequence[native.Function], proposer: Proposer, beam: int, floor: float | None = None
) -> Sequence[Sequence[native.Body]]:
    """A proposer that has `propose_above` may give up on a body of log-probability `floor`."""
    if floor is not None and (propose_above := getattr(proposer, "propose_above", None)):
        found = propose_above(functions, beam, floor)
    else:
        found = proposer.propose(functions, beam)
    if len(found) != len(functions):
        raise InputError(
            f"the model was given {len(functions)} functions and answered {len(found)}"
        )
    return found


def load_proposer(folder: Path, device: str = "cpu") -> Proposer:
    if device not in _DEVICES:
        raise InputError(f"the device is cpu or cuda, not {device!r}")
    stored = Description.load(folder)
    proposer = FAMILY_OF[stored.representation].proposer
    if not proposer:
        raise InputError(f"the model in {folder} embeds; it does not translate")
    if stored.llvm_version.partition(".")[0] != native.LLVM_VERSION.partition(".")[0]:
        raise InputError(
            f"the model in {folder} was made for LLVM {stored.llvm_version}, "
            f"and this codegen_ll has LLVM {native.LLVM_VERSION}"
        )
    return instantiate(proposer, folder, stored, device)
