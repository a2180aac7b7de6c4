"""Rebuilds a stored text model. It runs only on torch, so it has no stages to export."""

from collections.abc import Mapping
from typing import Any

from codegen_ll.models.architecture import Architecture
from codegen_ll.nn.shape import Shape
from codegen_ll.text.network import TextTransformer, TextVocabulary


class TextArchitecture(Architecture[TextTransformer, TextVocabulary]):
    def read_vocabulary(self, content: Mapping[str, Any]) -> TextVocabulary:
        return TextVocabulary.from_json(content)

    def new_network(self, shape: Shape, vocabulary: TextVocabulary) -> TextTransformer:
        return TextTransformer(shape, vocabulary)
