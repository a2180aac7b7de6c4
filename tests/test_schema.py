"""Models and data sets are matched to the extension by name, and a model can grow."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import EXAMPLE, PROGRAMS, ROOT

from codegen_ll import native
from codegen_ll.compact.batches import Examples
from codegen_ll.compact.network import PointingTransformer
from codegen_ll.compact.objective import Translation
from codegen_ll.compact.transfer import with_vocabulary
from codegen_ll.data.schema import Column, Schema
from codegen_ll.data.shards import Dataset, Shard
from codegen_ll.models.folder import shipped_folder
from codegen_ll.models.stored import Model
from codegen_ll.nn.growth import grow
from codegen_ll.representations import compact
from codegen_ll.system.errors import InputError
from codegen_ll.translation import Translator

VERSION_1 = ROOT / "tests" / "formats" / "v1"


@pytest.fixture(scope="module")
def model():
    return Model.load(shipped_folder(0))


@pytest.fixture(scope="module")
def examples():
    functions = native.compile_c(native.CFile(PROGRAMS[1]), for_training=True).functions
    return [compact.encode(one) for one in functions]


@torch.inference_mode()
def losses(network, vocabulary, examples):
    spelled = Examples([Shard.of(examples)], vocabulary)
    return Translation(network)(spelled.batch(np.arange(len(examples)), 1024, 1024))[0]


def test_the_extension_still_has_all_that_version_1_named():
    old = Dataset.open(VERSION_1 / "compact-data").manifest.schema
    assert native.SCHEMA.lacks(old) == []
    assert native.SCHEMA.token_kinds.items() >= old.token_kinds.items()
    # Stored fingerprints are of these columns.
    assert native.SCHEMA.token_columns[: len(old.token_columns)] == old.token_columns


def test_new_operations_and_columns_change_no_result(model, examples):
    old = native.SCHEMA
    grown = Schema(
        ("novel", *old.operations),
        (*old.token_columns, Column("novel", 4)),
        (Column("novel", 4), *old.state_columns),
        old.token_kinds,
    )
    moved = [
        replace(
            one,
            tokens=np.pad(one.tokens, ((0, 0), (0, 1)), constant_values=3),
            states=np.pad(one.states, ((0, 0), (1, 0)), constant_values=2),
            words=[grown.word(old.names(word)) for word in one.words],
        )
        for one in examples
    ]
    expected = losses(model.network, model.vocabulary.matched_to(old), examples)
    matched = model.vocabulary.matched_to(grown)
    assert torch.equal(losses(model.network, matched, moved), expected)
    # A new model starts from the old weights, and has rows for the new columns.
    wanted = replace(matched, trained_with=grown)
    network = with_vocabulary(model.network, model.vocabulary, wanted)
    assert len(network.state_embedding.weight) > len(model.network.state_embedding.weight)
    assert torch.allclose(losses(network, wanted, moved), expected, atol=1e-4)


@pytest.mark.parametrize(("factor", "tolerance"), [(2, 1e-6), (4 / 3, 1e-2)])
def test_a_deeper_and_wider_model_starts_where_the_smaller_one_was(
    model, examples, factor, tolerance
):
    width = round(factor * model.network.shape.width)
    shape = replace(model.network.shape, width=width, encoder_layers=7, decoder_layers=4)
    large, vocabulary = PointingTransformer(shape, model.vocabulary), model.vocabulary
    grow(model.network, large)
    small, grown = (
        losses(one, vocabulary.matched_to(native.SCHEMA), examples)
        for one in (model.network, large)
    )
    assert (grown - small).abs().mean() < tolerance


def test_from_grows_a_model_and_does_not_shrink_one(cli, data, untrained, tmp_path):
    train = ["train", data, "--from", untrained, "--tokens-per-batch", 256, "--max-steps", 1]
    assert cli(*train, "-o", tmp_path / "large", "--width", 96, "--layers", 3)[0] == 0
    shape = Model.load(tmp_path / "large").network.shape
    assert (shape.width, shape.encoder_layers, shape.decoder_layers) == (96, 3, 3)
    status, _, message = cli(*train, "-o", tmp_path / "small", "--width", 32)
    assert (status, "only be made deeper or wider" in message) == (2, True)


def test_the_shipped_model_goes_on_from_a_data_set_of_version_1(cli, tmp_path):
    options = ["--from", "shipped", "--tokens-per-batch", 256, "--max-steps", 1]
    assert cli("train", VERSION_1 / "compact-data", "-o", tmp_path, *options)[0] == 0
    # The model now has only version 1's operations, and must learn its words for conditions again.
    assert "fork" not in Model.load(tmp_path).vocabulary.schema.operations
    status, module, _ = cli("translate", VERSION_1 / "small.c", "--model", tmp_path, "--unchecked")
    assert (status, "define" in module) == (0, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"llvm_version": "19', '"llvm_version": "21', "was made for LLVM 21"),
        ('"stack_depth"', '"novel_column"', "needs a newer codegen_ll: it uses novel_column"),
    ],
)
def test_a_model_that_this_extension_cannot_serve_says_why(untrained, tmp_path, old, new, message):
    description = shutil.copytree(untrained, tmp_path / "model") / "model.json"
    description.write_text(description.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Translator(description.parent).translate(EXAMPLE)


def test_a_value_beyond_its_column_is_refused_and_not_clamped(data, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    name = json.loads((folder / "dataset.json").read_text())["shards"]["train"][0]
    states = np.load(folder / name / "states.npy")
    states[0, native.SCHEMA.state_column["block_ended"]] = 2
    np.save(folder / name / "states.npy", states)
    with pytest.raises(InputError, match="the column block_ended has a value out of range"):
        Dataset.open(folder).shards("train")
