"""The names of the numbers in the compact representation: operations, and columns of tables.

The extension exports its schema, and every data set and model stores the one that it was made
with. They are matched by name, so files stay usable when operations or columns are added.
"""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:  # `cc` imports this module, and often needs no numpy.
    from codegen_ll.data.arrays import Array

_ROWS_AT_ONCE = 256


class Column(NamedTuple):
    name: str
    size: int
    """The number of distinct values."""
    is_count: bool = False
    """Whether values of `size` or more are allowed, and clamped to `size - 1`."""


@dataclass(frozen=True)
class Schema:
    operations: tuple[str, ...]
    """The names, indexed by opcode. An unused opcode has an empty name."""
    token_columns: tuple[Column, ...]
    state_columns: tuple[Column, ...]
    token_kinds: dict[str, int]
    """The values of the column `kind` that Python code needs, keyed by their spelling in C."""

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Schema":
        return cls(
            tuple(content["operations"]),
            tuple(Column(*column) for column in content["token_columns"]),
            tuple(Column(*column) for column in content["state_columns"]),
            dict(content["token_kinds"]),
        )

    @classmethod
    def of_format_1(cls, operations: Sequence[str]) -> "Schema":
        """Files of format version 1 name their operations, and all have these columns."""
        tokens = {"kind": 640, "type": 256, "inner_type": 256, "innermost_type": 256}
        tokens |= {"detail": 1 << 16, "identity": 33}
        states = [
            ("top", 64), ("top_pointee", 24), ("second", 64), ("awaited_argument", 40),
            ("newest_label", 48), ("second_label", 48), ("block_ended", 2),
            ("stack_depth", 12, True), ("open_labels", 8, True), ("open_exits", 32),
            ("phi_edges", 16), ("value_facts", 32),
        ]  # fmt: skip
        return cls.from_json(
            {
                "operations": operations,
                "token_columns": tokens.items(),
                "state_columns": states,
                "token_kinds": {text: kind for kind, text in enumerate("([{)]};")}
                | {"continue": 107},
            }
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @cached_property
    def token_column(self) -> dict[str, int]:
        """The index of each column, by name."""
        return {column.name: index for index, column in enumerate(self.token_columns)}

    @cached_property
    def state_column(self) -> dict[str, int]:
        return {column.name: index for index, column in enumerate(self.state_columns)}

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.operations) if name}

    def word(self, names: Sequence[str]) -> bytes:
        """A word is the 16-bit codes of its operations. Raises KeyError for an unknown name."""
        return array("H", [self._codes[name] for name in names]).tobytes()

    def names(self, word: bytes) -> list[str]:
        return [self.operations[code] for code in array("H", word)]

    def lacks(self, other: "Schema") -> list[str]:
        """The names in `other` that this schema does not have, or has with another size."""
        columns = {*other.token_columns, *other.state_columns}
        columns -= {*self.token_columns, *self.state_columns}
        operations = set(other._codes) - set(self._codes)
        return sorted(operations | {column.name for column in columns})


def require_within(table: "Array", columns: Sequence[Column]) -> None:
    """Raises ValueError unless `table` has these columns, with every value in range."""
    if table.shape[1:] != (len(columns),):
        raise ValueError(f"a table does not have the schema's {len(columns)} columns")
    # numpy reduces long rows many times faster than short ones, so many rows are taken as one.
    whole = len(table) - len(table) % _ROWS_AT_ONCE
    folded = table[:whole].reshape(-1, _ROWS_AT_ONCE, len(columns))
    for part in (folded.min(0, initial=0), folded.max(0, initial=0), table[whole:]):
        for column, values in zip(columns, part.T, strict=True):
            if (values < 0).any() or (not column.is_count and (values >= column.size).any()):
                raise ValueError(f"the column {column.name} has a value out of range")
