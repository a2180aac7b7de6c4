"""Makes a slice look as if its declarations had been inferred from its uses, as AnghaBench's are.

Inference cannot see macros or headers. So a named constant becomes a global variable, an array of
such a length becomes variable-length, and a type that nothing constrains becomes `int`.
"""

import re
from random import Random

from codegen_ll.preprocessing.mutator.tree import Node

_CONSTANT_TYPES = ("int",) * 7 + ("long", "long", "unsigned long", "unsigned")
CONSTANTS = [f"INFERRED_{number}" for number in range(len(_CONSTANT_TYPES))]
_UNCONSTRAINED = ("int", "int", "int", "long", "unsigned long", "void *", "int *")
_PROTOTYPE = re.compile(r"^(?!typedef|struct \w+ *\{)([\w *]+?)(\w+) *\(([^(){};]*)\);$", re.M)
_SCALAR = re.compile(r"\*|\b(int|long|short|char|unsigned|size_t|u?int\d+_t|[us]\d+)\b")
_LENGTH = re.compile(r"(?<=@\[)\d+")


def inferred_declarations(declarations: str, random: Random) -> str:
    def guessed(written: str, share: float) -> str:
        is_changed = _SCALAR.search(written) and random.random() < share
        return f"{random.choice(_UNCONSTRAINED)} " if is_changed else written

    def prototype(found: re.Match[str]) -> str:
        result, name, parameters = found.groups()
        if declarations.count(name) > 1:  # Two declarations of a function must agree.
            return found[0]
        if result.split()[-1:] == ["void"]:
            result = "int "
        elif "*" not in result:
            result = guessed(result, 0.15)
        guesses = [guessed(one, 0.35) for one in parameters.split(",") if one.strip() != "void"]
        return f"{result}{name}({','.join(guesses)});"

    constants = (f"{of} {name};\n" for of, name in zip(_CONSTANT_TYPES, CONSTANTS, strict=True))
    return "".join(constants) + _PROTOTYPE.sub(prototype, declarations)


def is_named_constant(node: Node, text: str) -> bool:
    """Whether the node is an enumerator, or a literal that a macro may have stood for."""
    if node.kind == "DeclRefExpr":
        return node.category == "integer" and not node.is_assignable and text.isupper()
    return node.kind == "IntegerLiteral" and text not in ("0", "1")


def variable_length(variable: Node, random: Random) -> str:
    """The type of a local array, with a global variable for its length."""
    return _LENGTH.sub(
        random.choice(CONSTANTS) + random.choice(("", "", "", " + 1")), variable.type
    )
