"""Asks a model for bodies. It is shown the source, and nothing of Clang's IR."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from codegen_ll import native
from codegen_ll.models.stored import Model, Pointing, Textual
from codegen_ll.models.text import END, C
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.search import Program, search_pointing, search_text


def _search_text(
    form: Textual, functions: Sequence[native.Function], beam: int
) -> list[list[Program]]:
    """A text model is no use past the length that it was trained on: such functions get nothing."""
    vocabulary = form.vocabulary
    sources = [
        np.array([*(piece for word in source_words(one) for piece in vocabulary.split(word)), END])
        for one in functions
    ]
    fits = [len(source) <= vocabulary.longest for source in sources]
    found = iter(
        search_text(form.network, list(compress(sources, fits)), C, beam, vocabulary.longest)
    )
    return [
        [[(0, word) for word in vocabulary.join(pieces)] for pieces in next(found)] if fit else []
        for fit in fits
    ]


def propose(
    model: Model, functions: Sequence[native.Function], beam: int
) -> list[list[native.Body]]:
    """For each function, up to `beam` candidates, the model's first choice first."""
    form, decode = model.form, representation(model.representation).decode
    if isinstance(form, Pointing):
        found = search_pointing(form.network, form.vocabulary, functions, beam)
    else:
        found = _search_text(form, functions, beam)
    return [
        [decode(function, words) for words in programs]
        for function, programs in zip(functions, found, strict=True)
    ]
