"""Changes the declared types of variables and fields."""

import re
from random import Random

from codegen_ll.preprocessing.generator.declarations import INTEGERS
from codegen_ll.preprocessing.mutator.tree import Node

_INTEGERS = {name: weight for name, weight in INTEGERS.items() if "enum" not in name}
_SPELLED_INTEGER = r"(?:(?:unsigned|signed|long|short|int|char|size_t|u?int\d+_t|[us]\d+)\b *)+"
_INTEGER_FIELD = re.compile(rf"(?<=[{{;])\s*[ \t]{_SPELLED_INTEGER}(?<= )(\w+);")
_INTEGER_ELEMENTS = re.compile(rf"\b{_SPELLED_INTEGER}(?=\*@$|@\[)")
_NEEDS_INTEGERS = re.compile(r"[%^~[]|<<|>>|(?<![&(=,] )(?<![&(])&(?!&)|(?<!\|)\|(?!\|)|switch")


def integer_type(random: Random) -> str:
    return random.choices([*_INTEGERS], [*_INTEGERS.values()])[0]


def takes_reals(text: str) -> bool:
    """Whether the code has none of the operators that take integers only."""
    return not _NEEDS_INTEGERS.search(text)


def other_type(variable: Node, random: Random, allows_reals: bool) -> str:
    """A new type with which the variable's uses should still compile. `@` stands for the name."""
    if variable.category == "integer" and not (allows_reals and random.random() < 0.25):
        return f"{'volatile ' * (random.random() < 0.03)}{integer_type(random)} @"
    if variable.category in ("integer", "real"):
        return f"{random.choice(('float', 'double'))} @"
    if variable.category == "array" and variable.children:
        return variable.type  # The initialiser may be a string, which needs `char`.
    return _INTEGER_ELEMENTS.sub(lambda _: f"{integer_type(random)} ", variable.type)


def with_other_fields(declarations: str, random: Random, share: float) -> str:
    """Gives a share of the integer fields another integer type, or makes them bit-fields."""
    makes_bits = random.random() < 0.3

    def changed(field: re.Match[str]) -> str:
        if random.random() >= share * (2 if makes_bits else 1):
            return field[0]
        if makes_bits:
            return f" unsigned {field[1]}:{random.choice((1, 1, 1, 2, 3, 4, 8, 16, 24))};"
        return f" {integer_type(random)} {field[1]};"

    return _INTEGER_FIELD.sub(changed, declarations)
