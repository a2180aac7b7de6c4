"""Makes new short functions from a real one: mutants of it, and excerpts of its statements.

Nearly all of them compile, and the caller drops the rest. They are not meant to be run.
"""

from collections.abc import Sequence
from random import Random

from codegen_ll.preprocessing.mutator.excerpts import excerpt
from codegen_ll.preprocessing.mutator.inference import inferred_declarations
from codegen_ll.preprocessing.mutator.retyping import with_other_fields
from codegen_ll.preprocessing.mutator.tree import Node, Tree, count_tokens
from codegen_ll.preprocessing.mutator.variants import Variant, header

_TOKENS_PER_MUTATION = (15, 30, 60)
_PLAIN_EXCERPTS, _ONLY_RETYPED, _INFERRED_FILES = 0.3, 0.3, 0.25


class Mutator:
    """Makes variants of one slice: a function, preceded by the declarations that it needs.

    With `may_infer`, the slice is sometimes given the kind of declarations that AnghaBench has.
    """

    def __init__(self, c: str, random: Random, *, may_infer: bool = True) -> None:
        self.tree, self._random, self._made = Tree(c), random, 0
        self._is_inferred = may_infer and random.random() < _INFERRED_FILES

    def declarations(self) -> str:
        """The C that must come before the new functions. It ends with a line break.

        `is_unfinished` is the condition of a loop that is put around a stray `break`.
        """
        tree, function = self.tree, self.tree.function
        share = self._random.choice((0, 0, 0.2, 0.5))
        itself = header(function, function.name, [one.declaring() for one in tree.parameters])
        retyped = with_other_fields(tree.declarations, self._random, share)
        if self._is_inferred:
            retyped = inferred_declarations(f"{retyped}{itself};\n", self._random)
            return f"{retyped}int is_unfinished();\n"
        return f"{retyped}{itself};\nint is_unfinished(void);\n"

    def _variant(self, statements: Sequence[Node], is_mutated: bool) -> str:
        random, variant = self._random, Variant(self.tree, statements, self._random)
        if is_mutated:
            size = sum(count_tokens(self.tree.own_text(one)) for one in statements)
            places = 1 + size // random.choice(_TOKENS_PER_MUTATION)
            retyped_share = random.choice((0, 0.3, 0.6))
            if retyped_share and random.random() < _ONLY_RETYPED:
                places = 0
            variant.mutate(places, retyped_share)
        if self._is_inferred:
            variant.infer()
        self._made += 1
        return variant.text(f"variant{self._made}")

    def mutant(self) -> str:
        """The whole function with a few changes, on one line."""
        return self._variant(self.tree.statements, is_mutated=True)

    def excerpt(self, focus: int | None = None, *, is_mutated: bool | None = None) -> str:
        """The statements around `tree.statements[focus]` or a random one, on one line."""
        tree, random = self.tree, self._random
        if not tree.statements:
            return self.mutant()
        if focus is None:
            focus = random.randrange(len(tree.statements))
        if is_mutated is None:
            is_mutated = random.random() >= _PLAIN_EXCERPTS
        return self._variant(excerpt(tree, focus, random), is_mutated)
