"""What a cluster brings, with mocks: NFS, GPUs, quotas, and ranks that fail."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist
from conftest import ROOT, TINY
from test_text_training import SMALLEST, pairs  # noqa: F401
from test_train import before_step

from codegen_ll.cli import main
from codegen_ll.compact.objective import Translation
from codegen_ll.system import cores, slurm
from codegen_ll.system.errors import InputError
from codegen_ll.text.curriculum import TextObjective
from codegen_ll.training import retry
from codegen_ll.training.folder import records
from codegen_ll.training.launch import RENDEZVOUS, in_processes
from codegen_ll.training.ranks import joined


def program(folder, name, script, monkeypatch):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def as_two_ranks(work, folder):
    """Returns each rank's exit status. The ranks are forked, so they have this process's mocks."""

    def be(rank):
        place = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2"}
        os.environ.update(place, GLOO_SOCKET_IFNAME="lo")
        os.environ[RENDEZVOUS] = (folder / "rendezvous").as_uri()
        sys.exit(work())

    ranks = [multiprocessing.get_context("fork").Process(target=be, args=[one]) for one in (0, 1)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(120)
        rank.kill()
    return [rank.exitcode for rank in ranks]


def train(*arguments):
    return partial(main, ["train", *map(str, arguments)])


def test_the_setup_lock_is_open_for_writing_as_nfs_needs(tmp_path, monkeypatch):
    shutil.copy(ROOT / "run", tmp_path)
    program(tmp_path, "flock", 'grep flags "/proc/self/fdinfo/$1"; exit 77', monkeypatch)
    done = subprocess.run([tmp_path / "run"], capture_output=True, text=True)
    assert done.returncode == 77
    assert int(done.stderr.split()[-1], 8) & os.O_ACCMODE != os.O_RDONLY


@pytest.mark.parametrize("visible_at", [21 + 60, float("inf")])
def test_an_array_waits_out_a_cached_not_found(tmp_path, monkeypatch, visible_at):
    clock, result = SimpleNamespace(now=0.0), tmp_path / "result"

    def sleep(seconds):
        clock.now += seconds
        if clock.now >= visible_at:
            result.touch()

    monkeypatch.setattr(slurm, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    monkeypatch.setattr(slurm, "job_state", lambda _: "")
    paths = SimpleNamespace(result_pickle=result, stdout="log")
    job = SimpleNamespace(job_id="1_0", paths=paths, result=lambda: "the part")
    if visible_at < 100:
        assert slurm._result(job) == "the part"
    else:
        with pytest.raises(InputError, match="ended without a result"):
            slurm._result(job)
        assert clock.now < 100


def test_validation_is_cut_to_fit_and_keeps_no_gradients(cli, data, tmp_path, monkeypatch):
    command = ["train", data, "--preset", "tiny", "--precision", "fp32", "--max-steps", "1"]
    cli(*command, "-o", tmp_path / "whole")
    forward = Translation.forward

    def cramped(objective, batch):
        if not torch.is_grad_enabled() and len(batch.source.links) > 400:
            raise torch.OutOfMemoryError
        return forward(objective, batch)

    monkeypatch.setattr(Translation, "forward", cramped)
    status, _, messages = cli(*command, "-o", tmp_path / "cut")
    assert (status, "cutting each batch in 4" in messages) == (0, True)
    whole, cut = (records(tmp_path / name)[-1]["valid_loss"] for name in ("whole", "cut"))
    assert cut == pytest.approx(whole, rel=1e-3)


def test_one_rank_may_run_out_of_memory_at_the_second_stage(pairs, tmp_path, monkeypatch):  # noqa: F811
    forward = TextObjective.forward

    def cramped(objective, batch):
        if (
            os.environ["RANK"] == "1"
            and batch.target_language is not None
            and len(batch.source) > 1
        ):
            (tmp_path / "ran out").touch()
            raise torch.OutOfMemoryError
        return forward(objective, batch)

    monkeypatch.setattr(TextObjective, "forward", cramped)
    options = [*SMALLEST, "--batches-per-step", 2, "--max-steps", 6]
    assert as_two_ranks(train(pairs, "-o", tmp_path / "run", *options), tmp_path) == [0, 0]
    assert (tmp_path / "ran out").exists()
    assert records(tmp_path / "run")[-1]["finished"]


def test_a_rank_that_fails_leaves_the_process_group_alone(data, tmp_path, monkeypatch):
    def fail():
        if os.environ["RANK"] == "1":
            raise InputError("a fault of this rank alone")

    before_step(monkeypatch, 2, fail)
    monkeypatch.setattr(dist, "destroy_process_group", (tmp_path / "destroyed").touch)
    assert as_two_ranks(train(data, "-o", tmp_path / "run", *TINY), tmp_path) == [2, 2]
    assert not (tmp_path / "destroyed").exists()


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        ("raise InputError('no good')", InputError, "no good"),
        ("os.kill(os.getpid(), 9)", ChildProcessError, "rank 1 was killed by SIGKILL"),
    ],
)
def test_the_launcher_ends_ranks_that_wait_for_a_failed_one(monkeypatch, fault, error, message):
    monkeypatch.setattr("codegen_ll.training.launch._GRACE_SECONDS", 0)
    script = (
        "import os, time; from codegen_ll.system.errors import InputError\n"
        f"if os.environ['RANK'] == '0': time.sleep(3600)\n{fault}"
    )
    with pytest.raises(error, match=message):
        in_processes(partial(exec, script), 2)


@pytest.mark.parametrize(
    ("seen_by_rank", "devices"),
    [(["AB", "AB"], ["cuda:0", "cuda:1"]), (["A", "B"], ["cuda:0", "cuda:0"]), (["A", "A"], None)],
    ids=["both see both", "each is bound to its own", "one for two"],
)
def test_each_rank_gets_a_gpu_of_its_own_or_all_stop(tmp_path, monkeypatch, seen_by_rank, devices):
    def seen():
        return seen_by_rank[int(os.environ["RANK"])]

    def join():
        try:
            with joined(None) as ranks:
                outcome = str(ranks.device)
        except InputError as error:
            outcome = str(error)
        (tmp_path / os.environ["RANK"]).write_text(outcome)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(seen()))
    monkeypatch.setattr(torch.cuda, "set_device", lambda number: seen()[number])
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda one: SimpleNamespace(uuid=seen()[one.index])
    )
    monkeypatch.setattr(dist, "init_process_group", lambda *_, **__: None)
    monkeypatch.setattr(dist, "destroy_process_group", lambda: None)
    assert as_two_ranks(join, tmp_path) == [0, 0]
    outcomes = [(tmp_path / rank).read_text() for rank in "01"]
    refusal = "2 ranks need a GPU each, and have 1 among them"
    assert [one.split(";")[0] for one in outcomes] == (devices or [refusal] * 2)


@pytest.mark.parametrize(
    ("built_for", "advice"),
    [
        ("13.0", "driver 580 or later, and this machine has 550.54.15"),
        ("13.0", "install torch's build for CUDA 12"),
        (None, "install a CUDA build"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_explained(
    cli, data, tmp_path, monkeypatch, built_for, advice
):
    program(tmp_path, "nvidia-smi", "echo 550.54.15", monkeypatch)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    command = [
        "train",
        data,
        "-o",
        tmp_path / "run",
        *TINY,
        "--max-steps",
        1,
        "--precision",
        "fp32",
    ]
    status, _, messages = cli(*command, "--device", "cuda")
    assert (status, advice in messages) == (2, True)
    status, _, messages = cli(*command)
    assert (status, advice in messages) == (0, True)
    assert "training on the CPU in fp32" in messages


def test_a_job_asks_for_memory_and_for_cores_to_feed_each_gpu(cli, data, tmp_path):
    def script(*options):
        return cli("train", data, "-o", tmp_path, "--slurm", "--dry-run", *options)[1]

    assert "#SBATCH --cpus-per-task=4\n" in script("--gpus", 2)
    assert "#SBATCH --mem=14G\n" in script("--gpus", 2)
    assert "#SBATCH --mem=5G\n" in script()
    assert "--mem=" not in script("--sbatch", "mem-per-cpu=2G")
    assert script("--gpus", 2, "--sbatch", "cpus-per-task=6").count("--cpus-per-task=6") == 2
    bound = script("--processes", 2, "--sbatch", "gpus-per-task=1")
    assert "--cpus-per-task=4 --gpu-bind=none" in bound


def test_a_job_that_fails_again_and_again_is_given_up(tmp_path, monkeypatch):
    requeued = []
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setattr(slurm, "requeue_own_job", lambda: requeued.append(step))
    (tmp_path / "slurm").mkdir()
    for step in (5, 5, 9, 9, 9):
        (tmp_path / "log.jsonl").write_text(f'{{"step": {step}}}\n')
        retry.retry(tmp_path)
    assert requeued == [5, 5, 9, 9]


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/pod/one", {"pod/cpu.max": "200000 100000", "pod/one/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        (
            "4:memory:/x\n3:cpu,cpuacct:/docker/1a",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_bounds_the_cores(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    assert cores.usable_cores.__wrapped__() == expected
