"""How the shared trainer trains the pointer Transformer."""

from codegen_ll.compact.batches import Examples
from codegen_ll.compact.curriculum import PointingCurriculum
from codegen_ll.compact.network import HEAD_WIDTH, PointingTransformer
from codegen_ll.compact.transfer import with_vocabulary
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.shards import Dataset
from codegen_ll.models.stored import Model
from codegen_ll.system.errors import InputError
from codegen_ll.training.curriculum import Curriculum
from codegen_ll.training.regime import Regime
from codegen_ll.training.settings import RunPlan

PointingModel = Model[PointingTransformer, Vocabulary]


class PointingRegime(Regime[PointingTransformer, Vocabulary]):
    can_change_level = True

    def check(self, plan: RunPlan) -> None:
        shape = plan.settings.shape
        if shape.head_width != HEAD_WIDTH:
            raise InputError(f"the compact representation needs heads of width {HEAD_WIDTH}")
        if plan.settings.tokens_per_batch % shape.window:
            raise InputError(f"--tokens-per-batch must be a multiple of {shape.window}")

    def learn_vocabulary(self, dataset: Dataset, plan: RunPlan) -> Vocabulary:
        most = plan.settings.vocabulary_words
        return Vocabulary.learn(dataset.shards("train"), dataset.manifest.schema, most)

    def carried_over(
        self, earlier: PointingModel, dataset: Dataset, plan: RunPlan
    ) -> tuple[PointingTransformer, Vocabulary]:
        if earlier.level == dataset.manifest.level:
            # Keep the known words. If `vocabulary_words` has grown, add that many new ones.
            known = earlier.vocabulary.matched_to(dataset.manifest.schema)
            room = plan.settings.vocabulary_words - earlier.training["settings"]["vocabulary_words"]
            shards = dataset.shards("train")
            vocabulary = known.extended(shards, known.unknown_words(shards)[: max(room, 0)])
        else:
            vocabulary = self.learn_vocabulary(dataset, plan)
        return with_vocabulary(earlier.network, earlier.vocabulary, vocabulary), vocabulary

    def curricula(
        self, model: PointingModel, dataset: Dataset, plan: RunPlan
    ) -> tuple[Curriculum, Curriculum | None]:
        train = Examples(dataset.shards("train"), model.vocabulary)
        main = PointingCurriculum(model.network, train, plan.settings)
        if not (shards := dataset.shards("valid")):
            return main, None
        valid = Examples(shards, model.vocabulary)
        return main, PointingCurriculum(model.network, valid, plan.settings, main.steps_per_batch)
