"""Random expressions. Each form that C allows at a type may stand wherever that type is wanted."""

from abc import abstractmethod
from collections.abc import Callable

from codegen_ll.preprocessing.generator.declarations import CHAR, DOUBLE, INT, VOID, Type
from codegen_ll.preprocessing.generator.intrinsics import Builtins
from codegen_ll.preprocessing.generator.places import Wanted, kinds, points_at_data
from codegen_ll.preprocessing.generator.syntax import (
    CONDITIONAL,
    LOGICAL_OR,
    POSTFIX,
    UNARY,
    Choice,
    Expression,
)

_COMPARISONS = "== == != != < > <= >="
_UPDATES = {"pointer": "+= -=", "real": "+= -= *= /=", "complex": "+= -="}
_INTEGER_UPDATES = "+= += -= |= &= ^= *= /= %= <<= >>="
_IS_INTEGER = kinds("integer", "bits", "atomic")
Choices = list[Choice[Expression]]


def _usable_as(of: Type) -> Wanted:
    if of.kind in ("pointer", "record"):
        return lambda one: one == of
    return _IS_INTEGER if _IS_INTEGER(of) else kinds(of.kind)


class Expressions(Builtins):
    has_rest = False
    """Whether `rest`, a `va_list`, is in scope."""

    @abstractmethod
    def statement_expression(self, last: Callable[[], Expression]) -> Expression: ...

    def value(self, of: Type, depth: int) -> Expression:
        """A random expression.

        A pointer or a record has exactly the type `of`. A number has any type of the same kind,
        such as any integer type.
        """
        if depth < 0 and _IS_INTEGER(of):
            return self.literal() if self.random.random() < 0.3 else self._plain_integer()
        own = {
            "real": self._reals,
            "complex": self._complexes,
            "pointer": self._pointers,
            "record": self._records,
        }.get(of.kind, self._integers)
        return self.one_of(*own(of, depth), *self._at_any_type(of, depth))

    def _plain_integer(self) -> Expression:
        return self.read(_IS_INTEGER, -1) or self.literal()

    def converted(self, of: Type, depth: int) -> Expression:
        """What may be assigned, passed or returned as `of`, with any implicit conversion."""
        is_pointer, chance = of.kind == "pointer", self.random.random()
        if of.kind == "record":
            return self.value(of, depth)
        if chance < 0.1:
            return Expression("0") if is_pointer else Expression(self.pick("0 0 -1"), UNARY)
        if of.kind in ("pointer", "integer") and self.file.often("loose", 0.25):
            return self.value(INT if is_pointer else self.some_pointer(), depth)
        if is_pointer and chance < 0.2:
            return self.value(self.file.pointer_to(VOID), depth)
        if not is_pointer and self.file.often("real", 0.25):
            return self.value(INT if of.kind == "real" else DOUBLE, depth)
        return self.value(of, depth)

    def _at_any_type(self, of: Type, depth: int) -> Choices:
        wanted = _usable_as(of)
        constants = [name for name, one in self.file.constants if wanted(one)]

        def again() -> Expression:
            return self.value(of, depth - 1)

        choices: Choices = [
            (10 if depth < 2 else 4, lambda: self.read(wanted, depth)),
            (0.3 * bool(constants), lambda: Expression(self.random.choice(constants))),
            (3 * self.has_rest, lambda: self.next_argument(of)),
        ]
        deeper: Choices = [
            (2.5, lambda: self.call(wanted, depth)),
            (1.6, lambda: self.conditional(self.condition(depth - 1), again(), again())),
            (0.8, lambda: self.sequence(self.effect(depth - 1), again())),
            (1.4, lambda: self.assignment(wanted, depth)),
            (0.2, lambda: self.statement_expression(again)),
            (0.2, lambda: self._member_of_result(wanted, depth)),
        ]
        return choices + deeper * (depth > 0)

    def next_argument(self, of: Type) -> Expression:
        """A narrower number is promoted when it is passed."""
        names = {"integer": "int int int unsigned long", "real": "double"}.get(of.kind)
        is_plain = of.kind in ("pointer", "record", "complex")
        return Expression(
            f"__builtin_va_arg(rest, {of.name if is_plain else self.pick(names or 'int')})"
        )

    def _member_of_result(self, wanted: Wanted, depth: int) -> Expression | None:
        record = self.random.choice(self.file.records)
        member, of = self.random.choice(record.members)
        call = wanted(of) and self.call(lambda one: one == record, depth)
        return self.suffixed(call, f".{member}") if call else None

    def call(self, wanted: Wanted, depth: int) -> Expression | None:
        callee, signature = None, self.random.choice(self.file.callbacks)
        if self.random.random() < 0.15 and signature.inner:
            pointer, signature = signature, signature.inner
            if wanted(signature.inner or VOID):
                callee = self.read(lambda one: one == pointer)
            if callee and self.random.random() < 0.3:
                callee = self.prefixed("*", callee)
        elif fitting := [one for one in self.file.functions if wanted(one[1].inner or VOID)]:
            name, signature = self.random.choice(fitting)
            callee = Expression(name)
        if not callee:
            return None
        arguments = [self.converted(of, depth - 1) for _, of in signature.members]
        extra = signature.variadic * self.random.randrange(3)
        arguments += [self.value(self.file.value_type(), depth - 1) for _ in range(extra)]
        return self.called(self.fitted(callee, POSTFIX), *arguments)

    def assignment(self, wanted: Wanted, depth: int) -> Expression | None:
        """A plain or compound assignment, an increment or a decrement."""
        if not (found := self.place(wanted, depth)):
            return None
        (place, of), chance = found, self.random.random()
        if of.kind == "record" or (of.kind == "pointer" and not points_at_data(of)) or chance < 0.6:
            return self.assigned(place, "=", self.converted(of, depth - 1))
        if of.kind != "complex" and chance < 0.76:
            return self.stepped(place)
        operator = self.pick(_UPDATES.get(of.kind, _INTEGER_UPDATES))
        if of.kind == "integer" and operator[0] in "+-*/" and self.file.often("real", 0.2):
            of = DOUBLE
        if operator in ("<<=", ">>="):
            return self.assigned(place, operator, self._shift(depth))
        return self.assigned(
            place, operator, self.value(INT if of.kind == "pointer" else of, depth - 1)
        )

    def _cast(self, of: Type, operand: Expression) -> Expression:
        return self.prefixed(f"({of.name})", operand)

    def _pair(self, of: Type, operators: str, depth: int) -> Expression:
        """A binary expression. Its operands differ in depth, to give chains as well as trees."""
        left, right = self.random.sample([depth - 1, self.random.randrange(-1, max(depth, 0))], 2)
        return self.binary(self.value(of, left), operators, self.value(of, right))

    def _shift(self, depth: int) -> Expression:
        """A constant count is below 32, since a larger one is undefined for an `int`."""
        variable = self.random.random() < 0.4 and self.read(_IS_INTEGER, depth - 1)
        return variable or Expression(self.pick("1 1 2 3 4 5 8 12 16 24 31"))

    def _integers(self, _: Type, depth: int) -> Choices:
        def operand() -> Expression:
            return self.value(INT, depth - 1)

        def cast(source: Type) -> Expression:
            return self._cast(self.file.integer(), self.value(source, depth - 1))

        def difference() -> Expression | None:
            pointer = self.some_pointer()
            return self._pair(pointer, "-", depth) if points_at_data(pointer) else None

        def or_else() -> Expression:
            return Expression(
                f"{self.fitted(operand(), LOGICAL_OR)} ?: {self.literal().text}", CONDITIONAL
            )

        deeper: Choices = [
            (7, lambda: self._pair(INT, "+ + + - - * * / % & & | ^", depth)),
            (2.1, lambda: self.binary(operand(), "+ - * / & & |", self.literal())),
            (1.6, lambda: self.binary(operand(), "<< >> >>", self._shift(depth))),
            (3, lambda: cast(INT)),
            (2, lambda: cast(DOUBLE) if self.file.often("real", 1) else None),
            (0.3, lambda: cast(self.some_pointer())),
            (1.6, lambda: self._truth(depth)),
            (1, lambda: self.prefixed(self.pick("- - - ~ ~ +"), operand())),
            (0.8, difference),
            (0.1, lambda: self.suffixed(Expression('"digits"'), f"[{self.index(0).text}]")),
            (0.05, or_else),
            (4, lambda: self.atomic_value() if self.file.often("atomic", 0.8) else None),
            (0.4, lambda: self.integer_builtin(depth)),
        ]
        return [(3.5, self.literal), (0.5, lambda: Expression("0")), *deeper * (depth > 0)]

    def _reals(self, of: Type, depth: int) -> Choices:
        def part(place: Expression) -> Expression:
            return self.prefixed(self.pick("__real__ __imag__"), place)

        def operand(kind: Type) -> Expression:
            return self.value(kind, depth - 1)

        left, right = self.random.sample([DOUBLE, self.random.choice((DOUBLE, DOUBLE, INT))], 2)
        deeper: Choices = [
            (12, lambda: self.binary(operand(left), "+ + - * * /", operand(right))),
            (2, lambda: self._cast(self.file.real(), operand(left))),
            (1, lambda: self.prefixed("-", operand(of))),
            (1.5, lambda: self.real_builtin(depth)),
        ]
        return [
            (3, lambda: Expression(self.pick("0.5 1.0 0.0 2.5f 1.0f 100.0 1e6"))),
            ("complex" in self.file.rich_in, lambda: self.at(kinds("complex"), part)),
            *deeper * (depth > 0),
        ]

    def _complexes(self, of: Type, depth: int) -> Choices:
        return [
            (1, lambda: self.value(DOUBLE, 0)),
            (6 * (depth > 0), lambda: self._pair(of, "+ + - - * /", depth)),
        ]

    def _pointers(self, of: Type, depth: int) -> Choices:
        def is_pointee(one: Type) -> bool:
            return one == of.inner

        def moved() -> Expression:
            pointer, count = self.value(of, depth - 1), self.index(depth - 1)
            if self.random.random() < 0.12:
                return self.binary(count, "+", pointer)
            return self.binary(pointer, "+ + + -", count)

        def decayed() -> Expression | None:
            return self.read(lambda one: one.kind == "array" and one.inner == of.inner, depth)

        def cast(operand: Expression | None) -> Expression | None:
            return operand and self._cast(of, operand)

        addressable = kinds("record", "integer", "pointer", "array")
        return [
            (5, lambda: self.address(is_pointee, depth)),
            (2, decayed),
            (3 * (of.inner == CHAR), lambda: Expression(self.pick('"text" "" "%d\\n"'))),
            (1.5, lambda: cast(self.read(kinds("pointer", "array"), depth))),
            (1, lambda: cast(self.address(addressable, depth))),
            (0.3, lambda: cast(Expression("0"))),
            (1.5 * (depth > 0), lambda: cast(self.value(self.some_pointer(), depth - 1))),
            (0.3 * (depth > 0), lambda: cast(self.value(INT, depth - 1))),
            (0.15 * (depth > 0), lambda: cast(self.memory_builtin(depth))),
            (3 * (depth > 0 and points_at_data(of)), moved),
        ]

    def _records(self, of: Type, depth: int) -> Choices:
        pointer = self.file.pointer_to(of)
        return [
            (0.5, lambda: Expression(f"({of.name}){self.initialiser(of)}")),
            (3 * (depth > 0), lambda: self.call(_usable_as(of), depth)),
            (1, lambda: self.prefixed("*", self.value(pointer, 0))),
        ]

    def initialiser(self, of: Type, depth: int = 0) -> str:
        """A braced list for an array or a record, and an expression for anything else."""
        if of.kind not in ("array", "record") or (of.kind == "record" and depth < 0):
            if of.kind == "record":
                return "{0}"
            return self.listed(self.converted(of, depth))
        chance = self.random.random()
        if chance < 0.2:
            return "{0}"
        if of.inner:
            parts = [self.initialiser(of.inner, -1) for _ in range(self.random.choice((1, 2, 3)))]
        elif chance < 0.6:
            chosen = self.random.sample(
                of.members, min(len(of.members), self.random.choice((1, 2, 3)))
            )
            parts = [f".{name} = {self.initialiser(one, -1)}" for name, one in chosen]
        else:
            first = of.members[: 4 if chance < 0.9 and len(of.members) < 4 else 1]
            parts = [self.initialiser(one, -1) for _, one in first]
        return f"{{{', '.join(parts)}}}"

    def braced(self, of: Type, is_constant: bool, most: int = 8) -> str:
        """A list without designators, in which many parts are zero and the last may be missing."""
        if of.kind not in ("array", "record"):
            if self.random.random() < 0.25 or (is_constant and of.kind == "pointer"):
                return self.pick('0 0 0 "text"') if of.inner == CHAR else "0"
            return self.literal().text if is_constant else self.initialiser(of, 0)
        if of.inner == CHAR and self.random.random() < 0.4:
            return f'"{"a few more words"[: self.random.randrange(min(of.length, 10) + 1)]}"'
        parts = [of.inner] * of.length if of.inner else [one for _, one in of.members]
        count = self.random.choice((1, self.random.randint(1, most), most))
        return f"{{{', '.join(self.braced(one, is_constant, 2) for one in parts[:count])}}}"

    def _comparison(self, depth: int) -> Expression:
        def with_pointer(other: Callable[[Type], Expression], operators: str) -> Expression:
            pointer = self.some_pointer()
            return self.binary(self.value(pointer, depth - 1), operators, other(pointer))

        return self.one_of(
            (5, lambda: self._pair(INT, _COMPARISONS, depth)),
            (5, lambda: self.binary(self.value(INT, depth - 1), _COMPARISONS, self.index(-1))),
            (
                6,
                lambda: (
                    self._pair(DOUBLE, _COMPARISONS, depth) if self.file.often("real", 1) else None
                ),
            ),
            (
                2,
                lambda: with_pointer(lambda _: Expression(self.pick("(void*)0 0"), UNARY), "== !="),
            ),
            (1.5, lambda: with_pointer(lambda of: self.converted(of, depth - 1), _COMPARISONS)),
        )

    def _truth(self, depth: int) -> Expression:
        """An expression whose value is 0 or 1."""

        def inner() -> Expression:
            return self.condition(depth - 1)

        return self.one_of(
            (8, lambda: self._comparison(depth)),
            (6 * (depth > 0), lambda: self.binary(inner(), "&& ||", inner())),
            (3, lambda: self.prefixed("!", inner())),
            (0.4, lambda: self.prefixed("!!", inner())),
            (0.4 * (depth > 0), lambda: self.binary(inner(), "!= != ==", Expression("0"))),
            (0.3 * (depth > 0), lambda: self.prefixed("(_Bool)", inner())),
        )

    def condition(self, depth: int) -> Expression:
        def arm() -> Expression:
            return self.one_of(
                (2, lambda: self._truth(depth - 1)),
                (1, lambda: self.value(INT, depth - 1)),
                (2, constant),
                (1, lambda: self.sequence(self.effect(depth - 2), constant())),
            )

        def constant() -> Expression:
            return Expression(self.pick("0 1"))

        def expected() -> Expression:
            return self.called("__builtin_expect", self._truth(depth - 1), constant())

        scalar = self.file.number() if self.random.random() < 0.6 else self.some_pointer()
        deeper: Choices = [
            (1.5, lambda: self.conditional(self.condition(depth - 1), arm(), arm())),
            (0.8, lambda: self.sequence(self.effect(depth - 1), arm())),
            (0.6, expected),
        ]
        return self.one_of(
            (10 if depth > 0 else 4 * (depth == 0), lambda: self._truth(depth)),
            (4, lambda: self.value(scalar, min(depth, 1))),
            (0.25, constant),
            *deeper * (depth > 0),
        )

    def failure(self) -> Expression:
        """A call that does not return."""
        return Expression(self.pick('die("a") die("a") __builtin_trap() __builtin_unreachable()'))

    def effect(self, depth: int) -> Expression:
        """An expression whose value is not used."""
        assignable = kinds("integer", "bits", "real", "complex", "atomic", "pointer", "record")

        def again() -> Expression:
            return self.effect(depth - 1)

        def nothing() -> Expression:
            return Expression("(void)0", UNARY)

        def arm() -> Expression:
            return self.one_of(
                (2, nothing), (1, self.failure), (3, lambda: self._cast(VOID, again())),
                (1, lambda: self.sequence(again(), self.one_of((1, nothing), (1, self.failure)))),
            )  # fmt: skip

        def submitted() -> Expression:
            address = self._cast(self.file.pointer_to(INT), self.value(self.some_pointer(), 0))
            return self.called("submit", self.value(INT, 0), address, self.value(INT, 0))

        def printed() -> Expression:
            return self.called(
                "printf", Expression('"%d"'), self.value(self.file.value_type(), depth)
            )

        deeper: Choices = [
            (1, lambda: self.sequence(again(), again())),
            (0.7, lambda: self.conditional(self.condition(depth - 1), arm(), arm())),
            (0.3, lambda: self.binary(self.condition(depth - 1), "&& ||", self.value(INT, depth))),
            (0.3, lambda: self.value(self.file.value_type(), depth)),
            (0.6, lambda: self._cast(VOID, self.value(self.file.value_type(), depth))),
            (0.3, lambda: self.statement_expression(nothing)),
            (0.7, lambda: self.memory_builtin(depth)),
            (0.4, printed),
            (0.12, submitted),
            (5, lambda: self.atomic_effect() if self.file.often("atomic", 1) else None),
            (0.03, self.prefetch),
        ]
        return self.one_of(
            (12, lambda: self.assignment(assignable, depth)),
            (4, lambda: self.call(lambda _: True, depth)),
            (0.3, nothing),
            *deeper * (depth > 0),
        )
