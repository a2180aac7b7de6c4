"""Against a real SLURM, of two nodes. Each is a network namespace, and a veth pair joins them."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from conftest import COMMAND, EXAMPLE, PROGRAMS, TINY, wait_until, weights
from test_preprocess import fingerprints

from codegen_ll.data.shards import Dataset
from codegen_ll.training.folder import records

CONFIGURATION = """
ClusterName=test
SlurmctldHost=host1(192.0.2.1)
SlurmUser=root
AuthInfo=socket={folder}/munge{node},cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
TaskProlog={folder}/prolog
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=10
DebugFlags=NO_CONF_HASH
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0
NodeName=node1 NodeHostname=host1 NodeAddr=192.0.2.1 CPUs=2 RealMemory=16000
NodeName=node2 NodeHostname=host2 NodeAddr=192.0.2.2 CPUs=2 RealMemory=16000
PartitionName=low Nodes=ALL Default=YES PriorityTier=1 GraceTime=10
PartitionName=high Nodes=ALL PriorityTier=2
"""


class Slurm:
    """Clients run on the first node. No name of a node or a host can be looked up."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.environment = os.environ | {
            "SLURM_CONF": str(folder / "slurm1.conf"),
            "GLOO_SOCKET_IFNAME": "wire",
        }
        self.configure("")
        (folder / "prolog").write_text(
            f'#!/bin/sh\ncd "{folder}"\necho "$SLURM_TASK_PID" > "new-$$"\n'
            'mv "new-$$" "task-on-$SLURMD_NODENAME"\n'
        )
        (folder / "prolog").chmod(0o755)
        holders = [self.new_host(), self.new_host()]
        hosts = [["nsenter", f"--target={holder}", "--net", "--uts"] for holder in holders]
        self.inside = hosts[0]
        self.run(*f"ip link add name wire type veth peer name wire netns {holders[1]}".split())
        for number, host in enumerate(hosts, 1):
            set_up = (
                f"hostname host{number}; ip address add 192.0.2.{number}/24 dev wire;"
                "ip link set lo up; ip link set wire up"
            )
            subprocess.run([*host, "sh", "-ec", set_up], check=True)
        self.run("mungekey", "-c", "-k", folder / "key")
        for node, host in enumerate(hosts, 1):  # one daemon for both would see replayed messages
            files = [f"--{name}-file={folder}/{name}{node}" for name in ("pid", "log", "seed")]
            files += [f"--key-file={folder}/key", f"--socket={folder}/munge{node}"]
            self.start(*host, "munged", "--foreground", "--force", *files)
            wait_until((folder / f"munge{node}").exists)
        self.start(*self.inside, "slurmctld", "-D")
        for node, host in enumerate(hosts, 1):
            self.start(
                *host, "slurmd", "-D", "-N", f"node{node}", "-f", folder / f"slurm{node}.conf"
            )
        idle = ["sinfo", "--noheader", "--partition=low", "--states=idle", "--format=%D"]
        wait_until(lambda: self.run(*idle, check=False).stdout == "2\n")

    def new_host(self):
        holder = self.start("unshare", "--net", "--uts", "sleep", "infinity")
        wait_until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n")
        return holder.pid

    def configure(self, extra):
        for node in (1, 2):
            text = CONFIGURATION.format(folder=self.folder, node=node)
            (self.folder / f"slurm{node}.conf").write_text(text + extra)

    def task_on(self, node):
        """The process id of the latest task there."""
        return int((self.folder / f"task-on-{node}").read_text())

    def start(self, *command):
        with (self.folder / "daemons.out").open("a") as log:
            daemon = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        self.stack.callback(daemon.wait)
        self.stack.callback(daemon.kill)
        return daemon

    def run(self, *command, check=True, cwd=None):
        done = subprocess.run(
            [*self.inside, *command],
            env=self.environment,
            cwd=cwd or self.folder,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert not (check and done.returncode), done.stderr
        return done

    def queue(self):
        return self.run("squeue", "--noheader").stdout


@pytest.fixture(scope="module")
def cluster():
    if not os.environ.get("CI") and (os.geteuid() or not shutil.which("slurmctld")):
        pytest.skip("starting SLURM needs root and slurm-wlm")
    with ExitStack() as stack:
        yield Slurm(Path(stack.enter_context(TemporaryDirectory())), stack)


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.run("scancel", "--user=root")
    wait_until(lambda: not cluster.queue())


TRAINING = [*TINY, "--max-steps", "200", "--save-every", "0.2"]


@pytest.fixture(scope="module")
def unbroken(cluster, data, tmp_path_factory):
    """Two ranks under torchrun."""
    folder = tmp_path_factory.mktemp("unbroken")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        "--local-addr=127.0.0.1",
    ]
    cluster.run(*torchrun, "-m", "codegen_ll", "train", data, "-o", folder, *TRAINING)
    return folder


def test_a_run_on_two_nodes_outlives_preemption_and_a_lost_task(slurm, data, unbroken, tmp_path):
    """The cluster pre-empts with SIGTERM alone."""
    slurm.configure("")
    slurm.run("scontrol", "reconfigure")
    options = [*TRAINING, "--slurm", "--nodes", "2", "--loaders", "1"]
    slurm.run(*COMMAND, "train", data, "-o", tmp_path, *options)
    wait_until(lambda: records(tmp_path))
    first = [slurm.task_on(node) for node in ("node1", "node2")]
    assert len({Path(f"/proc/{task}/ns/net").readlink() for task in first}) == 2
    os.kill(first[1], signal.SIGSTOP)  # holds the run up until SLURM sends SIGCONT and SIGTERM
    slurm.run("sbatch", "--partition=high", "--nodelist=node2", "--cpus-per-task=2", "--wrap=true")
    wait_until(lambda: slurm.task_on("node2") != first[1], 240)
    saves = len(records(tmp_path))
    wait_until(lambda: len(records(tmp_path)) > saves)
    os.kill(slurm.task_on("node2"), signal.SIGKILL)
    wait_until(lambda: not slurm.queue(), 240)
    status = slurm.run(*COMMAND, "status", tmp_path, "--lines", "500").stdout
    events = re.findall("stopped and saved|resuming at step|a task failed", status)
    assert events == ["stopped and saved", "resuming at step", "a task failed", "resuming at step"]
    assert ": finished (job" in status
    assert weights(tmp_path) == weights(unbroken)


def test_a_run_that_is_preempted_with_its_own_signal_ends_as_an_unbroken_one(
    slurm, data, unbroken, tmp_path
):
    slurm.configure("SlurmctldParameters=preempt_send_user_signal")
    slurm.run("scontrol", "reconfigure")
    run = tmp_path / "my run; $(true)"
    command = [*COMMAND, "train", data, "-o", run, *TRAINING, "--slurm", "--processes", "2"]
    slurm.run(*command)
    wait_until(lambda: records(run))
    slurm.run("sbatch", "--partition=high", "--ntasks=4", "--wrap=true")
    assert "queued or under way" in slurm.run(*command, check=False).stderr
    wait_until(lambda: not slurm.queue(), 240)
    status = slurm.run(*COMMAND, "status", run, "--lines", "500").stdout
    assert "stopped and saved" in status
    assert "resuming at step" in status
    assert ": finished (job" in status
    assert weights(run) == weights(unbroken)


def test_a_cancelled_run_saves_and_does_not_come_back(slurm, data, tmp_path):
    job = slurm.run(
        *COMMAND, "train", data, "-o", tmp_path, *TINY, "--save-every", "0.2", "--slurm"
    ).stdout
    wait_until(lambda: records(tmp_path))
    slurm.run("scancel", job.split()[1].rstrip(":"))
    wait_until(lambda: not slurm.queue(), 30)
    assert "stopped and saved" in slurm.run(*COMMAND, "status", tmp_path).stdout


def test_a_job_is_not_bound_by_the_job_that_submits_it_nor_retried_after_bad_input(
    slurm, data, tmp_path, monkeypatch
):
    enclosing = {
        "SLURM_JOB_ID": "999",
        "SLURM_MEM_PER_CPU": "99999",
        "SLURM_CPU_BIND": "map_cpu:99",
    }
    defaults = {"SBATCH_PARTITION": "absent"}
    with monkeypatch.context() as patch:
        patch.setattr(slurm, "environment", slurm.environment | enclosing | defaults)
        options = [*TINY, "--slurm", "--partition", "low", "--device", "cuda", "--cpus", "1"]
        slurm.run(*COMMAND, "train", data, "-o", tmp_path, *options)
    wait_until(lambda: not slurm.queue())
    status = slurm.run(*COMMAND, "status", tmp_path, "--lines", "500").stdout
    assert status.count("codegen-ll: torch finds no CUDA device") == 1


def test_job_arrays_merge_to_the_result_of_a_single_run(slurm, cli, data, tmp_path):
    sources, array = [PROGRAMS[0].parent, EXAMPLE.parent], ["--slurm", "--parts", "2"]
    slurm.run(
        *COMMAND, "preprocess", *sources, "--valid", "examples", "-o", "data", *array, cwd=tmp_path
    )
    assert Dataset.open(tmp_path / "data").manifest == Dataset.open(data).manifest
    assert fingerprints(tmp_path / "data", "train") == fingerprints(data, "train")

    many = tmp_path / "many"
    many.mkdir()
    for number in range(300):
        (many / f"{number}.c").write_text(
            f"int f(int x) {{ return x {'+-*/'[number % 4]} {number + 1}; }}"
        )
    done = slurm.run(*COMMAND, "evaluate", many, "--json", "array.json", *array, cwd=tmp_path)
    assert "waiting for 2 jobs" in done.stderr
    cli("evaluate", many, "--json", tmp_path / "single.json")
    single, merged = (
        json.loads((tmp_path / name).read_text()) for name in ("single.json", "array.json")
    )
    assert merged | {"run": None} == single | {"run": None}
    assert not list(tmp_path.glob("codegen-ll-*"))


def test_mistakes_are_caught_before_anything_is_queued(slurm, data, tmp_path):
    def refusal(*arguments):
        done = slurm.run(
            *COMMAND, "train", *arguments, "-o", tmp_path / "run", "--slurm", check=False
        )
        assert done.returncode == 2
        return done.stderr

    assert "invalid partition" in refusal(data, "--partition", "absent")
    assert "is not a data set" in refusal(tmp_path)
    assert "multiple of 32" in refusal(data, "--sweep", "width=64,65")
    assert slurm.queue() == ""
    assert not (tmp_path / "run").exists()


def test_a_dry_run_prints_the_script_with_users_text_as_text(cli, data, tmp_path):
    run = tmp_path / "a b; $(touch x)"
    options = [
        "--slurm",
        "--dry-run",
        "--nodes",
        "2",
        "--gpus",
        "4",
        "--batches-per-step",
        "8",
        "--time",
        "30",
    ]
    status, script, _ = cli(
        "train", data, "-o", run, *options, "--account", "lab", "--sbatch", "mem=8G"
    )
    assert status == 0
    for option in (
        "nodes=2",
        "gpus-per-node=4",
        "ntasks-per-node=4",
        "time=30",
        "account=lab",
        "mem=8G",
    ):
        assert f"#SBATCH --{option}\n" in script
    srun, retry = map(shlex.split, re.findall(r"^(?:srun|\[ \$status).*", script, re.M))
    assert (srun[-1], retry[-1]) == (str(run / "slurm"), str(run))
    assert not run.exists()
    assert (
        "cannot go in a job script"
        in cli("train", data, "-o", run, *options, "--account", "a\nreboot")[2]
    )
    assert "--partition needs --slurm" in cli("train", data, "-o", run, "--partition", "low")[2]
