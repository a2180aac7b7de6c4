"""What a family of models supplies so that its models can be loaded, run and exported."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn

from codegen_ll.models.families import FAMILY_OF, instantiate
from codegen_ll.nn.layers import ShapedNetwork
from codegen_ll.nn.shape import Shape


class StoredVocabulary(Protocol):
    def to_json(self) -> dict[str, Any]: ...


class TracedInput(NamedTuple):
    """An example of one input of a stage, for the ONNX exporter to trace."""

    example: Tensor
    free_axes: Sequence[int] = (0,)
    """The axes whose size varies from call to call."""


class Architecture[Network: ShapedNetwork, Vocabulary: StoredVocabulary](ABC):
    int8_stages: Sequence[str] = ()
    """The stages that are also exported with their matrix products in int8."""
    float32_weights: Sequence[str] = ()
    """The matrices that stay in float32 in those stages."""

    @abstractmethod
    def read_vocabulary(self, content: Mapping[str, Any]) -> Vocabulary: ...

    @abstractmethod
    def new_network(self, shape: Shape, vocabulary: Vocabulary) -> Network: ...

    def stages(self, network: Network) -> dict[str, nn.Module]:
        """The network's work at run time, as modules from tensors to tensors.

        A family without stages calls its network itself, and cannot be exported.
        """
        return {}

    def traced_inputs(self, network: Network) -> dict[str, list[TracedInput]]:
        """Example inputs for each stage, for the exporter to trace."""
        return {}


def architecture_of(representation: str) -> Architecture[Any, Any]:
    return instantiate(FAMILY_OF[representation].architecture)
