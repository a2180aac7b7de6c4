import json
import multiprocessing
import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import COMMAND, EXAMPLE, PROGRAMS, TINY, wait_until, weights
from safetensors.torch import load
from tensorboardX.proto.event_pb2 import Event

from codegen_ll.cli import main
from codegen_ll.compact.batches import Examples
from codegen_ll.compact.curriculum import PointingCurriculum
from codegen_ll.compact.objective import Translation
from codegen_ll.data.shards import Dataset
from codegen_ll.models.folder import shipped_folder
from codegen_ll.models.stored import Model
from codegen_ll.training.folder import records
from codegen_ll.training.settings import Settings
from codegen_ll.training.trainer import Trainer

STEPS = ["--max-steps", "60"]
EACH_STEP = ["--save-every", "1e-9"]


@pytest.fixture(scope="module")
def unbroken(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert main(["train", str(data), "-o", str(folder), *TINY, *STEPS]) == 0
    return folder


def in_background(*arguments):
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(main([str(argument) for argument in arguments]))
    )
    child.start()
    return child


def before_step(monkeypatch, number, action):
    step = Trainer.step

    def interrupted(trainer, used):
        if trainer.steps == number:
            action()
        return step(trainer, used)

    monkeypatch.setattr(Trainer, "step", interrupted)


def test_a_small_model_learns_the_functions_that_it_sees(cli, tmp_path):
    source = tmp_path / "a.c"
    source.write_text(
        "int f(int a) { while (a > 9) a /= 2; return a; } void g(char *p) { *p = 1; }"
    )
    cli("preprocess", source, "-o", tmp_path / "data")
    assert (
        cli("train", tmp_path / "data", "-o", tmp_path / "run", *TINY, "--max-steps", "100")[0] == 0
    )
    assert cli("translate", source, "--model", tmp_path / "run", "--beam", "1")[0] == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
def test_a_signal_saves_and_the_resumed_run_is_identical(
    cli, data, unbroken, tmp_path, monkeypatch, number
):
    before_step(monkeypatch, 24, lambda: os.kill(os.getpid(), number))
    assert cli("train", data, "-o", tmp_path, *TINY, *STEPS)[0] == 130
    assert records(tmp_path)[-1]["step"] == 25
    assert "stopped" in cli("status", tmp_path)[1]
    assert "resuming at step 25" in cli("train", data, "-o", tmp_path, *TINY, *STEPS)[2]
    assert records(tmp_path)[-1]["pass"] > 2
    assert weights(tmp_path) == weights(unbroken)
    assert "finished" in cli("status", tmp_path)[1]


def test_twenty_kills_leave_a_run_that_ends_identical(cli, data, unbroken, tmp_path):
    chance, during_save = random.Random(0), 0
    command = ["train", data, "-o", tmp_path, *TINY, *STEPS, *EACH_STEP]
    for attempt in range(20):
        child = in_background(*command)
        if attempt % 2:
            while child.is_alive() and not any(tmp_path.glob(f".checkpoint*.{child.pid}.partial")):
                pass
        else:
            time.sleep(chance.uniform(0, 0.25))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        during_save += any(tmp_path.glob(".*.partial"))
    assert during_save >= 3
    assert cli(*command)[0] == 0
    assert weights(tmp_path) == weights(unbroken)
    assert not any(tmp_path.glob(".*.partial"))


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]).returncode:
        pytest.skip("mounting a small file system needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_leaves_a_run_that_resumes(cli, data, unbroken, small_disk, monkeypatch):
    filler, command = (
        small_disk / "filler",
        ["train", data, "-o", small_disk / "run", *TINY, *STEPS],
    )
    before_step(
        monkeypatch, 5, lambda: filler.write_bytes(bytes(shutil.disk_usage(small_disk).free))
    )
    status, _, messages = cli(*command, *EACH_STEP)
    assert status == 2
    assert "No space left" in messages
    monkeypatch.undo()
    filler.unlink()
    assert "resuming at step 5" in cli(*command)[2]
    assert weights(small_disk / "run") == weights(unbroken)


def test_a_run_goes_on_with_another_number_of_ranks(cli, data, unbroken, tmp_path, monkeypatch):
    before_step(monkeypatch, 9, lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert cli("train", data, "-o", tmp_path, *TINY, *STEPS)[0] == 130
    subprocess.run(
        [*COMMAND, "train", data, "-o", tmp_path, *TINY, *STEPS, "--processes", "2"], check=True
    )
    assert weights(tmp_path) == weights(unbroken)


def test_changes_are_refused_by_name(cli, data, unbroken, tmp_path):
    before = weights(unbroken)
    assert "has seed = 0, not 1" in cli("train", data, "-o", unbroken, *TINY, "--seed", "1")[2]
    assert "has width = 64, not 96" in cli("train", data, "-o", unbroken, *TINY, "--width", "96")[2]
    cli("preprocess", EXAMPLE, "-o", tmp_path)
    assert "has data = " in cli("train", tmp_path, "-o", unbroken, *TINY)[2]
    assert "is not a run" in cli("train", data, "-o", tmp_path, *TINY)[2]
    assert (
        "3 ranks cannot share"
        in cli("train", data, "-o", unbroken, *TINY, "--slurm", "--gpus", "3")[2]
    )
    assert weights(unbroken) == before


def test_a_second_job_cannot_write_to_a_live_run(cli, data, tmp_path):
    command = ["train", data, "-o", tmp_path, *TINY, *EACH_STEP]
    child = in_background(*command)
    try:
        wait_until(lambda: records(tmp_path))
        assert "running" in cli("status", tmp_path)[1]
        assert "another process is training" in cli(*command)[2]
    finally:
        child.kill()


def test_minutes_bound_a_run(cli, data, tmp_path):
    assert cli("train", data, "-o", tmp_path, *TINY, "--minutes", "0.005")[0] == 0
    assert records(tmp_path)[-1]["minutes"] >= 0.005


def test_a_loss_that_is_not_finite_never_reaches_a_checkpoint(cli, data, tmp_path, monkeypatch):
    forward = Translation.forward

    def poisoned(objective, batch):
        losses, wrong = forward(objective, batch)
        return losses * torch.nan, wrong

    before_step(monkeypatch, 3, lambda: monkeypatch.setattr(Translation, "forward", poisoned))
    status, _, messages = cli("train", data, "-o", tmp_path, *TINY, *STEPS, *EACH_STEP)
    assert status == 2
    assert "no longer finite" in messages
    state = load((tmp_path / "checkpoint.safetensors").read_bytes())
    assert all(tensor.isfinite().all() for tensor in state.values())


def test_running_out_of_memory_cuts_the_batch_and_learns_the_same(cli, data, tmp_path, monkeypatch):
    command = ["train", data, "--preset", "tiny", "--precision", "fp32", "--max-steps", "4"]
    cli(*command, "-o", tmp_path / "whole")
    forward = Translation.forward

    def cramped(objective, batch):
        if len(batch.source.links) > 400:
            raise torch.OutOfMemoryError
        return forward(objective, batch)

    monkeypatch.setattr(Translation, "forward", cramped)
    assert "cutting each batch in 4" in cli(*command, "-o", tmp_path / "cut")[2]
    whole, cut = (records(tmp_path / name)[-1]["valid_loss"] for name in ("whole", "cut"))
    assert cut == pytest.approx(whole, rel=1e-2)


def test_half_precision_scales_the_loss_and_learns(cli, data, tmp_path):
    assert (
        cli(
            "train",
            data,
            "-o",
            tmp_path,
            *TINY,
            "--precision",
            "fp16",
            "--max-steps",
            "12",
            *EACH_STEP,
        )[0]
        == 0
    )
    assert records(tmp_path)[-1]["loss"] < records(tmp_path)[0]["loss"] - 0.5
    assert load((tmp_path / "checkpoint.safetensors").read_bytes())["scaler/scale"] > 1


def test_early_stopping_keeps_the_best_model_and_logs_events(cli, data, tmp_path, monkeypatch):
    losses, seen = iter([3.0, 1.0, 2.0, 1.5]), []

    def validate(trainer, *_):
        seen.append(trainer.network.query.weight.clone())
        return {"valid_loss": next(losses), "valid_exact": 0.0}

    monkeypatch.setattr(Trainer, "validate", validate)
    assert cli("train", data, "-o", tmp_path, *TINY, *STEPS, *EACH_STEP, "--patience", "2")[0] == 0
    assert [record["step"] for record in records(tmp_path)] == [1, 2, 3, 4]
    assert torch.equal(Model.load(tmp_path / "best").network.query.weight, seen[1])
    stream, logged = next((tmp_path / "tensorboard").iterdir()).read_bytes(), []
    while stream:
        (size,) = struct.unpack_from("<Q", stream)
        logged += Event.FromString(stream[12 : 12 + size]).summary.value
        stream = stream[size + 16 :]
    assert [value.simple_value for value in logged if value.tag == "valid_loss"] == [3, 1, 2, 1.5]


def test_a_sweep_makes_a_run_of_each_combination(cli, data, tmp_path):
    sweep = ["--sweep", "seed=1,2", "--sweep", "learning-rate=0.02"]
    assert cli("train", data, "-o", tmp_path, *TINY, "--max-steps", "1", *sweep)[0] == 0
    settings = Model.load(tmp_path / "seed=2,learning_rate=0.02").training["settings"]
    assert (settings["seed"], settings["learning_rate"]) == (2, 0.02)
    assert cli("status", tmp_path)[1].count("finished") == 2


def test_fine_tuning_starts_from_the_shipped_model(cli, tmp_path):
    arguments = ["--tokens-per-batch", "512", "--max-steps", "2"]
    assert cli("finetune", PROGRAMS[1], "-o", tmp_path, *arguments)[0] == 0
    shipped = json.loads((shipped_folder(0) / "model.json").read_text())
    assert Model.load(tmp_path).training["started_from"] == shipped["training"]
    assert weights(tmp_path) != weights(shipped_folder(0))
    assert cli("translate", EXAMPLE, "--model", tmp_path)[0] == 0


def test_a_pass_has_each_function_once_and_the_next_favours_hard_ones(data, untrained):
    model = Model.load(untrained)
    examples = Examples(Dataset.open(data).shards("train") * 20, model.vocabulary)
    curriculum = PointingCurriculum(model.network, examples, Settings(tokens_per_batch=1024))

    def one_pass():
        seen = [curriculum.take().examples]
        while len(curriculum.upcoming):
            seen.append(curriculum.take().examples)
        return sorted(np.concatenate(seen))

    assert one_pass() == list(curriculum.usable)
    hard = curriculum.usable[: len(curriculum.usable) // 2]
    curriculum.losses[:] = 0
    curriculum.losses[hard] = examples.steps[hard]
    second = one_pass()
    assert set(hard) < set(second)
    assert len(second) - len(hard) < 0.3 * len(hard)


def test_memory_stays_flat_when_the_corpus_grows_tenfold(data, tmp_path):
    """The corpus is mapped, so only the memory that the system cannot take back is counted."""
    probe = (
        "import sys; from codegen_ll.cli import main; main(sys.argv[1:]);"
        "print(open('/proc/self/status').read())"
    )
    small = Dataset.open(data)
    (shard,) = small.shards("train")
    for name in ("token_offsets", "word_offsets"):
        setattr(shard, name, np.append(0, np.cumsum(np.tile(np.diff(getattr(shard, name)), 600))))
    for name in ("tokens", "positions", "words", "states", "fingerprints"):
        setattr(shard, name, np.concatenate([getattr(shard, name)] * 600))

    def kilobytes(copies):
        folder = shutil.copytree(data, tmp_path / f"data{copies}")
        grown = Dataset.open(Path(folder))
        grown.manifest.shards["train"] = [f"copy{number}" for number in range(copies)]
        for name in grown.manifest.shards["train"]:
            shard.save(grown.folder / name)
        grown.commit()
        command = ["train", folder, "-o", tmp_path / f"run{copies}", *TINY, "--max-steps", "3"]
        status = subprocess.run(
            [sys.executable, "-c", probe, *command], check=True, capture_output=True, text=True
        )
        return int(status.stdout.split("RssAnon:")[1].split()[0])

    assert kilobytes(10) < 1.1 * kilobytes(1)
