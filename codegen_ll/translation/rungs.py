"""The models that a translation asks in turn, from the level asked for downwards."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path

from codegen_ll.levels import Level, at_and_below
from codegen_ll.models.folder import shipped_folder
from codegen_ll.system.errors import InputError
from codegen_ll.translation.confidence import UNCALIBRATED, load_threshold
from codegen_ll.translation.proposals import Proposer, load_proposer

AnyModel = str | PathLike[str] | Proposer
"""A model's folder, or any object with the methods of a `Proposer`."""


class Rung:
    """The model of one level."""

    def __init__(self, model: AnyModel | None, level: Level | None, device: str) -> None:
        """Without a `model`, it is the shipped one. A `level`, if given, must be the model's."""
        self.folder: Path | None = None
        if model is None or isinstance(model, str | PathLike):
            self.folder = shipped_folder(level or 0) if model is None else Path(model)
            self.proposer = load_proposer(self.folder, device)
            self.name = f"shipped {self.folder.name}" if model is None else str(model)
        else:
            self.proposer, self.name = model, getattr(model, "name", type(model).__name__)
        if level not in (None, self.level):
            described = f"the model in {self.folder}" if self.folder else self.name
            raise InputError(f"{described} writes -O{self.level}, not -O{level}")

    @property
    def level(self) -> Level:
        return self.proposer.level

    @cached_property
    def threshold(self) -> float:
        return load_threshold(self.folder) if self.folder else UNCALIBRATED


def load_rungs(
    model: AnyModel | None,
    level: Level | None,
    step_down: bool,
    lower_models: Sequence[AnyModel],
    device: str,
) -> list[Rung]:
    """Each of `lower_models` takes the place of the shipped model of its level."""
    if lower_models and not step_down:
        raise InputError("a lower model is used only when stepping down")
    top = Rung(model, level, device)
    below = at_and_below(top.level)[1:] if step_down else ()
    given: dict[Level, Rung] = {}
    for rung in (Rung(one, None, device) for one in lower_models):
        if rung.level not in below:
            raise InputError(f"{rung.name} writes -O{rung.level}, which is not below -O{top.level}")
        if given.setdefault(rung.level, rung) is not rung:
            raise InputError(f"two lower models write -O{rung.level}")
    return [top, *(given.get(one) or Rung(None, one, device) for one in below)]
