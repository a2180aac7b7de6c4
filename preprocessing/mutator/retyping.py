"""Changes the declared types of variables and fields."""

import re
from random import Random

from codegen_ll.preprocessing.generator.declarations import INTEGERS
from codegen_ll.preprocessing.mutator.tree import Node

_INTEGERS = {name: weight for name, weight in INTEGERS.items() if "enum" not in name}
_SPELLED_INTEGER = r"(?:(?:unsigned|signed|long|short|int|char|size_t|u?int\d+_t|[us]\d+)\b *)+"
_INTEGER_FIELD = re.compile(rf"(?<=[{{;])\s+{_SPELLED_INTEGER}(?=\w+;)")
_INTEGER_ELEMENTS = re.compile(rf"\b{_SPELLED_INTEGER}(?=\*@$|@\[)")
_NEEDS_INTEGERS = re.compile(r"[%^~[]|<<|>>|(?<![&(=,] )(?<![&(])&(?!&)|(?<!\|)\|(?!\|)|switch")


def integer_type(random: Random) -> str:
    return random.choices([*_INTEGERS], [*_INTEGERS.values()])[0]


def takes_reals(text: str) -> bool:
    """Whether the code has none of the operators that take integers only."""
    return not _NEEDS_INTEGERS.search(text)


def other_type(variable: Node, random: Random, allows_reals: bool) -> str:
    """A type with which the variable's uses are likely to compile. `@` stands for the name."""
    if variable.category == "integer" and not (allows_reals and random.random() < 0.25):
        return f"{'volatile ' * (random.random() < 0.03)}{integer_type(random)} @"
    if variable.category in ("integer", "real"):
        return f"{random.choice(('float', 'double'))} @"
    if variable.category == "array" and variable.children:
        return variable.type  # Its initialiser may be a string.
    return _INTEGER_ELEMENTS.sub(lambda _: f"{integer_type(random)} ", variable.type)


def with_other_fields(declarations: str, random: Random, share: float) -> str:
    """Gives a share of the integer fields another integer type."""

    def changed(field: re.Match[str]) -> str:
        return f" {integer_type(random)} " if random.random() < share else field[0]

    return _INTEGER_FIELD.sub(changed, declarations)
