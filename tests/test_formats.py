"""What users have stored must open in every later release. Never make these fixtures again: add
a folder for each new format version."""

import json
import pickle
import random
import shutil

import numpy as np
import pytest
from conftest import EXAMPLE, ROOT
from safetensors.numpy import load_file, save_file

from codegen_ll.compact.batches import Examples
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data import packing
from codegen_ll.data.graphs import GraphShard
from codegen_ll.data.shards import Dataset
from codegen_ll.embedding import Embedder
from codegen_ll.embedding.index import Index
from codegen_ll.models.folder import shipped_folder
from codegen_ll.system.errors import InputError
from codegen_ll.translation import Mode, Translator

VERSIONS = sorted((ROOT / "tests" / "formats").glob("v*"))
KINDS = ["compact", "prefix", "graphs"]


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_run_resumes_on_its_stored_data(cli, stored, kind):
    options = json.loads((stored / "options.json").read_text())[kind]
    status, _, messages = cli(
        "train", stored / f"{kind}-data", "-o", stored / f"{kind}-run", *options, "--max-steps", 3
    )
    assert (status, "resuming at step 2" in messages) == (0, True)


def test_stored_models_packs_and_indices_open_whole(stored):
    for kind in ("compact", "prefix"):
        assert (
            len(
                Translator(stored / f"{kind}-run", beam=1)
                .translate(EXAMPLE, Mode.FALLBACK)
                .functions
            )
            == 5
        )
    index = Index.load(stored / "index.npz")
    assert Embedder(stored / "graphs-run").embed(stored / "small.c").vectors == pytest.approx(
        index.vectors, abs=1e-4
    )
    with packing.opened(stored / "compact.pack") as packed:
        (ours,), (theirs,) = (
            packed.shards("train"),
            Dataset.open(stored / "compact-data").shards("train"),
        )
        assert all(
            np.array_equal(array, theirs.arrays()[name]) for name, array in ours.arrays().items()
        )


def test_a_newer_version_is_refused_by_name(cli, stored):
    run, data = stored / "compact-run", stored / "compact-data"
    train = [
        "train",
        data,
        "-o",
        run,
        *json.loads((stored / "options.json").read_text())["compact"],
    ]
    checkpoint = run / "checkpoint.safetensors"
    save_file(load_file(checkpoint) | {"format_version": np.array(99)}, checkpoint)
    assert f"the checkpoint in {run} has format version 99" in cli(*train)[2]
    for path, name in (
        (run / "model.json", f"the model folder {run}"),
        (data / "dataset.json", f"the data set {data}"),
    ):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
        assert f"{name} has format version 99" in cli(*train)[2]
    np.savez(stored / "index.npz", format_version=99)
    assert "index.npz has format version 99" in cli("similar", stored / "index.npz")[2]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_loading_runs_no_code(cli, stored, tmp_path):
    trap, run = tmp_path / "sprung", stored / "compact-run"
    array = np.array([Trap(trap)], object)
    np.save(stored / "compact-data" / "train_00000" / "words.npy", array, allow_pickle=True)
    np.savez(stored / "index.npz", format_version=array)
    model = shutil.copytree(shipped_folder(0), tmp_path / "model")
    np.save(model / "trained_on.npy", array, allow_pickle=True)
    (run / "model.safetensors").write_bytes(pickle.dumps(Trap(trap)))
    for command in (
        ["train", stored / "compact-data", "-o", tmp_path / "new"],
        ["similar", stored / "index.npz"],
        ["evaluate", EXAMPLE, "--model", model],
        ["translate", EXAMPLE, "--model", run],
    ):
        status, _, messages = cli(*command)
        assert (status, "damaged" in messages) == (2, True)
    assert not trap.exists()


def read_all(folder):
    dataset = Dataset.open(folder)
    if dataset.manifest.reading:
        (shard,) = dataset.shards_of(GraphShard, "train")
        return [shard.example(number) for number in range(len(shard))]
    (shard,) = dataset.shards("train")
    examples = Examples([shard], Vocabulary.learn([shard], dataset.manifest.schema, 50))
    return examples.batch(np.arange(len(shard)), 512, 1024)


@pytest.mark.parametrize("kind", ["compact", "graphs"])
def test_a_damaged_shard_is_read_or_refused_by_name(stored, kind):
    chance, folder, refused = random.Random(kind), stored / f"{kind}-data", 0
    for _ in range(600):
        path = chance.choice(sorted(folder.glob("train_00000/*.npy")))
        whole = path.read_bytes()
        at = chance.randrange(chance.choice([0, min(128, len(whole) - 1)]), len(whole))
        path.write_bytes(
            whole[:at] + chance.choice([b"", bytes([chance.randrange(256)]) + whole[at + 1 :]])
        )
        try:
            read_all(folder)
        except InputError as error:
            assert "damaged" in str(error)
            refused += 1
        path.write_bytes(whole)
    assert 300 < refused < 600
