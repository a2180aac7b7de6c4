"""The way back: a text model that has learned `llvm-c` writes C for a function's IR."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from codegen_ll import native
from codegen_ll.models.folder import Description, damage_in
from codegen_ll.models.stored import Model
from codegen_ll.representations import PAPERS
from codegen_ll.representations.steps import name_in
from codegen_ll.representations.text import Text
from codegen_ll.system.errors import InputError
from codegen_ll.text.network import END, LLVM, TextTransformer, TextVocabulary
from codegen_ll.text.search import search_text
from codegen_ll.training.settings import Objectives

Words = Sequence[bytes]
_NAME = r'(?:"[^"\n]*"|[-\w$.]+)'
_DEFINITION = re.compile(rf"^define [^@]*(@{_NAME}).*?^}}$", re.MULTILINE | re.DOTALL)
_STRUCT = re.compile(rf"^(%{_NAME}) = type (.*[}}>])$", re.MULTILINE)
_STRING = re.compile(rf"^(@{_NAME}) = private .*?constant \[(\d+) x i8\]", re.MULTILINE)
_DEBUG = re.compile(r"^ +#dbg_.*\n|,? !dbg !\d+", re.MULTILINE)
_PARAMETER = re.compile(rf" %({_NAME})(?=[,)])")
_VALUE_OR_LABEL = re.compile(rf"^(?:  %|)({_NAME})(?: =|:)", re.MULTILINE)
_LOCAL = re.compile(rf"(?<=%){_NAME}|^{_NAME}(?=:)", re.MULTILINE)


def _learned_the_way_back(training: Mapping[str, Any]) -> bool:
    objectives = Objectives(**training["settings"]["objectives"])
    only_pretrains = objectives.mlm_share == 1 and objectives.named("mlm")
    teaches = any(
        f"{kind} {route}" in objectives.named(kind)
        and (objectives.weight(kind, 0) or objectives.weight(kind, 1 << 62))
        for kind, route in (("mt", "llvm-c"), ("bt", "c-llvm-c"))
    )
    earlier = training.get("started_from")
    return (teaches and not only_pretrains) or bool(earlier and _learned_the_way_back(earlier))


def _numbered(definition: str) -> str:
    """Models learn from IR without debug information, in which values and blocks have no names."""
    head, first, *rest = _DEBUG.sub("", definition).split("\n")
    entry, body = (first.partition(":")[0], rest) if first[0] != " " else ("", [first, *rest])
    parameters, text = _PARAMETER.findall(head), "\n".join(body)
    # An entry block without a label has the first number that the parameters leave free.
    entry = entry or str(sum(map(str.isdecimal, parameters)))
    names = [*parameters, entry, *_VALUE_OR_LABEL.findall(text)]
    numbers = {name: str(number) for number, name in enumerate(names)}
    return _LOCAL.sub(lambda name: numbers.get(name[0], name[0]), f"{head}\n{text}")


class Decompiler:
    def __init__(self, folder: Path, beam: int) -> None:
        stored = Description.load(folder)
        if stored.representation not in PAPERS:
            raise InputError(
                f"the model in {folder} is for {stored.representation}, and cannot write C; "
                f"train one on a text representation: {', '.join(PAPERS)}"
            )
        with damage_in(folder):
            if not _learned_the_way_back(stored.training):
                raise InputError(
                    f"the model in {folder} was never trained to turn IR into C; "
                    "train it with --mt_steps c-llvm,llvm-c"
                )
        self.representation, self.level, self.beam = Text(stored.representation), stored.level, beam
        self._model = Model[TextTransformer, TextVocabulary].load(folder)

    def functions_in(self, file: native.CFile) -> Iterator[tuple[str, Words]]:
        """The name and the words of each function that a .ll or .bc file defines."""
        module = native.text_of_ir(file)
        structs = {name_in(name): body for name, body in _STRUCT.findall(module)}
        strings = [(name_in(name), int(size)) for name, size in _STRING.findall(module)]
        for found in _DEFINITION.finditer(module):
            words = self.representation.words(_numbered(found[0]), structs.get, strings)
            yield name_in(found[1]), words

    def decompile(self, functions: Sequence[Words]) -> list[str | None]:
        """The model's first choice for each; None for one that is longer than any it learned."""
        network, vocabulary = self._model.network, self._model.vocabulary
        sources = [
            np.array([*(piece for word in words for piece in vocabulary.split(word)), END])
            for words in functions
        ]
        fits = [len(source) <= vocabulary.longest for source in sources]
        found = search_text(
            network, [*compress(sources, fits)], LLVM, self.beam, vocabulary.longest
        )
        texts = (b" ".join(vocabulary.join(one[0])).decode(errors="replace") for one in found)
        return [next(texts) if fit else None for fit in fits]
