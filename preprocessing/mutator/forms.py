"""Rewrites an expression or a statement at random, with operands copied from the same function."""

from collections.abc import Callable, Sequence
from random import Random

from codegen_ll.preprocessing.generator.syntax import (
    ASSIGNMENT,
    CONDITIONAL,
    POSTFIX,
    PRECEDENCE,
    UNARY,
    Choice,
    Expression,
    Syntax,
)
from codegen_ll.preprocessing.mutator.retyping import integer_type
from codegen_ll.preprocessing.mutator.tree import Node, Tree, names_in

NUMBERS = ("integer", "real")
SCALARS = (*NUMBERS, "pointer")
_LONGEST_OPERAND = 40
"""In characters."""
_TRIES = 6
_COMPARISONS = "== != < > <= >="
_ARITHMETIC = {"integer": "+ + - - * / % & | ^ << >>", "real": "+ - * /", "pointer": "+ + -"}
_NOTHING = Expression("(void)0", UNARY)


def precedence_of(node: Node, text: str) -> int:
    if node.kind in ("BinaryOperator", "CompoundAssignOperator"):
        return 0 if node.name == "," else PRECEDENCE.get(node.name, ASSIGNMENT)
    if node.kind.endswith("ConditionalOperator"):
        return CONDITIONAL
    if node.kind == "UnaryOperator":
        return UNARY if text.startswith(node.name) else POSTFIX
    return UNARY if node.kind in ("CStyleCastExpr", "UnaryExprOrTypeTraitExpr") else POSTFIX


class Forms(Syntax):
    """`operands` are the expressions that may be copied to other places."""

    def __init__(self, tree: Tree, operands: Sequence[Node], random: Random) -> None:
        super().__init__(random)
        self.spare_parentheses /= 2
        self._tree, self._site = tree, tree.body
        self._locals = {variable.name for variable in tree.variables}
        self._operands = [
            node
            for node in operands
            if node.category
            and (node.role in ("value", "condition") or node.is_assignable)
            and node.kind not in ("Var", "InitListExpr", "DesignatedInitExpr")
            and node.end - node.begin <= _LONGEST_OPERAND
        ]

    def _borrowed(self, wanted: Callable[[Node], bool]) -> tuple[Expression, Node] | None:
        """One of the operands whose variables are all in scope here."""
        fitting = [node for node in self._operands if node is not self._site and wanted(node)]
        hidden = self._locals - self._tree.visible_at(self._site).keys()
        for node in self.random.sample(fitting, min(len(fitting), _TRIES)):
            text = self._tree.written(node)
            if hidden.isdisjoint(names_in(text)):
                return Expression(text, precedence_of(node, text)), node
        return None

    def _differ(self, one: Node, other: Node) -> bool:
        return self._tree.written(one) != self._tree.written(other)

    def _constant(self, category: str) -> Expression:
        choices = {"integer": "0 1 1 2 7 8 -1 100 255 1u 16L", "real": "0.0 1.0 0.5 2.5f 1 0"}
        return Expression(self.pick(choices.get(category, "0 (void*)0")), UNARY)

    def _number(self, category: str = "integer") -> Expression:
        found = self.random.random() < 0.65 and self._borrowed(lambda one: one.category == category)
        return found[0] if found else self._constant(category)

    def _like(self, node: Node) -> Expression:
        """A value of a type that could replace `node`."""
        if node.category in NUMBERS:
            return self._number(node.category)
        if found := self._borrowed(lambda one: one.type == node.type and self._differ(one, node)):
            return found[0]
        if node.category == "pointer":
            return self._constant("pointer")
        return Expression(f"({node.declaring()}){{0}}")

    def _place_for(self, node: Node) -> Expression | None:
        def fits(one: Node) -> bool:
            is_alike = one.category == node.category and node.category in NUMBERS
            is_alike |= one.type == node.type
            return one.is_assignable and is_alike and self._differ(one, node)

        found = self._borrowed(fits)
        return found and found[0]

    def _test(self) -> Expression:
        if self.random.random() < 0.5 and (
            found := self._borrowed(lambda n: n.role == "condition")
        ):
            return found[0]
        if not (found := self._borrowed(lambda one: one.category in SCALARS)):
            return self._constant("integer")
        value, node = found
        return self.one_of(
            (1, lambda: value),
            (1, lambda: self.prefixed("!", value)),
            (2, lambda: self.binary(value, _COMPARISONS, self._like(node))),
        )

    def _effect(self) -> Expression:
        found = self._borrowed(lambda one: one.is_assignable and one.category in SCALARS)
        if not found:
            return _NOTHING
        place, node = found
        return self.one_of(
            (3, lambda: self.assigned(place, "=", self._like(node))),
            (node.category in NUMBERS, lambda: self.stepped(place)),
            (node.category in NUMBERS, lambda: self.assigned(place, "+=", self._number())),
            (0.5, lambda: self.prefixed("(void)", place)),
        )

    def _either_way(
        self, make: Callable[[Expression, Expression], Expression], *parts: Expression
    ) -> Expression:
        return make(*self.random.sample(parts, 2))

    def _at_any_type(self, node: Node, value: Expression) -> list[Choice[Expression]]:
        def chosen(one: Expression, other: Expression) -> Expression:
            return self.conditional(self._test(), one, other)

        def stored() -> Expression | None:
            place = self._place_for(node)
            updates = node.category in NUMBERS and self.random.random() < 0.3
            return place and self.assigned(place, self.pick("+= -= *=" if updates else "="), value)

        def in_block() -> Expression:
            if self.random.random() < 0.5:
                return Expression(f"({{ {self.fitted(self._effect())}; {self.fitted(value)}; }})")
            name = f"held{node.begin}_{node.end}"
            return Expression(f"({{ {node.declaring(name)} = {self.listed(value)}; {name}; }})")

        return [
            (3, lambda: self._either_way(chosen, value, self._like(node))),
            (1.2, lambda: self.sequence(self._effect(), value)),
            (2.5, stored),
            (0.7, in_block),
            (1, lambda: Expression(f"({value.text})")),
        ]

    def value(self, node: Node, value: Expression) -> Expression:
        self._site = node
        is_number, is_pointer = node.category in NUMBERS, node.category == "pointer"
        is_integer = node.category == "integer"

        def combined(one: Expression, other: Expression) -> Expression:
            return self.binary(one, _ARITHMETIC[node.category], other)

        def converted() -> Expression:
            between = integer_type(self.random) if is_integer else self.pick("float double")
            if self.random.random() < 0.15:  # There and back, through the other kind of number.
                other = self.pick("float double") if is_integer else integer_type(self.random)
                return self.prefixed(f"({between})", self.prefixed(f"({other})", value))
            return self.prefixed(f"({between})", value)

        def through(cast: str, operators: str) -> Expression:
            moved = self.binary(self.prefixed(cast, value), operators, self._number())
            return self.prefixed(f"({node.declaring()})", moved)

        return self.one_of(
            *self._at_any_type(node, value),
            (3 * is_number, converted),
            (3 * is_number, lambda: self._either_way(combined, value, self._like(node))),
            (
                0.8 * is_number,
                lambda: self.prefixed(self.pick("- ~" if is_integer else "-"), value),
            ),
            (1.5 * is_integer, lambda: self._logical(value)),
            (1.5 * is_integer, lambda: self.binary(value, _COMPARISONS, self._number())),
            (1.5 * (is_number and node.is_assignable), lambda: self.stepped(value)),
            (1 * is_pointer, lambda: self.prefixed(f"({node.declaring()})", value)),
            (0.8 * is_pointer, lambda: through("(char *)", "+ + -")),
            (0.3 * is_pointer, lambda: through("(unsigned long)", "+ & |")),
        )

    def _logical(self, test: Expression) -> Expression:
        def joined(one: Expression, other: Expression) -> Expression:
            return self.binary(one, "&& ||", other)

        return self.one_of(
            (4, lambda: self._either_way(joined, test, self._test())),
            (2, lambda: self.prefixed(self.pick("! ! ! !!"), test)),
        )

    def condition(self, node: Node, test: Expression) -> Expression:
        self._site = node

        def arm() -> Expression:
            constant = Expression(self.pick("0 1"))
            return self.one_of(
                (2, self._test),
                (2, lambda: constant),
                (1.5, lambda: self.sequence(self._effect(), constant)),
            )

        def expected() -> Expression:
            truth = self.prefixed(self.pick("!! !! !"), test)
            if self.random.random() < 0.3:
                truth = self.binary(test, "!=", Expression("0"))
            return self.called("__builtin_expect", truth, Expression(self.pick("0 1")))

        return self.one_of(
            *self._at_any_type(node, test),
            (9, lambda: self._logical(test)),
            (3, lambda: self.conditional(test, arm(), arm())),
            (1, lambda: self.binary(test, "!= ==", Expression("0"))),
            (0.8, expected),
        )

    def effect(self, node: Node, effect: Expression) -> Expression:
        """Rewrites an expression whose value is not used."""
        self._site, discarded = node, self.prefixed("(void)", effect)
        has_value = node.category in SCALARS

        def chosen(one: Expression, other: Expression) -> Expression:
            return self.conditional(self._test(), one, other)

        def guarded() -> Expression:
            valued = effect if has_value else self.sequence(effect, Expression(self.pick("0 1")))
            return self.binary(self._test(), "&& ||", valued)

        def stored() -> Expression | None:
            place = self._place_for(node)
            return place and self.assigned(place, "=", effect)

        return self.one_of(
            (1, lambda: discarded),
            (2, lambda: self._either_way(chosen, discarded, _NOTHING)),
            (has_value, lambda: self._either_way(chosen, effect, self._like(node))),
            (2, lambda: self._either_way(self.sequence, effect, self._effect())),
            (1, guarded),
            (2 * (node.category != "void"), stored),
        )

    def operator(self, node: Node) -> str:
        """Another operator that takes the same operands."""
        kinds = {child.category for child in node.children}
        arithmetic = _ARITHMETIC["integer" if kinds == {"integer"} else "real"]
        if node.name in ("&&", "||"):
            return self.pick("&& ||")
        if node.name in _COMPARISONS.split():
            return self.pick(_COMPARISONS)
        if node.name == "," or not kinds <= {*NUMBERS}:
            return node.name
        return self.pick(arithmetic) + "=" * (node.name not in PRECEDENCE)

    def statement(self, node: Node, text: str, exits: Sequence[str]) -> str:
        """`exits` are the statements that may leave this place, such as `break;`."""
        self._site = node

        def test() -> str:
            return self.fitted(self._test())

        def other() -> str:
            leaves = self.random.random() < 0.5
            return self.random.choice(exits) if leaves else f"{self.fitted(self._effect())};"

        def loop_body() -> str:
            early = f"if ({test()}) {self.pick('break; continue;')}"
            return f"{{ {' '.join(self.random.sample([text, early], 2))} }}"

        def switch() -> str | None:
            subject = self._borrowed(lambda one: one.category == "integer" and one.is_assignable)
            arms = [f"{text} {self.pick('break; break; ;')}", other()]
            labels = self.random.sample(["case 0:", "case 1:", "case 5: case 9:", "default:"], 2)
            self.random.shuffle(arms)
            cases = " ".join(f"{label} {arm}" for label, arm in zip(labels, arms, strict=True))
            return subject and f"switch ({self.fitted(subject[0])}) {{ {cases} }}"

        return self.one_of(
            (3, lambda: f"do {{ {text} }} while (0);"),
            (1, lambda: f"do {loop_body()} while (0);"),
            (2, lambda: f"if ({test()}) {{ {text} }}"),
            (1.5, lambda: f"if ({test()}) {{ {text} }} else {other()}"),
            (1.5, lambda: f"if ({test()}) {other()} else {text}"),
            (1.5, lambda: f"{{ if ({test()}) {other()} {text} }}"),
            (0.7, lambda: f"{{ {text} {other()} }}"),
            (0.8, lambda: f"while ({test()}) {self.random.choice((text, loop_body()))}"),
            (0.8, lambda: f"for (; {test()}; {self.fitted(self._effect())}) {loop_body()}"),
            (0.4, lambda: f"for (;;) {loop_body()}"),
            (0.5, lambda: f"do {{ {text} }} while ({test()});"),
            (0.8, switch),
            (0.3 * (node.kind == "ExprStmt"), lambda: f"({{ {text} }});"),
        )

    def returned(self, site: Node, function: Node) -> str:
        self._site = site
        if function.category == "void":
            return "return;"
        return f"return {self.fitted(self._like(function))};"
