"""Puts expressions together, with the parentheses that C needs and some that it does not."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

COMMA, ASSIGNMENT, CONDITIONAL, LOGICAL_OR, UNARY, POSTFIX = 0, 1, 2, 3, 13, 14
_BINARY = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {
    operator: precedence
    for precedence, operators in enumerate(_BINARY, LOGICAL_OR)
    for operator in operators.split()
}
type Choice[Made] = tuple[float, Callable[[], Made | None]]
"""A weight, and a maker that gives None if the scope has nothing that it could use."""


class Expression(NamedTuple):
    text: str
    precedence: int = POSTFIX


class Syntax:
    def __init__(self, random: Random) -> None:
        self.random = random
        # Hand-written code has few spare parentheses, and an expanded macro has many.
        self.spare_parentheses = random.choice((0.0, 0.0, 0.03, 0.1, 0.25, 0.4))

    def one_of[Made](self, *choices: Choice[Made]) -> Made:
        weights = [weight for weight, _ in choices]
        while (made := self.random.choices(choices, weights)[0][1]()) is None:
            pass
        return made

    def pick(self, words: str) -> str:
        return self.random.choice(words.split())

    def fitted(self, operand: Expression, precedence: int = COMMA) -> str:
        """The operand's text, for a place that binds as tightly as `precedence`."""
        pairs = int(operand.precedence < precedence)
        while self.random.random() < self.spare_parentheses:
            pairs += 1
        return "(" * pairs + operand.text + ")" * pairs

    def prefixed(self, operator: str, operand: Expression) -> Expression:
        return Expression(f"{operator} {self.fitted(operand, UNARY)}", UNARY)

    def suffixed(self, operand: Expression, operator: str) -> Expression:
        return Expression(self.fitted(operand, POSTFIX) + operator)

    def stepped(self, place: Expression) -> Expression:
        operator = self.pick("++ ++ --")
        is_prefix = self.random.random() < 0.35
        return self.prefixed(operator, place) if is_prefix else self.suffixed(place, operator)

    def binary(self, left: Expression, operators: str, right: Expression) -> Expression:
        operator = self.pick(operators)
        precedence = PRECEDENCE[operator]
        text = f"{self.fitted(left, precedence)} {operator} {self.fitted(right, precedence + 1)}"
        return Expression(text, precedence)

    def assigned(self, place: Expression, operator: str, value: Expression) -> Expression:
        text = f"{self.fitted(place, UNARY)} {operator} {self.fitted(value, ASSIGNMENT)}"
        return Expression(text, ASSIGNMENT)

    def conditional(self, test: Expression, yes: Expression, no: Expression) -> Expression:
        arms = f"{self.fitted(yes)} : {self.fitted(no, CONDITIONAL)}"
        return Expression(f"{self.fitted(test, LOGICAL_OR)} ? {arms}", CONDITIONAL)

    def sequence(self, first: Expression, second: Expression) -> Expression:
        return Expression(f"{self.fitted(first)}, {self.fitted(second, ASSIGNMENT)}", COMMA)

    def listed(self, *parts: Expression) -> str:
        return ", ".join(self.fitted(part, ASSIGNMENT) for part in parts)

    def called(self, callee: str, *arguments: Expression) -> Expression:
        return Expression(f"{callee}({self.listed(*arguments)})")
