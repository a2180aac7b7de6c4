"""Writes some or all of a function's statements as a new function, with a few mutations."""

import re
from collections.abc import Iterator, Sequence
from random import Random

from codegen_ll.preprocessing.generator.syntax import (
    ASSIGNMENT,
    COMMA,
    PRECEDENCE,
    UNARY,
    Expression,
)
from codegen_ll.preprocessing.mutator.forms import SCALARS, Forms, precedence_of
from codegen_ll.preprocessing.mutator.inference import CONSTANTS, is_named_constant, variable_length
from codegen_ll.preprocessing.mutator.retyping import other_type, takes_reals
from codegen_ll.preprocessing.mutator.tree import CASES, Node, Tree, names_in, scope_of

_LOOPS = ("ForStmt", "WhileStmt", "DoStmt")
_NOT_WRAPPED = (*CASES, "DeclStmt", "LabelStmt", "NullStmt", "AttributedStmt", "CompoundStmt")
_BINARY = ("BinaryOperator", "CompoundAssignOperator")
_OPERANDS = ("DeclRefExpr", "MemberExpr", "ArraySubscriptExpr")
_LISTS = ("CallExpr", "InitListExpr", "DesignatedInitExpr", "DeclStmt", "Var")
_JUMP_TARGET = re.compile(r"\bgoto\s+(\w+)")
_ROLE_WEIGHTS = {"statement": 2.5, "condition": 3, "effect": 1.5, "value": 1}


def header(function: Node, name: str, parameters: Sequence[str]) -> str:
    rest = ["..."] * (function.kind == "VariadicFunction" and bool(parameters))
    return function.declaring(f"{name}({', '.join([*parameters, *rest]) or 'void'})")


def _within(statement: Node) -> Iterator[Node]:
    """The expressions and declarations in a statement, but not those in its substatements."""
    pending = [child for child in statement.children if child.role != "statement"]
    while pending:
        yield (node := pending.pop())
        pending += node.children


class Variant:
    """`statements` are those to keep, in the order of the text."""

    def __init__(self, tree: Tree, statements: Sequence[Node], random: Random) -> None:
        self._tree, self._statements, self._random = tree, statements, random
        self._inner = [node for statement in statements for node in _within(statement)]
        self._kept = {*statements, *self._inner}
        self._forms = Forms(tree, self._inner, random)
        self._sites: set[Node] = set()
        self._types: dict[Node, str] = {}
        self._substitutes: dict[Node, str] = {}
        self._parenthesised_share = 0.0

    def infer(self) -> None:
        """Replaces constants by the globals of `inferred_declarations`. Call it after `mutate`."""
        random, tree = self._random, self._tree
        for node in self._inner:
            if is_named_constant(node, tree.written(node)) and random.random() < 0.8:
                self._substitutes[node] = random.choice(CONSTANTS)
        for variable in tree.variables:
            if variable.category == "array" and not variable.children and random.random() < 0.7:
                self._types[variable] = variable_length(variable, random)

    def mutate(self, places: int, retyped_share: float) -> None:
        random, tree = self._random, self._tree
        nodes = [node for node in (*self._statements, *self._inner) if self._is_mutable(node)]
        if nodes:
            weights = [_ROLE_WEIGHTS[node.role] for node in nodes]
            self._sites = set(random.choices(nodes, weights, k=places))
        self._parenthesised_share = random.choice((0, 0, 0, 0, 0.1, 0.4))
        allows_reals = takes_reals("".join(map(tree.own_text, self._statements)))
        self._types = {
            variable: other_type(variable, random, allows_reals)
            for variable in tree.variables
            if random.random() < retyped_share
        }

    def _is_mutable(self, node: Node) -> bool:
        if node.role == "statement":
            # The last statement of a statement expression is its value.
            in_expression = any(outer.kind == "StmtExpr" for outer in node.ancestors())
            return node.kind not in _NOT_WRAPPED and not in_expression
        if node.role == "effect":
            return all(outer.kind != "StmtExpr" for outer in node.ancestors())
        # A literal 0 is left alone: it may be a null pointer, or end a `do { } while (0)`.
        is_fixed = node.kind in ("InitListExpr", "DesignatedInitExpr") or self._is_zero(node)
        return bool(node.role) and node.category in (*SCALARS, "record") and not is_fixed

    def _is_zero(self, node: Node) -> bool:
        return node.kind == "IntegerLiteral" and self._tree.written(node) == "0"

    def _is_inside(self, node: Node, kinds: Sequence[str]) -> bool:
        return any(outer.kind in kinds and outer in self._kept for outer in node.ancestors())

    def _exits(self, node: Node) -> list[str]:
        exits = [self._forms.returned(node, self._tree.function)]
        exits += ["break;"] * self._is_inside(node, (*_LOOPS, "SwitchStmt"))
        return exits + ["continue;"] * self._is_inside(node, _LOOPS)

    def _spliced(self, node: Node, children: Sequence[Node]) -> str:
        """The node's text, with the new text of each of `children`."""
        text, parts, at = self._tree.text, list[str](), node.begin
        for child in children:
            parts += text[at : child.begin], self._as_child(child, node)
            at = child.end
        return "".join(parts) + text[at : node.end]

    def _as_child(self, child: Node, parent: Node) -> str:
        if not child.category:
            if child in self._kept:
                return self._statement(child)
            return "" if parent.kind in ("CompoundStmt", *CASES) else "{}"
        new = self._expression(child)
        if parent.kind in _LISTS or (parent.name == "=" and child is parent.children[-1]):
            place = ASSIGNMENT
        elif not parent.category or parent.kind == "ParenExpr":
            place = COMMA
        else:
            place = precedence_of(child, self._tree.written(child))
        # The space keeps `- -x` from becoming `--x`.
        return (
            f"({new.text})" if new.precedence < place else " " * (child in self._sites) + new.text
        )

    def _as_from_macro(self, node: Node) -> Expression:
        """Writes an operand as a macro's expansion would have it: `(x)`, `(*p).m` or `(&s)->m`."""
        text = self._spliced(node, node.children)
        if node.kind != "MemberExpr" or self._random.random() < 0.6:
            return Expression(f"({text})")
        base = node.children[0]
        member = self._tree.text[base.end : node.end].strip()
        inner = self._forms.fitted(self._expression(base), UNARY)
        if member.startswith("->"):
            return Expression(f"(*{inner}).{member[2:]}")
        return Expression(f"(&{inner})->{member[1:]}" if member and base.is_assignable else text)

    def _expression(self, node: Node) -> Expression:
        forms = self._forms
        if node in self._substitutes:
            return Expression(self._substitutes[node])
        is_operand = node.kind in _OPERANDS and node.category != "other" and node not in self._sites
        if is_operand and self._random.random() < self._parenthesised_share:
            return self._as_from_macro(node)
        if node in self._sites and node.kind in _BINARY and self._random.random() < 0.3:
            left, right = map(self._expression, node.children)
            if (operator := forms.operator(node)) == ",":
                return forms.sequence(left, right)
            join = forms.binary if operator in PRECEDENCE else forms.assigned
            return join(left, operator, right)
        text = self._spliced(node, node.children)
        plain = Expression(text, precedence_of(node, self._tree.written(node)))
        if node not in self._sites:
            return plain
        change = {"condition": forms.condition, "effect": forms.effect}.get(node.role, forms.value)
        return change(node, plain)

    def _declared(self, variable: Node) -> str:
        return self._types.get(variable, variable.type).replace("@", variable.name)

    def _declaration(self, node: Node) -> str:
        values = [value for variable in node.children for value in variable.children]
        is_plain = not self._tree.written(node).startswith(("static", "extern"))
        is_alone = node.role == "statement" or len(node.children) == 1
        if not (is_plain and is_alone and self._types.keys() & node.children):
            return self._spliced(node, values)
        return " ".join(
            self._declared(variable)
            + "".join(f" = {self._as_child(value, variable)}" for value in variable.children)
            + ";"
            for variable in node.children
        )

    def _statement(self, node: Node) -> str:
        if node.kind == "DeclStmt":
            return self._declaration(node)
        if node.kind == "AttributedStmt":  # `fallthrough` must stand directly before a case.
            return ";"
        if node.kind in CASES and not self._is_inside(node, ["SwitchStmt"]):
            return self._as_child(node.children[0], node)
        if node.kind == "IfStmt" and len(node.children) == 3 and node.children[2] not in self._kept:
            test, then = (self._as_child(child, node) for child in node.children[:2])
            text = f"if ({test}) {then}"
        else:
            text = self._spliced(node, node.children)
        return self._forms.statement(node, text, self._exits(node)) if node in self._sites else text

    def _has_stray_jump(self) -> bool:
        targets = {"BreakStmt": (*_LOOPS, "SwitchStmt"), "ContinueStmt": _LOOPS}
        return any(
            node.kind in targets and not self._is_inside(node, targets[node.kind])
            for node in self._kept
        )

    def _body(self) -> str:
        """The kept statements, with a target for each jump that leaves them."""
        outermost = [node for node in self._statements if node.parent not in self._kept]
        if len(outermost) == 1 and outermost[0].kind == "CompoundStmt":
            outermost = [node for node in outermost[0].children if node in self._kept]
        body = " ".join(map(self._statement, outermost))
        if self._has_stray_jump():
            loop = self._random.choice(("while (is_unfinished()) {{ {} }}", "for (;;) {{ {} }}"))
            body = loop.format(body)
        placed = {
            self._tree.written(node).partition(":")[0].strip()
            for node in self._kept
            if node.kind == "LabelStmt"
        }
        ends_with_return = bool(outermost) and outermost[-1].kind == "ReturnStmt"
        missing = sorted(set(_JUMP_TARGET.findall(body)) - placed)
        last = self._forms.returned(self._tree.body, self._tree.function)
        if not ends_with_return and outermost and self._tree.function.category != "void":
            body += f" {self._forms.returned(outermost[-1], self._tree.function)}"
        return body + "".join(f" {label}: {last}" for label in missing)

    def text(self, name: str) -> str:
        """One line. Variables whose declarations were left out become parameters."""
        body, tree = self._body(), self._tree
        used, is_whole = names_in(body), len(self._statements) == len(tree.statements)
        begin = self._statements[0].begin if self._statements else 0
        end = self._statements[-1].end if self._statements else tree.body.end
        outside = {
            variable.name: variable
            for variable in tree.variables
            if variable not in self._kept
            and (variable.name in used or is_whole)
            and variable.begin < end
            and begin < scope_of(variable).end
        }.values()
        # Arrays and records stay local. As parameters they would decay, or be passed by value.
        own = [one for one in outside if one.kind == "Var" and one.category not in SCALARS]
        parameters = [self._declared(one) for one in outside if one not in own]
        declared = "".join(f"{self._declared(one)}; " for one in own)
        return f"{header(tree.function, name, parameters)} {{ {declared}{body} }}"
