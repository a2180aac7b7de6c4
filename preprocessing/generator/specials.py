"""Random functions that are rich in what the others seldom have."""

from codegen_ll.preprocessing.generator.declarations import CHAR, INT, Declarations, Type, prototype
from codegen_ll.preprocessing.generator.statements import Definition
from codegen_ll.preprocessing.generator.syntax import Expression


class RecordDefinition(Definition):
    """Copies whole records. Clang evaluates their destination first, and a number's last."""

    stepped_share = 0.35

    def __init__(self, file: Declarations) -> None:
        self._record, signature = file.random.choice(file.records), file.signature()
        pointer = file.pointer_to(self._record)
        types = (pointer, file.random.choice((pointer, file.pointer_to(pointer), self._record)))
        parameters = [*((file.name("p"), of) for of in types), *signature.members[:2]]
        super().__init__(file, 0, Type("function", "", signature.inner, parameters))
        self.expression_depth, self.statement_depth = self.random.choice(((3, 0), (2, 1), (2, 0)))

    def _copy(self, depth: int) -> Expression | None:
        return self.assignment(lambda one: one == self._record, depth)

    def effect(self, depth: int) -> Expression:
        return (self.random.random() < 0.55 and self._copy(depth)) or super().effect(depth)

    def condition(self, depth: int) -> Expression:
        if depth <= 0 or self.random.random() < 0.7:
            return super().condition(depth)
        copying = self.sequence(self.effect(1), self.value(INT, -1))
        arms = self.random.sample([copying, super().condition(-1)], 2)
        return self.conditional(super().condition(0), *arms)


class MainDefinition(Definition):
    """`main` returns 0 if it reaches its end, so it alone begins by storing that."""

    def __init__(self, file: Declarations) -> None:
        arguments = [("argc", INT), ("argv", file.pointer_to(file.pointer_to(CHAR)))]
        signature = Type("function", "", INT, file.random.choice((arguments, [])))
        super().__init__(file, signature=signature)
        self.expression_depth, self.statement_depth = self.random.choice(((2, 0), (1, 1), (0, 2)))

    def _header(self) -> str:
        return prototype("main", self.signature)
