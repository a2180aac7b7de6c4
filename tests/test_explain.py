import json

import pytest
from conftest import EXAMPLE

from codegen_ll import native
from codegen_ll.evaluation.explanation import explain

# Under -fwrapv Clang's `add` has no `nsw`. The model cannot see flags, so it must be wrong there.
WRAPPING = "int sum(int a, unsigned char *b) { return a + *b; }"


@pytest.fixture
def wrapping(tmp_path):
    (tmp_path / "a.c").write_text(WRAPPING)
    return native.CFile(tmp_path / "a.c", ["-fwrapv"])


def test_the_first_wrong_word_is_found_with_its_token(wrapping):
    (found,) = explain(wrapping)
    assert found.tokens[:3] == [("sum", "i32"), ("a", "i32"), ("b", "ptr u8")]
    wrong = found.divergence
    assert (found.exact, wrong.written, wrong.expected) == (False, "nsw add", "add")
    chosen = found.steps[wrong.step].chosen
    assert (found.tokens[chosen.position][0], chosen.piece) == ("+", "nsw add")
    assert all(step.chosen.probability > 0.9 for step in found.steps)
    assert f"> {wrong.step:4}  6:+" in found.text()


def test_rivals_are_other_choices_in_falling_order():
    steps = [step for one in explain(EXAMPLE, level=1) for step in one.steps]
    assert any(step.rivals for step in steps)
    for chosen, rivals in steps:
        chances = [one.probability for one in rivals]
        assert chosen not in rivals
        assert chances == sorted(chances, reverse=True)
        assert 0 < chosen.probability + sum(chances) <= 1.001


def test_the_command_explains_a_function_or_names_what_is_missing(cli):
    status, text, _ = cli("explain", EXAMPLE, "--function", "swap")
    assert (status, text.splitlines()[0].endswith(": swap: exact")) == (0, True)
    status, _, message = cli("explain", EXAMPLE, "--function", "absent")
    assert (status, "defines no function called absent" in message) == (2, True)


def test_evaluate_ranks_mistakes_by_the_first_wrong_word(cli, wrapping, tmp_path):
    entry = {"directory": str(tmp_path), "file": "a.c", "arguments": ["cc", "-fwrapv", "a.c"]}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    cli("evaluate", tmp_path / "compile_commands.json", "--json", tmp_path / "scores.json")
    assert json.loads((tmp_path / "scores.json").read_text())["mistakes"] == {
        "`nsw add` for `add`": 1
    }
