import json
import os
import shutil
import signal

import numpy as np
import pytest
from conftest import EXAMPLE, TINY, weights

from codegen_ll.cli import main
from codegen_ll.data.shards import MANIFEST, Dataset
from codegen_ll.models.folder import load_fingerprints
from codegen_ll.preprocessing import generator
from codegen_ll.training.folder import records
from codegen_ll.training.trainer import Trainer

OPTIONS = [*TINY, "--max-steps", 12, "--save-every", 1e-9]


@pytest.fixture(scope="module")
def extra(tmp_path_factory):
    """Generated functions, and those that the main data set holds out."""
    folder = tmp_path_factory.mktemp("extra")
    sources = [generator.generate(folder / "c", 25), EXAMPLE]
    assert main(["preprocess", *map(str, sources), "-o", str(folder / "data")]) == 0
    return folder / "data"


def train(cli, data, extra, folder, monkeypatch, *options, stop_at=None):
    """The extra data set appears, unfinished, before step 2, and is finished before step 4."""
    more, step = folder / "more", Trainer.step
    more.mkdir(parents=True, exist_ok=True)
    manifest = json.loads((extra / MANIFEST).read_bytes())

    def hooked(trainer, used):
        if trainer.steps in (1, 3):
            shutil.copytree(extra, more / "a", dirs_exist_ok=True)
            complete = {"complete": trainer.steps == 3}
            (more / "a" / MANIFEST).write_text(json.dumps(manifest | complete))
        if trainer.steps == stop_at:
            os.kill(os.getpid(), signal.SIGTERM)
        step(trainer, used)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", hooked)
        return cli("train", data, "-o", folder / "run", "--more", more, *OPTIONS, *options)


def test_a_data_set_joins_once_it_is_finished(cli, data, extra, tmp_path, monkeypatch):
    assert train(cli, data, extra, tmp_path, monkeypatch)[0] == 0
    counts = [one["functions"] for one in records(tmp_path / "run")]
    assert counts == [counts[0]] * 4 + [counts[-1]] * 8
    assert counts[0] < counts[-1] <= counts[0] + 25
    trained_on, held_out = load_fingerprints(tmp_path / "run"), Dataset.open(data)
    is_noted = np.isin(Dataset.open(extra).fingerprints("train"), trained_on)
    assert is_noted.sum() == 25 < len(is_noted)
    assert not np.isin(held_out.fingerprints("valid"), trained_on).any()


def test_neither_a_stop_nor_loaders_change_the_weights(cli, data, extra, tmp_path, monkeypatch):
    plain, stopped = tmp_path / "plain", tmp_path / "stopped"
    train(cli, data, extra, plain, monkeypatch)
    assert train(cli, data, extra, stopped, monkeypatch, "--loaders", 1, stop_at=7)[0] == 130
    status, _, message = cli("train", data, "-o", stopped / "run", *OPTIONS)
    assert status == 2
    assert "give the same --more" in message
    assert train(cli, data, extra, stopped, monkeypatch)[0] == 0
    assert weights(stopped / "run") == weights(plain / "run")

    shutil.rmtree(stopped / "more" / "a")
    shutil.copytree(data, stopped / "more" / "a")
    assert "has changed since it joined" in train(cli, data, extra, stopped, monkeypatch)[2]


def test_what_cannot_join_is_refused(cli, data, tmp_path):
    def message(more):
        status, _, text = cli("train", data, "-o", tmp_path / "run", "--more", more, *OPTIONS)
        assert status == 2
        return text

    assert "is not a folder" in message(tmp_path / "missing")
    assert "is itself one" in message(data)
    cli("preprocess", EXAMPLE, "-O1", "-o", tmp_path / "more" / "optimised")
    assert "in its level" in message(tmp_path / "more")
