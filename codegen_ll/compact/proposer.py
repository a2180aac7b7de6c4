"""Gets candidates from the pointer Transformer."""

from pathlib import Path

from codegen_ll import native
from codegen_ll.compact.constrained import ConstrainedProposer
from codegen_ll.compact.decoder import STAGES, PointingModel
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.models.folder import Description, damage_in
from codegen_ll.runtime import load_runtime
from codegen_ll.search.beam import ROWS_PER_BATCH
from codegen_ll.system.errors import InputError


class PointingProposer(ConstrainedProposer):
    def __init__(self, folder: Path, stored: Description, device: str) -> None:
        with damage_in(folder):
            vocabulary = Vocabulary.from_json(stored.vocabulary)
        if unknown := native.SCHEMA.lacks(vocabulary.schema):
            raise InputError(
                f"the model in {folder} needs a newer codegen_ll: it uses {', '.join(unknown)}"
            )
        vocabulary = vocabulary.matched_to(native.SCHEMA)
        model = PointingModel(
            load_runtime(folder, STAGES, device),
            stored.shape,
            vocabulary,
            ROWS_PER_BATCH[device],
        )
        super().__init__(model, stored.level)
