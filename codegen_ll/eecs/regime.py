"""How the shared trainer trains EECS."""

from collections import Counter
from dataclasses import replace

import numpy as np

from codegen_ll.data.graphs import TRIPLETS, GraphShard
from codegen_ll.data.shards import Dataset
from codegen_ll.eecs.curriculum import GraphCurriculum
from codegen_ll.eecs.network import Eecs, EecsVocabulary
from codegen_ll.models.stored import Model
from codegen_ll.representations.subwords import Codes, escape
from codegen_ll.system.errors import InputError
from codegen_ll.text.network import TextVocabulary
from codegen_ll.training.curriculum import Curriculum
from codegen_ll.training.regime import Regime
from codegen_ll.training.settings import RunPlan

EecsModel = Model[Eecs, EecsVocabulary]


class EecsRegime(Regime[Eecs, EecsVocabulary]):
    def learn_vocabulary(self, dataset: Dataset, plan: RunPlan) -> EecsVocabulary:
        settings, reading = plan.settings, dataset.manifest.reading
        classes, words = set(), Counter[str]()
        for shard in dataset.shards_of(GraphShard, "train"):
            classes |= {shard.lexicon[label].decode() for label in np.unique(shard.labels)}
            for word, uses in zip(*np.unique(shard.words, return_counts=True), strict=True):
                words[escape(shard.lexicon[word])] += int(uses)
        source = None
        if settings.recovery and words:
            source = TextVocabulary(
                Codes.learn(words, settings.vocabulary_words), settings.longest_function
            )
        if not (source or classes - {""} or (settings.contrast and len(reading["levels"]) > 1)):
            raise InputError(
                "there is nothing to learn: no labels, no source, and no two levels to contrast"
            )
        return EecsVocabulary(
            settings.design,
            reading["levels"][-1],
            reading["raw_registers"],
            sorted(classes - {""}),
            source,
        )

    def carried_over(
        self, earlier: EecsModel, dataset: Dataset, plan: RunPlan
    ) -> tuple[Eecs, EecsVocabulary]:
        """Reuses the encoder and the source decoder, and the classifier if the classes match.

        The model gains the preset's guards and detectors, if it has none.
        """
        known, wanted = earlier.vocabulary, self.learn_vocabulary(dataset, plan)
        design = replace(
            known.design,
            guards=known.design.guards or wanted.design.guards,
            detectors=known.design.detectors or wanted.design.detectors,
        )
        vocabulary = replace(
            wanted, design=design, source=wanted.source and (known.source or wanted.source)
        )
        network, weights = Eecs(earlier.network.shape, vocabulary), earlier.network.state_dict()
        if known.classes != wanted.classes:
            weights.pop("class_head.weight", None)
        network.load_state_dict(weights, strict=False)
        return network, vocabulary

    def curricula(
        self, model: EecsModel, dataset: Dataset, plan: RunPlan
    ) -> tuple[Curriculum, Curriculum | None]:
        def of(split: str) -> Curriculum:
            shards = dataset.shards_of(GraphShard, split)
            has_triplets = dataset.manifest.reading["kind"] == TRIPLETS
            return GraphCurriculum(
                model.network, model.vocabulary, shards, plan.settings, has_triplets
            )

        return of("train"), of("valid") if dataset.manifest.shards["valid"] else None
