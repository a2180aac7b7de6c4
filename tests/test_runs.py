"""The Python API of training, a run's folder, and `finetune`."""

import re
import shutil
from dataclasses import replace

import pytest
from conftest import PROGRAMS, ROOT, TINY, weights

from codegen_ll.data.shards import Dataset
from codegen_ll.models.folder import Description, load_fingerprints, shipped_folder
from codegen_ll.system.errors import InputError
from codegen_ll.system.slurm import Resources
from codegen_ll.training import jobs
from codegen_ll.training.folder import records, state_of
from codegen_ll.training.planning import Run
from codegen_ll.training.settings import FINE_TUNING_RATE, PRESETS
from codegen_ll.training.submission import job_scripts


def test_a_script_trains_what_the_command_trains(cli, data, tmp_path):
    cli("train", data, "-o", tmp_path / "command", *TINY, "--max-steps", 2, "--seed", 2)
    run = Run(str(data), tmp_path / "sweep", "tiny", {"tokens_per_batch": 256}, max_steps=2)
    first, second = run.sweep(seed=[1, 2, 1])
    assert jobs.train(second)
    assert weights(tmp_path / "sweep" / "seed=2") == weights(tmp_path / "command")
    assert (state_of(second.folder), first.folder.exists()) == ("finished", False)
    (script,) = job_scripts([first], Resources(minutes=30, gpus_per_node=2))
    assert "#SBATCH --ntasks-per-node=2\n" in script


def test_a_plan_from_a_model_takes_its_shape_and_then_the_changes(data, tmp_path):
    manifest, shape = Dataset.open(data).manifest, Description.load(shipped_folder(0)).shape
    run = Run(data, tmp_path, "gpu", start_from="shipped")
    settings = run.plan(manifest).settings
    assert (settings.shape, settings.learning_rate) == (shape, FINE_TUNING_RATE)
    assert settings.tokens_per_batch == PRESETS["gpu"].tokens_per_batch
    changes = {"learning_rate": 0.02, "layers": 9, "decoder_layers": 5}
    settings = replace(run, changes=changes).plan(manifest).settings
    assert settings.shape == replace(shape, encoder_layers=9, decoder_layers=5)
    assert settings.learning_rate == 0.02


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"changes": {"widht": 64}}, "no setting called widht"),
        ({"preset": "huge"}, "must be one of tiny"),
        ({"max_steps": 0}, "must be positive"),
        ({"preset": "eecs"}, "EECS needs a data set of graphs"),
        ({"changes": {"mlm_share": 0.5}}, "are for the text representations"),
    ],
)
def test_a_bad_run_is_refused_by_name(data, tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        jobs.train(Run(data, tmp_path / "run", **given))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "names", [[".lock"], [".lock", "model.json"], [".lock", "model.json", "checkpoint.safetensors"]]
)
def test_a_users_folder_is_no_run_whatever_its_files_are_called(cli, data, tmp_path, names):
    for name in names:
        (tmp_path / name).write_text('{"mine": 1}')
    for command in (["train", data], ["finetune", PROGRAMS[0]]):
        status, _, messages = cli(*command, "-o", tmp_path, *TINY, "--max-steps", 1)
        assert (status, "is not a run" in messages) == (2, True)
    assert {one.name: one.read_text() for one in tmp_path.iterdir()} == dict.fromkeys(
        names, '{"mine": 1}'
    )


def scores(printed):
    rows = re.findall(r"^(exact|loss)\D+([\d.]+) +([\d.]+)$", printed, re.M)
    return {name: (float(before), float(after)) for name, before, after in rows}


def test_finetune_holds_out_part_of_one_file_and_tells_whether_it_helped(cli, untrained, tmp_path):
    source, run = tmp_path / "a.c", tmp_path / "run"
    bodies = ("x *= x;" * (n % 5) + "x -= x;" * (n // 5) for n in range(30))
    source.write_text("".join(f"void f{n}(int x) {{ {one} }}" for n, one in enumerate(bodies)))
    command = ["finetune", source, "--from", untrained, *TINY, "--learning-rate"]
    status, printed, _ = cli(*command, 0.02, "-o", run, "--max-steps", 40)
    assert (status, "held-out functions: 3 " in printed) == (0, True)
    first = scores(printed)
    assert first["exact"][0] < first["exact"][1]
    assert "did not fall" not in printed
    held_out = Dataset.open(run / "data").fingerprints("valid")
    assert not set(held_out) & set(load_fingerprints(run))
    resumed = scores(cli(*command, 0.02, "-o", run, "--max-steps", 42)[1])
    assert (resumed["loss"][0], records(run)[-1]["step"]) == (first["loss"][0], 42)

    harmed = tmp_path / "harmed"
    printed = cli(*command, 30, "-o", harmed, "--max-steps", 2, "--from", run)[1]
    assert "the loss did not fall" in printed
    assert weights(harmed / "best") == weights(run)


def test_finetune_resumes_a_run_that_held_nothing_out(cli, untrained, tmp_path):
    """Version 1 made such runs."""
    source = shutil.copy(ROOT / "tests" / "formats" / "v1" / "small.c", tmp_path)
    run, options = tmp_path / "run", ["--from", untrained, *TINY, "--max-steps"]
    cli("preprocess", source, "-o", tmp_path / "data")
    cli("train", tmp_path / "data", "-o", run, *options, 1)
    shutil.copytree(tmp_path / "data", run / "data")
    status, printed, messages = cli("finetune", source, "-o", run, *options, 2)
    assert (status, "resuming at step 1" in messages) == (0, True)
    assert "no function was held out" in printed
