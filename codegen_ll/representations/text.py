"""Guo & Moses's four representations: Clang's tokens as input, LLLexer's tokens as output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.data.shards import Example
from codegen_ll.representations import PAPERS, prefix, steps
from codegen_ll.representations.steps import Tokens


def _tokens(ir: str) -> Tokens:
    return [text for _, text in native.lex_ir(ir)]


def _with_structs_inlined(tokens: Tokens, struct_body: Callable[[str], str | None]) -> Tokens:
    def body_of(name: str) -> Tokens | None:
        body = struct_body(steps.name_in(name))
        return _tokens(body) if body else None

    return steps.inline_structs(tokens, body_of)


def source_words(function: native.Function) -> list[bytes]:
    return function.preprocessed.split(b"\n")[:-1]


@dataclass(frozen=True)
class Text:
    name: str

    def _has(self, stage: str) -> bool:
        """Whether this representation includes `stage`. Each includes all the earlier ones."""
        return PAPERS.index(self.name) >= PAPERS.index(stage)

    def words(
        self, ir: str, struct_body: Callable[[str], str | None], strings: Sequence[tuple[str, int]]
    ) -> list[bytes]:
        """For a function's text. `strings` has the name and size of each of its strings."""
        tokens = _tokens(ir)
        if self._has("cleaned"):
            tokens = steps.drop_pointer_types(steps.drop_alignments(steps.drop_hints(tokens)))
        if self._has("prefix-global"):
            tokens = steps.hide_strings(_with_structs_inlined(tokens, struct_body), strings)
        if self._has("prefix"):
            tokens = prefix.to_prefix(tokens)
        return [token.encode() for token in tokens]

    def encode(self, function: native.Function) -> Example:
        ir = function.reference(native.Rendering.AS_CLANG)
        return Example(
            tokens=np.empty((0, 1), np.int32),
            positions=np.empty(0, np.int32),
            words=self.words(ir, function.struct_body, function.strings()),
            states=np.empty((0, 0), np.uint8),
            fingerprint=fingerprint(function.tokens()),
            source_words=source_words(function),
        )

    def decode(self, function: native.Function, words: Sequence[tuple[int, bytes]]) -> str:
        tokens = [word.decode(errors="replace") for _, word in words]
        if self._has("prefix"):
            try:
                tokens = prefix.to_infix(tokens)
            except RecursionError:
                return ""
        if self._has("prefix-global"):
            tokens = steps.fill_strings(tokens, function.strings())
        if self._has("cleaned"):
            tokens = steps.restore_pointer_types(tokens)
        for index, token in enumerate(tokens):
            if token.startswith("@") and steps.name_in(token) == function.name:
                tokens[index] = f'@"{native.DRAFT_NAME}"'
                break
        # The text is parsed apart from its module, so it cannot refer to named structs or metadata.
        return " ".join(_with_structs_inlined(steps.drop_hints(tokens), function.struct_body))
