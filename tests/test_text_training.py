import io
import os
import signal
import subprocess

import numpy as np
import pytest
import torch
from conftest import COMMAND, EXAMPLE, weights
from test_train import EACH_STEP, before_step

from codegen_ll.cli import main
from codegen_ll.models.stored import Model
from codegen_ll.text import noise
from codegen_ll.text.curriculum import TextCurriculum
from codegen_ll.text.network import END, MASK
from codegen_ll.training.folder import records
from codegen_ll.training.settings import PRESETS, Objectives

ADD = "int add(int a, int b) { return a + b; }\n"
SMALLEST = [
    "--emb_dim",
    "64",
    "--n_layers",
    "1",
    "--n_heads",
    "2",
    "--tokens_per_batch",
    "256",
    "--max_len",
    "128",
]
ALL_STAGES = [
    "--bt_steps",
    "c-llvm-c",
    "--dropout",
    "0.1",
    "--max-steps",
    "12",
    "--batches-per-step",
    "2",
]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    (folder / "a.c").write_text(ADD + "void clear(char *p) { *p = 0; }")
    assert (
        main(
            [
                "preprocess",
                str(folder / "a.c"),
                "--representation",
                "prefix",
                "-o",
                str(folder / "data"),
            ]
        )
        == 0
    )
    return folder / "data"


def test_a_text_model_learns_and_translates_stdin_with_transcoders_flags(
    cli, pairs, tmp_path, monkeypatch
):
    stages = [
        "--mlm_steps",
        "c,llvm",
        "--ae_steps",
        "c",
        "--lambda_ae",
        "0:1,40:0",
        "--mt_steps",
        "c-llvm",
    ]
    cli("pack", pairs, "-o", tmp_path / "pack")
    assert (
        cli(
            "train",
            tmp_path / "pack",
            "-o",
            tmp_path / "run",
            *SMALLEST,
            *stages,
            "--max-steps",
            "200",
        )[0]
        == 0
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(ADD.encode())))
    status, ir, _ = cli("translate", "--model_path", tmp_path / "run", "--beam_size", "2")
    assert status == 0
    assert "add nsw i32" in ir
    assert cli("translate", EXAMPLE, "--model", tmp_path / "run")[0] == 1
    tuning = ["--reload_model", tmp_path / "run", "--max-steps", "1"]
    assert cli("train", pairs, "-o", tmp_path / "tuned", *tuning)[0] == 0
    assert records(tmp_path / "tuned")[0]["loss"] < 6


def test_stages_follow_each_other_and_resume_identically(cli, pairs, tmp_path, monkeypatch):
    taken, take = [], TextCurriculum.take
    monkeypatch.setattr(
        TextCurriculum, "take", lambda *given: taken.append(take(*given)) or taken[-1]
    )
    cli("train", pairs, "-o", tmp_path / "whole", *SMALLEST, *ALL_STAGES)
    names = [plan.objective for plan in taken]
    assert set(names[:6]) == {"mlm c", "mlm llvm"}
    assert set(names[6:]) == {"mt c-llvm", "mt llvm-c", "ae c", "ae llvm", "bt c-llvm-c"}
    before_step(monkeypatch, 5, lambda: os.kill(os.getpid(), signal.SIGTERM))
    command = ["train", pairs, "-o", tmp_path / "broken", *SMALLEST, *ALL_STAGES]
    assert cli(*command)[0] == 130
    assert cli(*command)[0] == 0
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")


def test_two_ranks_run_all_stages(pairs, tmp_path):
    subprocess.run(
        [*COMMAND, "train", pairs, "-o", tmp_path, *SMALLEST, *ALL_STAGES, "--processes", "2"],
        check=True,
    )
    assert records(tmp_path)[-1]["finished"]


def test_the_decoder_starts_from_the_pretrained_encoder(cli, pairs, tmp_path):
    cli("train", pairs, "-o", tmp_path, *SMALLEST, "--mlm-share", "1", "--max-steps", "3")
    network = Model.load(tmp_path).network
    encoder, decoder = network.encoder[0], network.decoder[0]
    assert not torch.equal(encoder.project.weight, decoder.project.weight)
    network.start_decoder_from_encoder()
    assert torch.equal(encoder.project.weight, decoder.project.weight)


def test_a_step_of_each_objective_at_the_papers_width(cli, pairs, tmp_path):
    """benchmarks/paper_preset.py does so at full depth, with whole batches."""
    shape = PRESETS["paper"].shape
    assert (shape.encoder_layers, shape.width // shape.head_width, shape.width) == (6, 8, 1024)
    assert [PRESETS["paper"].rate_share(step, 0) for step in (2000, 4000, 16000)] == [0.5, 1, 0.5]
    stages = ["--mlm_steps", "c", "--ae_steps", "c", "--mt_steps", "c-llvm", "--max-steps", "3"]
    assert (
        cli(
            "train",
            pairs,
            "-o",
            tmp_path,
            "--preset",
            "paper",
            "--n_layers",
            "1",
            *stages,
            *EACH_STEP,
        )[0]
        == 0
    )
    assert [record["stage"] for record in records(tmp_path)] == [1, 2, 2]


def test_loss_weights_follow_their_schedule(cli, pairs, tmp_path):
    objectives = Objectives(lambda_ae="0:1,100:0.1,300:0")
    assert [objectives.weight("ae", step) for step in (0, 50, 200, 999)] == pytest.approx(
        [1, 0.55, 0.05, 0]
    )
    assert (
        "lambda_ae is a number or"
        in cli("train", pairs, "-o", tmp_path, "--lambda_ae", "5:1,2:0")[2]
    )
    assert (
        "mt_steps takes c-llvm" in cli("train", pairs, "-o", tmp_path, "--mt_steps", "cpp-java")[2]
    )


def test_noise_masks_drops_and_shuffles_a_little():
    random, pieces = np.random.default_rng(0), np.append(np.arange(10, 2010), END)
    spoiled = noise.noisy(pieces, random)
    kept = spoiled[:-1][spoiled[:-1] != MASK]
    assert spoiled[-1] == END
    assert len(spoiled) == pytest.approx(1800, rel=0.05)
    assert len(kept) == pytest.approx(1620, rel=0.05)
    assert -3 < np.diff(kept).min() < 0
    shown, predicted = noise.masked(pieces, 3000, random)
    assert predicted.sum() == 300
    assert np.array_equal(shown[~predicted], pieces[~predicted])
    assert (shown == MASK).sum() == pytest.approx(240, rel=0.1)
