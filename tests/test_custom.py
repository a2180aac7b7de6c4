"""The example model stands for a user's. The language model's example runs in test_docs.py."""

import json
import runpy
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from conftest import ROOT, compiled

from codegen_ll import native
from codegen_ll.cli import main
from codegen_ll.custom.proposer import Constrained
from codegen_ll.custom.tokenizer import Tokenizer
from codegen_ll.custom.training import Functions, loss
from codegen_ll.evaluation import Evaluator
from codegen_ll.system.errors import InputError

SCRIPT = ROOT / "examples/own_model.py"
OWN = runpy.run_path(str(SCRIPT))
SOURCE = """
int add(int a, int b) { return a + b; }
unsigned halve(unsigned x) { return x / 2; }
long larger(long a, long b) { if (a > b) return a; return b; }
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("custom")
    (home / "few.c").write_text(SOURCE)
    assert main(["preprocess", str(home / "few.c"), "-o", str(home / "data"), "--jobs", "1"]) == 0
    OWN["train"](home / "data", home / "own", 80)
    return home


@pytest.mark.parametrize("beam", [1, 4])
def test_a_model_that_has_learned_its_functions_writes_them_exactly(home, beam):
    evaluator = Evaluator(OWN["load"](home / "own", "cpu"), beam=beam, token_accuracy=True)
    report = evaluator.evaluate(home / "few.c").report
    assert report["run"]["model"] == "Recurrent"
    assert [report["all"][key] for key in ("count", "exact", "token_accuracy")] == [3, 100, 100]


def test_the_command_line_scores_it(cli, home, tmp_path):
    options = ["--model", home / "own", "--json", tmp_path / "scores.json", "--jobs", 1]
    status, _, messages = cli("evaluate", home / "few.c", "--proposer", f"{SCRIPT}:load", *options)
    assert status == 0, messages
    assert json.loads((tmp_path / "scores.json").read_text())["all"]["exact"] == 100
    for wrong in (SCRIPT, f"{SCRIPT}:absent", "absent.py:load"):
        assert cli("evaluate", home / "few.c", "--proposer", wrong)[0] == 2


def test_an_untrained_model_writes_only_valid_ir(home):
    torch.manual_seed(0)
    tokenizer = Tokenizer.load(home / "own/tokenizer.json")
    functions = compiled(SOURCE).functions
    proposals = Constrained(OWN["Recurrent"](tokenizer), tokenizer).propose(functions, 1)
    for function, (body,) in zip(functions, proposals, strict=True):
        comparison = function.compare(body)
        assert (comparison.problem, comparison.exact) == ("", False)


def test_the_search_shows_a_model_what_training_does(data):
    """Led along the right steps, the search's scores add up to the loss of a padded batch."""
    torch.manual_seed(0)
    tokenizer = Tokenizer.learn(data)
    model, functions = OWN["Recurrent"](tokenizer), Functions(data, tokenizer, "valid", longest=60)
    items = [functions[number] for number in range(len(functions))]
    assert len({len(tokens) for tokens, _ in items}) > 1
    nats = steps = 0
    for tokens, target in items:
        stepper = Constrained(model, tokenizer).model.start([tokens])
        row = last_piece = last_position = torch.zeros(1, dtype=int).numpy()
        for step, (piece, position) in enumerate(zip(target.pieces, target.positions, strict=True)):
            stepper.step(step, row, last_piece, last_position, target.states[step : step + 1])
            ((_, positions, scores),) = stepper.point(row)
            last_piece, last_position = row + piece, row + position
            nats -= scores[positions == position].item()
            nats -= stepper.choose(row, last_position)[0, piece]
            steps += 1
    assert loss(model, functions.collate(items)).item() == pytest.approx(nats / steps, rel=1e-4)


def test_a_tokenizer_from_a_later_version_is_refused(home):
    tokenizer = Tokenizer.load(home / "own/tokenizer.json")
    later = replace(native.SCHEMA, operations=(*native.SCHEMA.operations, "novel"))
    with pytest.raises(InputError, match="lacks novel"):
        Constrained(OWN["Recurrent"](tokenizer), tokenizer.reading_from(later, "a later version"))


def test_training_needs_no_llvm():
    script = (
        "import sys; sys.modules['codegen_ll._native'] = None; import codegen_ll.custom.training"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
