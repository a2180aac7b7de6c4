"""The one table that names the families of models.

Shared code reaches a family only through this table. Each part is imported when it is first asked
for, so that translating with an exported model needs no torch and training needs no LLVM.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from codegen_ll.representations import COMPACT, GRAPHS, PAPERS


@dataclass(frozen=True)
class Family:
    representations: tuple[str, ...]
    default_preset: str
    architecture: str
    """Its subclass of `models.architecture.Architecture`, as `module:name`."""
    regime: str
    """Its subclass of `training.regime.Regime`."""
    proposer: str | None
    """Its `translation.proposals.Proposer`, or None if its models do not translate."""
    exclusive: tuple[str, ...] = ()
    """The presets and settings that no other family takes."""
    refusal: str = ""
    """The error message for using one of those with another family's data."""


FAMILIES = (
    Family(
        representations=(COMPACT,),
        default_preset="cpu",
        architecture="codegen_ll.compact.architecture:PointingArchitecture",
        regime="codegen_ll.compact.regime:PointingRegime",
        proposer="codegen_ll.compact.proposer:PointingProposer",
        exclusive=("more",),
        refusal="--more is for the compact representation",
    ),
    Family(
        representations=PAPERS,
        default_preset="small",
        architecture="codegen_ll.text.architecture:TextArchitecture",
        regime="codegen_ll.text.regime:TextRegime",
        proposer="codegen_ll.text.proposer:TextProposer",
        exclusive=(
            *(f"{kind}_steps" for kind in ("mlm", "ae", "mt", "bt")),
            *(f"lambda_{kind}" for kind in ("mlm", "ae", "mt", "bt")),
            "mlm_share",
            "codes",
        ),
        refusal="objectives and BPE codes are for the text representations",
    ),
    Family(
        representations=(GRAPHS,),
        default_preset="eecs",
        architecture="codegen_ll.eecs.architecture:EecsArchitecture",
        regime="codegen_ll.eecs.regime:EecsRegime",
        proposer=None,
        exclusive=(
            *("eecs", "eecs-meaning", "eecs-recover", "eecs-paper"),
            *("contrast", "recovery", "recovered_share", "guards", "detectors"),
            *("instruction_encoder", "buckets", "graph", "graph_layers", "first_instruction"),
        ),
        refusal="EECS needs a data set of graphs",
    ),
)
FAMILY_OF = {name: family for family in FAMILIES for name in family.representations}


def instantiate(part: str, *arguments: object) -> Any:
    """Imports the class that a field of `Family` names, and calls it."""
    return resolve_name(part)(*arguments)
