import csv
import json
import os
import random
import subprocess

import pytest
import torch
from conftest import COMMAND, EXAMPLE, PROGRAMS, weights

from codegen_ll import native
from codegen_ll.cli import main
from codegen_ll.embedding import Embedder
from codegen_ll.models.stored import Model

# As an online judge keeps them: no includes, no macros, `void main`.
KINDS = {
    "sums": "void main() {{ int a[MAX], i; for (i = {0}; i < {1}; i++) a[0] += a[i]; }}",
    "roots": 'main() {{ double x; scanf("%lf", &x); printf("%f", sqrt(x * {0} + {1})); }}',
    "lengths": "int count = {0}; int main() {{ char s[{1}]; cin >> s; cout << s + count; }}",
}
SMALL = ["--width", 32, "--buckets", 1024, "--tokens-per-batch", 512, "--levels", "0,z"]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for name, text in KINDS.items():
        (folder / "set" / name).mkdir(parents=True)
        for number in range(30):
            (folder / "set" / name / f"{number}.txt").write_text(text.format(number, number + 2))
    arguments = ["classify", folder / "set", "-o", folder / "run", "--data", folder / "data"]
    assert (
        main([*map(str, [*arguments, *SMALL, "--max-steps", 25, "--json", folder / "a.json"])]) == 0
    )
    return folder


def classify(cli, classes, run, *options):
    return cli("classify", classes / "set", "-o", run, "--data", classes / "data", *SMALL, *options)


def test_classes_are_learned(classes):
    figures = json.loads((classes / "a.json").read_text())
    assert figures["programs"] > 5
    assert (figures["refused_by_clang"], figures["error"]) == (0, 0)


def test_labels_that_are_a_matter_of_chance_cannot_be_learned(cli, tmp_path):
    chance = random.Random(0)
    for number in range(150):
        folder = tmp_path / "set" / chance.choice("abcd")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.c").write_text(f"int main() {{ return {number}; }}")
    cli(
        "classify",
        tmp_path / "set",
        "-o",
        tmp_path / "run",
        *SMALL,
        "--max-steps",
        25,
        "--json",
        tmp_path / "a.json",
    )
    assert json.loads((tmp_path / "a.json").read_text())["error"] > 40


def test_a_program_that_clang_refuses_is_an_error(cli, tmp_path):
    for number in range(40):
        (tmp_path / "set" / "one").mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / "one" / f"{number}.c").write_text(f"int f( {number}")
    cli(
        "classify",
        tmp_path / "set",
        "-o",
        tmp_path / "run",
        *SMALL,
        "--max-steps",
        1,
        "--json",
        tmp_path / "a.json",
    )
    figures = json.loads((tmp_path / "a.json").read_text())
    assert (figures["refused_by_clang"], figures["error"]) == (figures["programs"], 100)


def test_a_program_that_crashes_clang_is_an_error(cli, classes, tmp_path, monkeypatch):
    monkeypatch.setattr(native, "graphs_of_source", lambda *_: os._exit(1))
    options = [*SMALL, "--max-steps", 1, "--json", tmp_path / "a.json"]
    assert cli("classify", classes / "set", "-o", tmp_path / "run", *options)[0] == 0
    whole, figures = (json.loads((one / "a.json").read_text()) for one in (classes, tmp_path))
    assert figures["programs"] == figures["refused_by_clang"] == whole["programs"]
    assert figures["error"] == 100


def test_each_switch_changes_what_is_learned_and_a_run_resumes(cli, classes, tmp_path):
    switches = [
        [],
        ["--no-contrast"],
        ["--no-recovery"],
        *(["--graph", one] for one in ("none", "gcn", "ggnn")),
    ]
    learned = []
    for number, switch in enumerate(switches):
        assert classify(cli, classes, tmp_path / str(number), "--max-steps", 3, *switch)[0] == 0
        learned.append(
            Model.load(tmp_path / str(number)).network.word_embedding.weight.sum().item()
        )
    assert len(set(learned)) == len(switches)
    assert "resuming at step 3" in classify(cli, classes, tmp_path / "0", "--max-steps", 4)[2]
    assert (
        "differs in its reading" in classify(cli, classes, tmp_path / "raw", "--raw-registers")[2]
    )


def test_two_ranks_train_from_a_pack_of_functions_and_the_run_embeds(cli, tmp_path):
    assert (
        cli("preprocess", *PROGRAMS, "--representation", "graphs", "-o", tmp_path / "data")[0] == 0
    )
    assert cli("pack", tmp_path / "data", "-o", tmp_path / "pack")[0] == 0
    options = ["--width", "32", "--max-steps", "2"]
    assert cli("train", tmp_path / "data", "-o", tmp_path / "one", *options)[0] == 0
    assert cli("train", tmp_path / "pack", "-o", tmp_path / "packed", *options)[0] == 0
    assert weights(tmp_path / "one") == weights(tmp_path / "packed")
    subprocess.run(
        [
            *COMMAND,
            "train",
            tmp_path / "data",
            "-o",
            tmp_path / "two",
            *options,
            "--processes",
            "2",
        ],
        check=True,
    )
    eager = Embedder(tmp_path / "two").embed(PROGRAMS[0]).vectors
    assert cli("export", tmp_path / "two")[0] == 0
    assert Embedder(tmp_path / "two").embed(PROGRAMS[0]).vectors == pytest.approx(eager, abs=1e-4)


def test_a_step_of_the_papers_preset_with_the_real_minilm(cli, classes, tmp_path, monkeypatch):
    options = ["--preset", "eecs-paper", "--max-steps", 1, "--tokens-per-batch", 512]
    status, _, messages = cli("train", classes / "data", "-o", tmp_path, *options)
    assert status == 0, messages
    network = Model.load(tmp_path).network
    assert (
        network.shape.width,
        len(network.encoder),
        len(network.graph.layers),
        len(network.recovery.decoder),
    ) == (384, 8, 8, 8)
    assert not hasattr(network, "word_embedding")
    assert torch.count_nonzero(network.class_head.weight) > 0
    # On a machine with a GPU too, `embed` stays on the CPU, as its forked workers need.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert cli("embed", EXAMPLE, "--model", tmp_path, "-o", tmp_path / "a.npz")[0] == 0


def test_source_is_recovered_from_ir(cli, classes, tmp_path):
    (tmp_path / "pairs").mkdir()
    for number in range(60):
        operation, sign = (("add", "+"), ("mul", "*"))[number % 2]
        body = f"define i32 @f(i32 %x) {{\n %y = {operation} i32 %x, %x\n ret i32 %y\n}}"
        (tmp_path / "pairs" / f"{number}.ll").write_text(body)
        (tmp_path / "pairs" / f"{number}.cpp").write_text(
            f"int f{number}(int x) {{ return x {sign} x; }}"
        )
    options = [
        "--from",
        classes / "run",
        "--learning-rate",
        0.02,
        "--max-steps",
        200,
        "--tokens-per-batch",
        128,
    ]
    assert (
        cli(
            "recover",
            tmp_path / "pairs",
            "-o",
            tmp_path / "run",
            *options,
            "--json",
            tmp_path / "a.json",
        )[0]
        == 0
    )
    figures = json.loads((tmp_path / "a.json").read_text())
    assert figures["exact"] == 0  # the name is not in the IR
    assert figures["bleu"] > 70
    assert 50 < figures["codebleu"] < 100


def test_devmap_learns_from_the_kernel_and_from_the_dynamic_inputs(cli, tmp_path):
    chance = random.Random(0)
    kernel = "__kernel void k(__global float *x) {{ x[get_global_id(0)] = {}; }}"
    for gpu in ("amd", "nvidia"):
        with (tmp_path / f"cgo17-{gpu}.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["src", "transfer", "wgsize", "oracle"])
            for row in range(120):
                transfer, number = chance.randrange(1000), row % 12
                on_gpu = transfer > 500 if gpu == "amd" else number in (0, 3, 4, 7, 9, 10)
                table.writerow(
                    [kernel.format(number + 0.5), transfer, 64, "GPU" if on_gpu else "CPU"]
                )
    assert cli("devmap", tmp_path, "--json", tmp_path / "a.json")[0] == 0
    figures = json.loads((tmp_path / "a.json").read_text())
    assert (
        min(figures["amd_accuracy"], figures["amd_accuracy_by_kernel"], figures["nvidia_accuracy"])
        > 90
    )
    assert figures["nvidia_accuracy_by_kernel"] < 90  # a new kernel's label is a matter of chance
