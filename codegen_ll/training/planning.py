"""Describes a run as a user asks for it, and resolves that against a data set."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from codegen_ll.data.shards import Manifest
from codegen_ll.models.families import FAMILIES, FAMILY_OF
from codegen_ll.models.folder import SHIPPED_EMBEDDER, Description, shipped_folder
from codegen_ll.nn.shape import Design, Shape
from codegen_ll.system.errors import InputError
from codegen_ll.training import DEFAULT_MINUTES, DEVICES, PRECISIONS, SHIPPED
from codegen_ll.training.settings import (
    FINE_TUNING_RATE,
    PRESETS,
    Budget,
    Objectives,
    RunPlan,
    Settings,
)

_SECTIONS = {"shape": Shape, "objectives": Objectives, "design": Design}
_CHANGEABLE = {"layers", "heads"} | {
    one.name for kind in (Settings, *_SECTIONS.values()) for one in fields(kind)
} - set(_SECTIONS)


def _with_changes(section: Any, changes: Mapping[str, Any]) -> Any:
    names = {one.name for one in fields(section)}
    return replace(section, **{name: changes[name] for name in names & changes.keys()})


def _changed_shape(shape: Shape, changes: Mapping[str, Any]) -> Shape:
    if layers := changes.get("layers"):
        shape = replace(shape, encoder_layers=layers, decoder_layers=layers)
    shape = _with_changes(shape, changes)
    if heads := changes.get("heads"):
        if shape.width % heads:
            raise InputError(f"{heads} heads do not divide a width of {shape.width}")
        shape = replace(shape, head_width=shape.width // heads)
    return shape


@dataclass(frozen=True)
class Run:
    """A run to train or submit. The fields are the options of `codegen-ll train`."""

    data: Path
    folder: Path
    preset: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    """Overrides `layers`, `heads`, or any field of Settings, Shape, Objectives or Design."""
    start_from: Path | str | None = None
    """A model's folder, or "shipped"."""
    max_steps: int | None = None
    minutes: float | None = None
    patience: int | None = None
    save_every: float = 300.0
    validates_first: bool = False
    """Whether to log the starting model's validation figures, as step 0."""
    codes: Path | None = None
    device: str | None = None
    precision: str | None = None
    processes: int = 1
    loaders: int | None = None
    compiled: bool = False
    more: Path | None = None

    def __post_init__(self) -> None:
        for name in ("data", "folder", "codes", "more"):
            if path := getattr(self, name):
                object.__setattr__(self, name, Path(path))
        if unknown := self.changes.keys() - _CHANGEABLE:
            raise InputError(f"there is no setting called {min(unknown)}")
        for name, choices in (("preset", PRESETS), ("device", DEVICES), ("precision", PRECISIONS)):
            if getattr(self, name) not in (None, *choices):
                raise InputError(f"the {name} must be one of {', '.join(choices)}")
        for name in ("max_steps", "minutes", "patience", "save_every", "processes"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be positive")

    def sweep(self, **axes: Iterable[Any]) -> list["Run"]:
        """A run for each combination of the settings' values, in folders under this run's."""
        points = itertools.product(*map(dict.fromkeys, axes.values()))
        return [
            replace(
                self,
                folder=self.folder / ",".join(f"{name}={value}" for name, value in point.items()),
                changes={**self.changes, **point},
            )
            for point in (dict(zip(axes, values, strict=True)) for values in points)
        ]

    def _starting_model(self, manifest: Manifest) -> Path | None:
        if self.start_from != SHIPPED:
            return Path(self.start_from) if self.start_from else None
        translates = FAMILY_OF[manifest.representation].proposer
        return shipped_folder(manifest.level) if translates else SHIPPED_EMBEDDER

    def plan(self, manifest: Manifest) -> RunPlan:
        """Applies the changes to the preset, for the data set that `manifest` describes."""
        family = FAMILY_OF[manifest.representation]
        preset = self.preset or family.default_preset
        asked_for = {
            preset,
            *self.changes,
            *(one for one in ("codes", "more") if getattr(self, one)),
        }
        for other in FAMILIES:
            if other is not family and asked_for.intersection(other.exclusive):
                raise InputError(f"{other.refusal}; this data set is {manifest.representation}")
        settings, changes = PRESETS[preset], dict(self.changes)
        if start_from := self._starting_model(manifest):
            settings = replace(settings, shape=Description.load(start_from).shape)
            # A trained model needs no pretraining, and would be thrown off by the full rate.
            changes = {"learning_rate": FINE_TUNING_RATE, "mlm_steps": ""} | changes
        changes |= {
            "shape": _changed_shape(settings.shape, changes),
            "objectives": _with_changes(settings.objectives, changes),
            "design": _with_changes(settings.design, changes),
        }
        minutes = self.minutes or (None if self.max_steps else DEFAULT_MINUTES)
        return RunPlan(
            self.folder,
            _with_changes(settings, changes),
            Budget(self.max_steps, minutes, self.patience),
            start_from,
            self.codes,
            self.precision,
            self.compiled,
            self.save_every,
            self.validates_first,
            self.loaders,
            self.more,
        )
