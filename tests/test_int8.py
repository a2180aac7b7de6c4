"""Translation with int8 matrix products, beside float32."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import EXAMPLE, PROGRAMS, compiled

from codegen_ll import native
from codegen_ll.models.folder import shipped_folder
from codegen_ll.preprocessing import generator
from codegen_ll.runtime.quantized import quantize
from codegen_ll.translation.proposals import load_proposer


def functions_of(path):
    return native.compile_c(native.CFile(path)).functions


def scores(proposer):
    return [found[0].log_probability for found in proposer.propose(functions_of(EXAMPLE), 1)]


@pytest.mark.parametrize("inputs", [160, 33])
def test_weights_round_to_the_nearest_step_and_no_pair_overflows_16_bits(inputs):
    matrix = np.random.default_rng(0).standard_t(4, (500, inputs)).astype(np.float32)
    matrix[0], matrix[1], matrix[2, -1] = 0, -3, 100
    values, scales = quantize(matrix)
    assert np.all(np.abs(values * scales - matrix.T) <= scales * 0.5001)
    assert np.abs(values[:, 1:]).max(0).min() >= 63
    pairs = values[:-1:2].astype(int) + values[1::2]
    assert 255 * np.abs(pairs).max() < 2**15


def test_a_functions_numbers_are_the_same_to_the_bit_in_any_batch(translator):
    """Rounding to int8 would magnify a difference in the last bit."""
    model, steps = translator.proposer.model, 70
    sources = [one.tokens() for path in PROGRAMS for one in functions_of(path)]
    random = np.random.default_rng(0)
    pieces = random.integers(1, len(model.vocabulary.pieces), (steps, len(sources)))
    states = random.integers(0, 2, (*pieces.shape, len(model.vocabulary.schema.state_columns)))

    def predictions(batch):
        decoder, rows, found = (
            model.start([sources[one] for one in batch]),
            np.arange(len(batch)),
            [],
        )
        for step in range(steps):
            cursor = step % decoder.lengths
            decoder.step(step, rows, pieces[step, batch], cursor, states[step, batch])
            found.append(decoder.choose(rows, cursor))
        return np.array(found)

    together = predictions([*range(len(sources))])
    for batch in ([0], [3], [len(sources) - 1], [5, 2], [7, 1, 4]):
        assert np.array_equal(predictions(batch), together[:, batch])


def test_int8_gets_nearly_as_many_functions_right(translator, monkeypatch):
    monkeypatch.setenv("CODEGEN_LL_PRECISION", "float32")
    texts = map(generator.program, range(9000, 9006))
    functions = [one for text in texts for one in compiled(text).functions]

    def exact(proposer):
        found = zip(functions, proposer.propose_above(functions, 1, -20), strict=True)
        return sum(one.compare(bodies[0]).exact for one, bodies in found if bodies)

    precise = exact(load_proposer(shipped_folder(0)))
    assert precise > 50
    assert exact(translator.proposer) >= 0.95 * precise


def test_float32_is_used_when_asked_for_and_for_an_export_without_int8(tmp_path, monkeypatch):
    default = scores(load_proposer(shipped_folder(0)))
    older = shutil.copytree(
        shipped_folder(0), tmp_path / "m", ignore=shutil.ignore_patterns("*.int8.onnx")
    )
    precise = scores(load_proposer(older))
    assert precise != default
    monkeypatch.setenv("CODEGEN_LL_PRECISION", "float32")
    sent = pickle.dumps(load_proposer(shipped_folder(0)))
    monkeypatch.delenv("CODEGEN_LL_PRECISION")
    assert scores(pickle.loads(sent)) == precise


def test_an_unknown_precision_is_refused(cli, monkeypatch):
    monkeypatch.setenv("CODEGEN_LL_PRECISION", "int4")
    status, _, errors = cli("translate", EXAMPLE)
    assert (status, "is int8 or float32, not 'int4'" in errors) == (2, True)


def test_onnx_runtime_leaves_no_telemetry_behind(tmp_path):
    """With telemetry, it would store an identifier of the machine, and start an uploader."""
    script = "import os; from codegen_ll.translation import Translator; Translator();"
    script += "print(len(os.listdir('/proc/self/task')))"
    plain = {name: one for name, one in os.environ.items() if not name.startswith(("ORT", "XDG"))}
    environment = plain | {"HOME": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    threads = subprocess.check_output([sys.executable, "-c", script], env=environment)
    assert (int(threads), [*tmp_path.iterdir()]) == (1, [])
