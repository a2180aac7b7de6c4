"""What a training batch holds, and how batches and search steps reach a device."""

import os
import re
import runpy
import signal
from dataclasses import replace
from multiprocessing import active_children

import numpy as np
import pytest
import torch
from conftest import EXAMPLE, PROGRAMS, ROOT, TINY, compiled, weights
from test_train import before_step
from torch.utils._python_dispatch import TorchDispatchMode

from codegen_ll import native
from codegen_ll.cli import main
from codegen_ll.compact import encoding
from codegen_ll.compact.batches import GROUP, REACH, Examples
from codegen_ll.compact.decoder import Decoder
from codegen_ll.compact.search import search_pointing
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.shards import Shard
from codegen_ll.models.folder import shipped_folder
from codegen_ll.models.stored import Model
from codegen_ll.nn import layers
from codegen_ll.representations import compact
from codegen_ll.runtime.eager import Eager
from codegen_ll.runtime.transfer import Bundle
from codegen_ll.search.beam import START
from codegen_ll.training import loader, trainer
from codegen_ll.training.folder import records
from codegen_ll.training.trainer import Trainer


def encoded(text):
    return [compact.encode(one) for one in compiled(text, for_training=True).functions]


@pytest.mark.parametrize("whole_words", [0, 900], ids=["spelled", "whole"])
def test_each_target_points_at_its_own_token_of_its_own_function(whole_words):
    functions = encoded(PROGRAMS[1].read_text())
    shards = [Shard.of(functions[:2]), Shard.of(functions[2:])]
    vocabulary = Vocabulary.learn(shards, native.SCHEMA, whole_words)
    examples, order = Examples(shards, vocabulary), np.arange(len(functions))[::-1]
    batch = examples.batch(order, 2048, 4096)
    for place, function in enumerate(functions[::-1]):
        steps = (batch.functions == place).nonzero()[:, 0]
        (tokens,) = (batch.source.functions == place).numpy().nonzero()
        assert len(tokens) == len(function.tokens)
        positions = (batch.positions[steps] - tokens[0]).tolist()
        pieces, begins = batch.pieces[steps].tolist(), batch.points[steps].tolist()
        program = []
        for position, piece, is_first in zip(positions, pieces, begins, strict=True):
            at, codes = (position, b"") if is_first else program.pop()
            assert at == position
            program.append((at, codes + vocabulary.pieces[piece].codes))
        assert program == function.program
        # A step is shown the steps before it, and never its own answer.
        assert batch.history.piece[steps].tolist() == [START, *pieces[:-1]]
        cursors = (batch.history.cursor[steps] - tokens[0]).tolist()
        assert cursors == [0, *positions[:-1]]
        frontiers = (batch.history.frontier[steps] - tokens[0]).tolist()
        assert frontiers == np.maximum.accumulate(cursors).tolist()
        assert batch.first_visit[tokens[positions]].tolist() == [
            steps[positions.index(position)] for position in positions
        ]
        word_of_step = np.cumsum(begins) - 1
        states = np.vstack([np.zeros_like(function.states[:1]), function.states])[word_of_step]
        assert np.array_equal(batch.history.state[steps], examples.features.of_states(states))
    assert not batch.points[batch.functions < 0].any()


def test_an_operator_is_written_at_its_own_token():
    functions = encoded("int f(void) { return 1; } int g(int a, int b) { return a * b / b; }")
    shard = Shard.of(functions)
    vocabulary = Vocabulary.learn([shard], native.SCHEMA, 0)
    batch = Examples([shard], vocabulary).batch(np.arange(2), 64, 64)
    first = len(functions[0].tokens)
    steps = zip(batch.pieces.tolist(), batch.positions.tolist(), strict=True)
    written = {vocabulary.spell(vocabulary.pieces[piece]).split(" ")[0]: at for piece, at in steps}
    spellings = [text for _, text in native.lex_c(b"int g(int a, int b) { return a * b / b; }")]
    from_end = first + len(functions[1].tokens) - len(spellings)
    assert spellings[written["mul"] - from_end] == b"*"
    assert spellings[written["sdiv"] - from_end] == b"/"


def test_a_group_of_steps_may_point_at_the_nearest_tokens_of_its_functions():
    loop = "for (int i = 0; i < x; i++) {{ {} }}"
    bodies = [loop.format("x += a[1] * 3; if (x) a++;" * size) for size in (1, 90, 2, 40, 3)]
    text = "".join(f"void f{n}(int *a, int x) {{ {body} }}" for n, body in enumerate(bodies))
    shard = Shard.of(encoded(text))
    examples = Examples([shard], Vocabulary.learn([shard], native.SCHEMA, 900))
    batch = examples.batch(np.arange(len(bodies)), 4096, 4096)
    owners, kinds = batch.source.functions.numpy(), batch.source.features[:, 0].numpy()
    needed = torch.hstack([one.view(-1, GROUP) for one in (batch.positions, batch.history.cursor)])
    crowded = 0
    for own, reach in zip(needed.numpy(), batch.reach.numpy(), strict=True):
        assert len(reach) == REACH
        assert (np.diff(reach) > 0).all()
        assert set(own) <= set(reach)
        costs = np.abs(np.arange(len(kinds))[:, None] - own).min(1) * np.bincount(kinds)[kinds]
        inside = np.isin(owners, owners[own])
        assert sorted(costs[reach[inside[reach]]]) == sorted(costs[inside])[:REACH]
        crowded += inside.sum() > REACH
    assert 20 < crowded < len(needed)


def test_a_bundle_gives_back_its_arrays_from_one_buffer():
    arrays = (np.array([True, False, True]), np.arange(12).reshape(3, 4).T, np.zeros((0, 2), "f4"))
    bundle = Bundle.of((arrays, None, 7))
    tensors, *rest = bundle.to(torch.device("cpu"))
    assert rest == [None, 7]
    for array, tensor in zip(arrays, tensors, strict=True):
        assert tensor.numpy().dtype == array.dtype
        assert np.array_equal(tensor.numpy(), array)
        assert tensor.untyped_storage().data_ptr() == bundle.buffer.data_ptr()
    assert all(tensor.is_meta for tensor in bundle.to(torch.device("meta"))[0])


@pytest.fixture(scope="module")
def data_of(data, tmp_path_factory):
    def build(kind):
        folder = tmp_path_factory.mktemp(kind)
        sources = [str(PROGRAMS[0]), str(EXAMPLE), "--representation", kind, "--jobs", "1"]
        assert main(["preprocess", *sources, "-o", str(folder)]) == 0
        return folder

    small = ["--width", "32", "--layers", "1", "--tokens-per-batch", "128"]
    text = [*small, "--longest-function", "100", "--batches-per-step", "2", "--dropout", "0.1"]
    return {
        "compact": [data, *TINY, "--tokens-per-batch", "192", "--dropout", "0.1"],
        "text": [build("prefix"), *text],
        "graphs": [build("graphs"), *small, "--buckets", "256"],
    }


@pytest.mark.parametrize("family", ["compact", "text", "graphs"])
def test_training_as_on_a_gpu_stops_resumes_and_learns_the_same(
    cli, data_of, family, tmp_path, monkeypatch
):
    """With loader processes, and with each step's results read during the next."""
    command = ["train", *data_of[family], "--max-steps", "16", "--precision", "fp32"]
    command += ["--bt-steps", "c-llvm-c"] * (family == "text")
    assert cli(*command, "-o", tmp_path / "plain")[0] == 0

    def preempt():
        assert len(active_children()) == 2
        for process in (*(child.pid for child in active_children()), os.getpid()):
            os.kill(process, signal.SIGTERM)

    built_here, build = [], loader.build
    monkeypatch.setattr(loader, "build", lambda *given: built_here.append(given) or build(*given))
    monkeypatch.setitem(trainer._STEPS_IN_FLIGHT, "cpu", 1)
    before_step(monkeypatch, 7, preempt)
    command += ["-o", tmp_path / "ahead", "--loaders", "2"]
    assert cli(*command)[0] == 130
    assert records(tmp_path / "ahead")[-1]["step"] in (8, 9)
    assert cli(*command)[0] == 0
    assert weights(tmp_path / "ahead") == weights(tmp_path / "plain")
    assert len(built_here) < 16  # of 32: back-translation, and the steps that begin a pass or stage
    assert not active_children()


class HostReads(TorchDispatchMode):
    """Notes the operations that would make the host wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags):
            by_numbers = operation is torch.ops.aten.index.Tensor and all(
                index is None or index.dtype != torch.bool for index in arguments[1]
            )
            self.seen += [] if by_numbers else [operation]
        return operation(*arguments, **options or {})


@pytest.mark.parametrize("family", ["compact", "text", "graphs"])
def test_a_step_uploads_each_batch_once_and_reads_nothing_of_its_own(
    cli, data_of, family, tmp_path, monkeypatch
):
    step, upload, reads, uploads, unread = Trainer.step, Bundle.to, HostReads(), [], []

    def watched(trainer, used):
        with reads:
            step(trainer, used)
        unread.append(trainer.steps - len(trainer.losses))

    with reads:
        bool(torch.ones(1))
    assert reads.seen.pop()
    monkeypatch.setattr(Trainer, "step", watched)
    monkeypatch.setattr(Trainer, "validate", lambda *_: {"valid_loss": 1.0})
    monkeypatch.setattr(Bundle, "to", lambda *given: uploads.append(given) or upload(*given))
    monkeypatch.setitem(trainer._STEPS_IN_FLIGHT, "cpu", 1)
    options = ["--max-steps", "3", "--precision", "fp16"]
    assert cli("train", *data_of[family], "-o", tmp_path, *options)[0] == 0
    assert (reads.seen, len(uploads), unread) == ([], 3 * 2, [1, 1, 1])


def test_a_search_step_makes_few_copies_and_uploads_the_links_once(translator, monkeypatch):
    functions = native.compile_c(native.CFile(EXAMPLE)).functions
    runtime = Eager(Model.load(shipped_folder(0)), torch.device("cpu"))
    model = replace(translator.proposer.model, runtime=runtime)
    pieces = [(piece.codes, piece.ends_word) for piece in model.vocabulary.pieces]
    expected = translator.proposer.propose(functions, 4)
    calls, upload, fetch, step = [], Bundle.to, runtime.fetch, Decoder.step
    index = torch.Tensor.__getitem__

    def uploaded(bundle, device):
        calls.extend(["upload"] * bool(len(bundle.buffer)))
        return upload(bundle, device)

    def stepped(decoder, *given):
        calls.append("step")
        assert all(isinstance(part, torch.Tensor) for part in decoder.memory)
        return step(decoder, *given)

    def indexed(tensor, where):
        assert not isinstance(where, np.ndarray), "torch would upload it, and wait"
        return index(tensor, where)

    monkeypatch.setattr(Bundle, "to", uploaded)
    monkeypatch.setattr(runtime, "fetch", lambda array: calls.append("fetch") or fetch(array))
    monkeypatch.setattr(Decoder, "step", stepped)
    monkeypatch.setattr(torch.Tensor, "__getitem__", indexed)
    found = search_pointing(
        model,
        [one.tokens() for one in functions],
        lambda batch: native.Machines([functions[number] for number in batch], pieces),
        4,
    )
    assert [one[0] for one in found] == [one[0] for one in expected]
    assert calls.count("upload") <= 4 * calls.count("step")
    assert calls.count("fetch") <= 2.1 * calls.count("step")


def test_a_long_function_is_encoded_in_chunks_to_the_same_result(translator, monkeypatch):
    block = "while (x) { " + "x += a[(x + 1) * 2];" * 70 + "}"
    text = f"void f(void) {{}} void g(int *a, int x) {{ if (a) {{ {block * 5} }} {block} }}"
    sources, model = [one.tokens() for one in compiled(text).functions], translator.proposer.model
    sizes, run = [], model.runtime.run
    monkeypatch.setattr(
        model.runtime, "run", lambda *given: sizes.append(len(given[1])) or run(*given)
    )
    monkeypatch.setattr(encoding, "_CALLS_PER_CHUNK", 2)
    chunked = Decoder(model, sources).memory
    assert max(sizes) < 0.6 * len(sources[1])
    monkeypatch.setattr(encoding, "_CALLS_PER_CHUNK", 1000)
    for ours, whole in zip(chunked, Decoder(model, sources).memory, strict=True):
        assert np.array_equal(ours, whole)


def benchmark(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return runpy.run_path(ROOT / "benchmarks" / name)["main"]


def test_the_loader_benchmark_runs(data, capsys, monkeypatch):
    benchmark("loader.py", monkeypatch)([str(data), "--sizes", "512", "4096", "--tokens", "9000"])
    rows = re.findall(r"^\| ([\d,]+) \| [1-9][\d,]+ \|", capsys.readouterr().out, re.M)
    assert rows == ["512", "4,096"]


def test_the_gpu_script_runs_its_other_rows_on_a_cpu(capsys, monkeypatch):
    assert benchmark("gpu.py", monkeypatch)(["--device", "cpu", "--tiny"]) == 0
    table = capsys.readouterr().out
    assert (table.count("| ok |"), table.count("| skipped | needs a GPU")) == (8, 10)


def test_the_gpus_way_of_summing_embeddings_agrees_with_a_lookup():
    torch.manual_seed(0)
    table, rows = layers.embedding(70, 8), torch.randint(10, (30, 7)) + torch.arange(0, 70, 10)
    sums = table(rows).sum(1), layers.summed_by_product(table.weight, rows.int())
    gradients = [torch.autograd.grad(one.square().sum(), table.weight) for one in sums]
    torch.testing.assert_close(*sums)
    torch.testing.assert_close(*gradients)
    with torch.autocast("cpu", torch.bfloat16):
        assert layers.summed_by_product(table.weight, rows).dtype == torch.float32
