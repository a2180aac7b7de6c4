"""Chooses the statements of a long function that make a short one."""

from collections.abc import Sequence
from random import Random

from codegen_ll.preprocessing.mutator.tree import CASES, Node, Tree

_BUDGETS = (25, 40, 60, 90, 130)
"""The lengths that an excerpt aims at, in tokens of C."""


def _case_before(statement: Node, kept: Sequence[Node]) -> Node | None:
    """The `case` that leads to `statement`, if that lies directly in a `switch` that is kept."""
    block = statement.parent
    if not (block and block.parent and block.parent.kind == "SwitchStmt" and block.parent in kept):
        return None
    labels = [one for one in block.children if one.kind in CASES and one.begin <= statement.begin]
    return labels[-1] if labels and labels[-1] is not statement else None


def excerpt(tree: Tree, focus: int, random: Random) -> list[Node]:
    """Consecutive statements around `tree.statements[focus]`, and some that enclose them.

    An enclosing statement is kept without its other substatements: in a long `switch`, an excerpt
    may be the `switch` with one or two of its cases.
    """
    statements, sizes = tree.statements, tree.sizes
    first, end, room = focus, focus + 1, random.choice(_BUDGETS) - sizes[focus]
    while True:
        sides = [at for at in (first - 1, end) if 0 <= at < len(sizes) and sizes[at] <= room]
        if not sides:
            break
        at = random.choice(sides)
        first, end, room = min(first, at), max(end, at + 1), room - sizes[at]
    while statements[end - 1].substatements():  # A branch or a loop keeps some of its body.
        end += 1
    window = statements[first:end]
    enclosing = [outer for outer in window[0].ancestors() if outer.role == "statement"][:-1]
    needed = sum(outer.end < window[-1].end for outer in enclosing)
    # An enclosing statement that ends inside the window is needed, to show how control leaves it.
    enclosing = enclosing[: needed + random.choice((0, 0, 1, 2, 3))]
    labels = [case for inner in [*enclosing, window[0]] if (case := _case_before(inner, enclosing))]
    return sorted([*enclosing, *labels, *window], key=lambda one: one.begin)
