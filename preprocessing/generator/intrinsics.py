"""Random calls of builtins and of the library functions that Clang turns into instructions."""

from codegen_ll.preprocessing.generator.declarations import (
    CHAR,
    DOUBLE,
    INT,
    VOID,
    is_word,
)
from codegen_ll.preprocessing.generator.places import Places, Wanted, kinds
from codegen_ll.preprocessing.generator.syntax import POSTFIX, Expression

_BIT_BUILTINS = (
    "clz clzl clzll ctz ctzl ctzll popcount popcountl popcountll ffs abs labs bswap16 bswap32 "
    "bswap64"
)
_ASSEMBLY = (
    '__asm__ volatile("" : : : "memory");',
    '__asm__ volatile("pause");',
    '__asm__("" : "+r"({}));',
    '__asm__ volatile("" : : "r"({}) : "memory");',
    '__asm__("mov %1, %0" : "=r"({}) : "r"({}));',
    '__asm__ volatile("" : "=m"({}) : "r"({}) : "cc");',
    '__asm__ volatile("" : "=a"({}) : "0"({}), "m"({}));',
)


class Builtins(Places):
    def _on_address(self, wanted: Wanted, callee: str, *rest: Expression) -> Expression | None:
        address = self.address(wanted)
        return address and self.called(callee, address, *rest)

    def _order(self) -> Expression:
        return Expression(self.pick("__ATOMIC_RELAXED __ATOMIC_SEQ_CST"))

    def atomic_value(self) -> Expression | None:
        order, value, change = self._order(), self.value(INT, 0), self.pick("add add sub or and")
        is_atomic = kinds("atomic")
        call = self.random.choice((
            (is_atomic, "__c11_atomic_load", order),
            (is_atomic, "__c11_atomic_exchange", value, order),
            (is_atomic, f"__c11_atomic_fetch_{change}", value, order),
            (is_word, "__atomic_load_n", order),
            (is_word, self.pick(f"__atomic_fetch_{change} __atomic_{change}_fetch"), value, order),
            (is_word, self.pick(f"__sync_fetch_and_{change} __sync_{change}_and_fetch"), value),
            (is_word, f"__sync_{self.pick('bool val')}_compare_and_swap", value, self.literal()),
        ))  # fmt: skip
        return self._on_address(*call)

    def atomic_effect(self) -> Expression:
        stored = self.value(INT, 1), self._order()
        return self.one_of(
            (3, self.atomic_value),
            (2, lambda: self._on_address(kinds("atomic"), "__c11_atomic_store", *stored)),
            (1, lambda: self._on_address(is_word, "__atomic_store_n", *stored)),
            (0.3, lambda: self.called("__sync_synchronize")),
        )

    def integer_builtin(self, depth: int) -> Expression:
        def overflow(place: Expression) -> Expression:
            callee = f"__builtin_{self.pick('add sub mul')}_overflow"
            return self.called(callee, place, place, self.prefixed("&", place))

        def classified(real: Expression) -> Expression:
            return self.called(f"__builtin_{self.pick('isnan isinf_sign isfinite signbit')}", real)

        callee = f"__builtin_{self.pick(_BIT_BUILTINS)}"
        return self.one_of(
            (4, lambda: self.called(callee, self.value(INT, depth - 1))),
            (0.7, lambda: self.at(is_word, overflow)),
            (2, lambda: self.at(kinds("real"), classified)),
        )

    def real_builtin(self, depth: int) -> Expression:
        unary = "fabs fabs floor ceil sqrt round trunc rint fabsf floorf ceilf sqrtf"
        arity = self.random.choice((1, 1, 1, 2))
        callee = self.pick(unary if arity == 1 else "fmin fmax copysign pow fmod")
        return self.called(callee, *(self.value(DOUBLE, depth - 1) for _ in range(arity)))

    def memory_builtin(self, depth: int) -> Expression:
        def pointer() -> Expression:
            return self.one_of(
                (2, lambda: self.value(self.file.pointer(), depth - 1)),
                (2, lambda: self.address(kinds("record", "integer", "real"))),
                (1, lambda: self.read(kinds("array"))),
                (1, lambda: self.value(self.file.pointer_to(CHAR), depth - 1)),
            )

        size = self.one_of((1, self.literal), (1, lambda: self.value(INT, depth - 1)))
        if self.random.random() < 0.6:
            return self.called(self.pick("memcpy memcpy memmove"), pointer(), pointer(), size)
        filler = self.one_of((3, lambda: Expression("0")), (1, lambda: self.value(INT, 0)))
        return self.called("memset", pointer(), filler, size)

    def prefetch(self) -> Expression:
        return self.called("__builtin_prefetch", self.value(self.file.pointer_to(VOID), 0))

    def assembly(self) -> str | None:
        operand = self.read(is_word)
        return operand and self.random.choice(_ASSEMBLY).replace(
            "{}", self.fitted(operand, POSTFIX)
        )
