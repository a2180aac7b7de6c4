"""What a family of models supplies so that the shared trainer can train it."""

from abc import ABC, abstractmethod
from typing import Any

from codegen_ll.data.shards import Dataset
from codegen_ll.models.architecture import StoredVocabulary
from codegen_ll.models.families import FAMILY_OF, instantiate
from codegen_ll.models.stored import Model
from codegen_ll.nn.layers import ShapedNetwork
from codegen_ll.training.curriculum import Curriculum
from codegen_ll.training.settings import RunPlan


class Regime[Network: ShapedNetwork, Vocabulary: StoredVocabulary](ABC):
    can_change_level = False
    """Whether a run may start from a model of another optimisation level."""

    def check(self, plan: RunPlan) -> None:  # noqa: B027
        """Raises InputError for settings that this family cannot be trained with."""

    @abstractmethod
    def learn_vocabulary(self, dataset: Dataset, plan: RunPlan) -> Vocabulary: ...

    def carried_over(
        self, earlier: Model[Network, Vocabulary], dataset: Dataset, plan: RunPlan
    ) -> tuple[Network, Vocabulary]:
        """What a run on `dataset` begins with, when it starts from the model `earlier`."""
        return earlier.network, earlier.vocabulary

    @abstractmethod
    def curricula(
        self, model: Model[Network, Vocabulary], dataset: Dataset, plan: RunPlan
    ) -> tuple[Curriculum, Curriculum | None]:
        """The curricula for training and, if the data set has that split, for validation."""


def regime_of(representation: str) -> Regime[Any, Any]:
    return instantiate(FAMILY_OF[representation].regime)
