"""How the shared trainer trains a text model."""

from pathlib import Path

from codegen_ll.data.shards import Dataset
from codegen_ll.models.stored import Model
from codegen_ll.representations.subwords import Codes
from codegen_ll.system.files import reading, write_text
from codegen_ll.text.curriculum import Pairs, TextCurriculum, with_names_apart, word_counts
from codegen_ll.text.network import TextTransformer, TextVocabulary
from codegen_ll.training.curriculum import Curriculum
from codegen_ll.training.regime import Regime
from codegen_ll.training.settings import RunPlan


def _read_codes(path: Path) -> Codes:
    with reading(str(path)):
        return Codes.parse(path.read_text(encoding="utf-8-sig"))


class TextRegime(Regime[TextTransformer, TextVocabulary]):
    def check(self, plan: RunPlan) -> None:
        if plan.codes:
            _read_codes(plan.codes)

    def learn_vocabulary(self, dataset: Dataset, plan: RunPlan) -> TextVocabulary:
        """Learns or reads the BPE codes, and writes them to the run's folder as fastBPE would."""
        words, merges = word_counts(dataset.shards("train")), plan.settings.vocabulary_words
        codes = (
            _read_codes(plan.codes) if plan.codes else Codes.learn(with_names_apart(words), merges)
        )
        write_text(plan.folder / "codes", codes.format())
        write_text(plan.folder / "vocab", codes.vocabulary(words))
        return TextVocabulary(codes, plan.settings.longest_function)

    def curricula(
        self, model: Model[TextTransformer, TextVocabulary], dataset: Dataset, plan: RunPlan
    ) -> tuple[Curriculum, Curriculum | None]:
        def of(split: str) -> Curriculum:
            pairs = Pairs(dataset.shards(split), model.vocabulary)
            return TextCurriculum(model.network, pairs, plan.settings)

        return of("train"), of("valid") if dataset.manifest.shards["valid"] else None
