"""Against a real SLURM, in a network namespace of its own."""

import json
import os
import shlex
import shutil
import socket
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
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=10
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=low Nodes=ALL Default=YES PriorityTier=1 GraceTime=10
PartitionName=high Nodes=ALL PriorityTier=2
"""


class Slurm:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.inside = folder, stack, []
        self.environment = os.environ | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "GLOO_SOCKET_IFNAME": "lo",
        }
        self.configure("")
        holder = self.start("unshare", "--net", "sleep", "infinity")
        wait_until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n")
        self.inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        self.run("ip", "link", "set", "lo", "up")
        self.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # for SLURM's address look-up
        self.run("mungekey", "-c", "-k", folder / "key")
        files = (f"--{name}-file={folder}/{name}" for name in ("key", "pid", "log", "seed"))
        self.start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        wait_until((folder / "munge").exists)
        self.start("slurmctld", "-D")
        self.start("slurmd", "-D")
        wait_until(lambda: "idle" in self.run("sinfo", check=False).stdout)

    def configure(self, extra):
        text = CONFIGURATION.format(host=socket.gethostname().split(".")[0], folder=self.folder)
        (self.folder / "slurm.conf").write_text(text + extra)

    def start(self, *command):
        with (self.folder / f"{command[0]}.out").open("w") as log:
            daemon = subprocess.Popen(
                [*self.inside, *command], env=self.environment, stdout=log, stderr=log
            )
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


TRAINING = [*TINY, "--max-steps", "300", "--save-every", "0.2"]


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
    ]
    cluster.run(*torchrun, "-m", "codegen_ll", "train", data, "-o", folder, *TRAINING)
    return folder


@pytest.mark.parametrize(
    "signal", ["SlurmctldParameters=preempt_send_user_signal", ""], ids=["USR2", "TERM"]
)
def test_a_preempted_run_of_two_ranks_ends_as_an_unbroken_one(
    slurm, data, unbroken, tmp_path, signal
):
    slurm.configure(signal)
    slurm.run("scontrol", "reconfigure")
    run = tmp_path / "my run; $(true)"
    command = [*COMMAND, "train", data, "-o", run, *TRAINING, "--slurm", "--processes", "2"]
    slurm.run(*command)
    wait_until(lambda: records(run))
    slurm.run("sbatch", "--partition=high", "--ntasks=2", "--wrap=true")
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
    assert shlex.split(script.strip().splitlines()[-1])[-1] == str(run / "slurm")
    assert not run.exists()
    assert (
        "cannot stand in a job script"
        in cli("train", data, "-o", run, *options, "--account", "a\nreboot")[2]
    )
    assert "--partition needs --slurm" in cli("train", data, "-o", run, "--partition", "low")[2]
