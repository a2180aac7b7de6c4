"""Weights that have changed on disk are refused."""

import shutil

import pytest
from conftest import EXAMPLE, TINY
from safetensors.numpy import load_file

from codegen_ll.models.folder import SHIPPED, load_weights
from codegen_ll.system.errors import InputError


def zero_some(path, count=4096):
    data = bytearray(path.read_bytes())
    start = len(data) // 2
    assert any(data[start : start + count])
    data[start : start + count] = bytes(count)
    path.write_bytes(data)


@pytest.mark.parametrize(
    "weights", sorted(SHIPPED.glob("*/model.safetensors")), ids=lambda p: p.parent.name
)
def test_every_shipped_model_has_a_checksum(weights, tmp_path):
    copy = shutil.copytree(weights.parent, tmp_path / "model")
    assert load_weights(copy)
    zero_some(copy / weights.name)
    with pytest.raises(InputError, match="does not match its checksum"):
        load_weights(copy)


def test_a_trained_model_needs_no_other_file_to_be_checked(cli, untrained, tmp_path):
    weights = shutil.copy(untrained / "model.safetensors", tmp_path)
    assert load_weights(tmp_path).keys() == load_file(weights).keys()
    model = shutil.copytree(untrained, tmp_path / "model")
    data = bytearray((model / "model.safetensors").read_bytes())
    data[-4] ^= 1
    (model / "model.safetensors").write_bytes(data)
    status, _, messages = cli("translate", EXAMPLE, "--model", model)
    assert (status, "model.safetensors does not match its checksum" in messages) == (2, True)


def test_a_damaged_checkpoint_is_not_resumed(cli, data, tmp_path):
    train = ["train", data, "-o", tmp_path, *TINY, "--max-steps"]
    assert cli(*train, 1)[0] == 0
    zero_some(tmp_path / "checkpoint.safetensors", 1 << 16)
    status, _, messages = cli(*train, 2)
    assert (status, "checkpoint.safetensors does not match its checksum" in messages) == (2, True)
