"""Changes one place in a function: a rewrite keeps its meaning, and a mutant swaps an operator.

Each change takes a node of the syntax tree, and returns None if it does not apply there.
"""

import re
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from codegen_ll.preprocessing.mutator.tree import CASES, Node, Tree, names_in

_BINARY = ("BinaryOperator", "CompoundAssignOperator")
_CONSTANTS = ("IntegerLiteral", "CharacterLiteral", "FloatingLiteral", "UnaryExprOrTypeTraitExpr")
_ARITHMETIC = (*_CONSTANTS, "DeclRefExpr", "ParenExpr", "CStyleCastExpr", "BinaryOperator")
_READS = (*_ARITHMETIC, "MemberExpr", "ArraySubscriptExpr", "UnaryOperator")
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="} | {
    one: one for one in ("+", "*", "&", "|", "^", "==", "!=")
}
_FAMILIES = {
    "integer": ("+ - * ^", "& | ^ +", "<< >>", "/ % *", "+= -= *= ^=", "&= |= ^=", "<<= >>="),
    "real": ("+ - * /", "+= -= *= /="),
}
_TESTS = ("< <= > >=", "== !=", "&& ||")


def _subtree(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _subtree(child)


def _writes(node: Node) -> bool:
    return node.kind == "CompoundAssignOperator" or node.name in ("=", "++", "--")


def _only(kinds: tuple[str, ...], expression: Node) -> bool:
    return all(one.kind in kinds and not _writes(one) for one in _subtree(expression))


def _may_change(tree: Tree, expression: Node, during: Node) -> bool:
    """False only for arithmetic on local variables that `during` cannot assign."""
    changed = [one for one in _subtree(during) if _writes(one)]
    changed += [one for one in tree.nodes if one.kind == "UnaryOperator" and one.name == "&"]
    targets = {tree.written(one.children[0]).strip("() ") for one in changed}
    declared = {one.name for one in _subtree(during) if one.kind == "Var"}
    stable = tree.visible_at(during).keys() - targets - declared
    used = {tree.written(one) for one in _subtree(expression) if one.kind == "DeclRefExpr"}
    return not (_only(_ARITHMETIC, expression) and used <= stable)


def _can_repeat(tree: Tree, statement: Node) -> bool:
    """Labels and static variables must not be duplicated."""
    has_label = any(one.kind in (*CASES, "LabelStmt") for one in _subtree(statement))
    return not has_label and "static" not in names_in(tree.written(statement))


def _following(statement: Node) -> Node | None:
    block = statement.parent
    if block and block.kind == "CompoundStmt":
        return next((one for one in block.children if one.begin >= statement.end), None)
    return None


class _Loop(NamedTuple):
    start: str
    """Ends with its semicolon."""
    test: str
    step: str
    body: str


def _loop(tree: Tree, node: Node) -> _Loop | None:
    test = next((one for one in node.children if one.role == "condition"), None)
    if node.kind not in ("ForStmt", "WhileStmt") or not test or not _can_repeat(tree, node):
        return None
    body = node.children[-1]
    start = tree.text[node.begin : test.begin].partition("(")[2].strip() or ";"
    step = tree.text[test.end : body.begin].rpartition(")")[0].partition(";")[2].strip()
    return _Loop(start, tree.written(test), step, tree.written(body))


def _counter(tree: Tree, node: Node, loop: _Loop) -> tuple[Node, Node] | None:
    """`i` and `n` of `for (...; i < n; i++)`, if nothing else changes `i`."""
    test = next(one for one in node.children if one.role == "condition")
    if test.name != "<" or test.children[0].category != "integer":
        return None
    counter, limit = test.children
    steps = (f"{tree.written(counter)}++", f"++{tree.written(counter)}")
    is_counted = loop.step in steps and not _may_change(tree, counter, node.children[-1])
    return (counter, limit) if is_counted and limit.category == "integer" else None


class Change(NamedTuple):
    text: str
    last: Node | None = None
    """The last node that the text replaces, if it replaces more than one."""


def _commuted(tree: Tree, node: Node) -> Change | None:
    if node.kind != "BinaryOperator" or node.name not in _MIRRORED or not _only(_READS, node):
        return None
    left, right = map(tree.written, node.children)
    return Change(f"(({right}) {_MIRRORED[node.name]} ({left}))")


def _inverted(tree: Tree, node: Node) -> Change | None:
    if node.kind != "IfStmt":
        return None
    test, then, *otherwise = map(tree.written, node.children)
    return Change(f"if (!({test})) {{ {''.join(otherwise)} }} else {{ {then} }}")


def _split(tree: Tree, node: Node) -> Change | None:
    if node.kind != "IfStmt" or node.children[0].name not in ("&&", "||"):
        return None
    first, second = map(tree.written, node.children[0].children)
    then, otherwise = tree.written(node.children[1]), "".join(map(tree.written, node.children[2:]))
    inner = f"if ({second}) {{ {then} }} else {{ {otherwise} }}"
    one, other = (inner, otherwise) if node.children[0].name == "&&" else (then, inner)
    text = f"if ({first}) {{ {one} }} else {{ {other} }}"
    return Change(text) if _can_repeat(tree, node) else None


def _reordered(tree: Tree, node: Node) -> Change | None:
    """Swaps the stores to two fields of one struct."""
    after, fields = node.parent and _following(node.parent), set()
    if node.role != "effect" or not after or after.kind != "ExprStmt":
        return None
    for store in (node, after.children[0]):
        if store.name != "=" or store.children[0].kind != "MemberExpr":
            return None
        field, value = store.children
        base = field.children[0]
        if "union" in base.type or any(_may_change(tree, one, store) for one in (base, value)):
            return None
        fields.add((tree.written(base), tree.written(field)))
    if len(fields) < 2 or len({base for base, _ in fields}) > 1:
        return None
    return Change(f"{tree.written(after)} {tree.written(node)};", after)


def _unrolled(tree: Tree, node: Node) -> Change | None:
    if not (loop := _loop(tree, node)):
        return None
    start, test, step, body = loop
    return Change(f"for ({start} {test}; {step}) {{ {body} {step}; if (!({test})) break; {body} }}")


def _with_pointer(tree: Tree, node: Node) -> Change | None:
    """`a[i]` becomes a pointer that moves with `i`, and the loop ends at `a + n`."""
    if not (loop := _loop(tree, node)) or not (counted := _counter(tree, node, loop)):
        return None
    (counter, limit), body = map(tree.written, counted), node.children[-1]
    for element in _subtree(body):
        if element.kind != "ArraySubscriptExpr":
            continue
        array, index = element.children
        if tree.written(index) == counter and not _may_change(tree, array, body):
            base, same = f"({tree.written(array)})", re.escape(tree.written(element))
            walked = re.sub(rf"(?<![\w.])(?<!->){same}", "(*cursor_)", loop.body)
            test = loop.test if "unsigned" in counted[1].type else f"cursor_ < {base} + ({limit})"
            return Change(
                f"{{ {loop.start} __auto_type cursor_ = {base} + {counter}; "
                f"for (; {test}; {loop.step}, cursor_++) {walked} }}"
            )
    return None


def _peeled(tree: Tree, node: Node) -> Change | None:
    if not (loop := _loop(tree, node)) or names_in(loop.body) & {"break", "continue"}:
        return None
    start, test, step, body = loop
    return Change(f"{{ {start} if ({test}) {{ {body} {step}; for (; {test}; {step}) {body} }} }}")


def _counted_down(tree: Tree, node: Node) -> Change | None:
    if not (loop := _loop(tree, node)) or not (counted := _counter(tree, node, loop)):
        return None
    counter, limit = map(tree.written, counted)
    if _may_change(tree, counted[1], node.children[-1]) or counter in names_in(limit):
        return None
    left = f"unsigned long left_ = {loop.test} ? ({limit}) - (unsigned long) {counter} : 0"
    return Change(f"{{ {loop.start} for ({left}; left_; left_--, {loop.step}) {loop.body} }}")


def _with_flag(tree: Tree, node: Node) -> Change | None:
    """The loop's test sets a flag, which ends the loop in the next round."""
    if not (loop := _loop(tree, node)):
        return None
    start, test, step, body = loop
    rest = f"done_ ? (void) 0 : (void) ({step or 0})"
    return Change(
        f"{{ {start} for (int done_ = 0; !done_; {rest}) if (!({test})) done_ = 1; else {body} }}"
    )


def _tail_duplicated(tree: Tree, node: Node) -> Change | None:
    """Moves the statement that follows an `if` into both of its branches."""
    after = _following(node)
    if node.kind != "IfStmt" or not after or after.kind == "DeclStmt":
        return None
    (test, then, *otherwise), tail = map(tree.written, node.children), tree.written(after)
    text = f"if ({test}) {{ {then} {tail} }} else {{ {''.join(otherwise)} {tail} }}"
    return Change(text, after) if _can_repeat(tree, after) else None


Rewrite = Callable[[Tree, Node], Change | None]
TRAINED: dict[str, Rewrite] = {
    "pointer loop": _with_pointer,
    "unrolled loop": _unrolled,
    "reordered stores": _reordered,
    "split condition": _split,
    "inverted branch": _inverted,
    "commuted operands": _commuted,
}
"""The rarest come first."""
HELD_OUT: dict[str, Rewrite] = {
    "countdown loop": _counted_down,
    "peeled loop": _peeled,
    "loop with a flag": _with_flag,
    "duplicated tail": _tail_duplicated,
}
"""Never trained on, so that a benchmark can tell meaning from the imitation of these rewrites."""


def rewritten(tree: Tree, rewrite: Rewrite, random: Random) -> str:
    """The function's body, rewritten at a random place; empty if there is none."""
    for node in random.sample(tree.nodes, len(tree.nodes)):
        if change := rewrite(tree, node):
            before = tree.text[tree.body.begin : node.begin]
            return before + change.text + tree.text[(change.last or node).end : tree.body.end]
    return ""


def mutated(tree: Tree, random: Random) -> str:
    """The function's body with one binary operator replaced; empty if it has none."""

    def swapped(tree: Tree, node: Node) -> Change | None:
        if node.kind not in _BINARY:
            return None
        kinds = {one.category for one in node.children}
        own = _FAMILIES["real" if "real" in kinds else "integer"] * (kinds <= _FAMILIES.keys())
        family = next((one.split() for one in (*_TESTS, *own) if node.name in one.split()), None)
        if not family:
            return None
        left, right = map(tree.written, node.children)
        operator = random.choice([one for one in family if one != node.name])
        return Change(f"(({left}) {operator} ({right}))")

    return rewritten(tree, swapped, random)
