"""Train a model. The same command resumes the run.

example: codegen-ll train data -o run --minutes 60
"""

import itertools
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codegen_ll.cli import cluster, options
from codegen_ll.cli.exits import INTERRUPTED, exit_status
from codegen_ll.models.families import FAMILY_OF
from codegen_ll.representations import GRAPHS, PAPERS
from codegen_ll.system.errors import InputError
from codegen_ll.training import folder as run_folder
from codegen_ll.training.launch import in_processes, listen_for_stop

if TYPE_CHECKING:
    from codegen_ll.data.shards import Manifest
    from codegen_ll.training.settings import RunPlan

_DEFAULT_MINUTES = 60.0
_WHOLE, _REAL = options.positive(int), options.positive(float)
_SHAPE = {
    "width": _WHOLE,
    "encoder_layers": _WHOLE,
    "decoder_layers": _WHOLE,
    "dropout": options.share,
}
_SETTINGS = {
    "tokens_per_batch": _WHOLE,
    "batches_per_step": _WHOLE,
    "longest_function": _WHOLE,
    "vocabulary_words": _WHOLE,
    "learning_rate": _REAL,
    "easy_share": options.share,
    "seed": int,
}
_OBJECTIVES: dict[str, Any] = {
    **{
        name: str
        for kind in ("mlm", "ae", "mt", "bt")
        for name in (f"{kind}_steps", f"lambda_{kind}")
    },
    "mlm_share": options.share,
}
_DESIGN = dict.fromkeys(("graph", "buckets"), "")
_EECS_OBJECTIVES = {
    "contrast": "which levels are of one program",
    "recovery": "to recover the source",
}
_TRANSCODER = {"width": "--emb_dim", "longest_function": "--max_len"}
SHIPPED = "shipped"


def add_run_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", dest="output", type=Path, required=True, metavar="RUN", help="the run's folder")
    add(
        "--preset",
        choices=("tiny", "cpu", "gpu", "small", "paper", "eecs", "eecs-recover", "eecs-paper"),
        help="default: cpu; for text, small; for graphs, eecs; for recover, eecs-recover",
    )
    add(
        "--from",
        "--reload_model",
        dest="start_from",
        metavar="DIR",
        help=f"begin with this model, or with `{SHIPPED}`",
    )
    add("--max-steps", type=_WHOLE, metavar="N", help="end after this many steps in all")
    add(
        "--minutes",
        type=_REAL,
        metavar="N",
        help=f"end after this much training in all (default: {_DEFAULT_MINUTES:g})",
    )
    add(
        "--patience",
        type=_WHOLE,
        metavar="N",
        help="end after this many validations without a new best",
    )
    add(
        "--save-every",
        type=_REAL,
        default=300.0,
        metavar="SECONDS",
        help="also validates (default: %(default)s)",
    )
    add("--device", choices=("cpu", "cuda"), help="default: cuda, where there is one")
    add("--precision", choices=("bf16", "fp16", "fp32"), help="default: the device's fastest")
    add(
        "--processes",
        type=_WHOLE,
        default=1,
        metavar="N",
        help="ranks on each machine: one a GPU, or one a core",
    )
    add("--compile", action="store_true", help="use torch.compile: slower to start, faster after")
    changes = parser.add_argument_group("changes to the preset")
    for name, kind in (_SHAPE | _SETTINGS | _OBJECTIVES).items():
        spellings = dict.fromkeys(
            [f"--{name.replace('_', '-')}", _TRANSCODER.get(name, f"--{name}")]
        )
        changes.add_argument(
            *spellings, dest=name, type=kind, metavar="TEXT" if kind is str else "N"
        )
    changes.add_argument(
        "--layers", "--n_layers", type=_WHOLE, metavar="N", help="in the encoder and in the decoder"
    )
    changes.add_argument("--heads", "--n_heads", type=_WHOLE, metavar="N")
    changes.add_argument(
        "--codes", type=Path, metavar="FILE", help="fastBPE's codes, in place of learning some"
    )
    changes.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="NAME=A,B",
        help="a run for each combination, in folders under RUN",
    )
    eecs = parser.add_argument_group("EECS")
    eecs.add_argument(
        "--graph", choices=("gat", "gcn", "ggnn", "none"), help="what guides the attention"
    )
    eecs.add_argument(
        "--buckets",
        type=_WHOLE,
        metavar="N",
        help="rows that the words of instructions are hashed into",
    )
    for name, meaning in _EECS_OBJECTIVES.items():
        eecs.add_argument(
            f"--no-{name}",
            dest=name,
            action="store_false",
            default=None,
            help=f"do not learn {meaning}",
        )
    cluster.add_arguments(parser, array=False)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a data set, or a packed one")
    add_run_arguments(parser)


def _swept(arguments: Namespace) -> list[Namespace]:
    axes = []
    for sweep in arguments.sweep:
        option, _, values = sweep.removeprefix("--").partition("=")
        name = option.replace("-", "_")
        kind: Any = (_SHAPE | _SETTINGS).get(name)
        if not kind:
            raise InputError(
                f"--sweep takes one of {', '.join(_SHAPE | _SETTINGS)}, not {option!r}"
            )
        try:
            axes.append([(name, value) for value in dict.fromkeys(map(kind, values.split(",")))])
        except (ValueError, ArgumentTypeError) as error:
            raise InputError(f"--sweep {sweep}: {error}") from None
    return [
        Namespace(
            **vars(arguments)
            | dict(point)
            | {"output": arguments.output / ",".join(f"{name}={value}" for name, value in point)}
        )
        for point in itertools.product(*axes)
    ]


def _plan(arguments: Namespace, manifest: "Manifest") -> "RunPlan":
    from codegen_ll.models.folder import SHIPPED_EMBEDDER, Description, shipped_folder
    from codegen_ll.training.settings import FINE_TUNING_RATE, PRESETS, Budget, RunPlan

    def given(names: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(arguments, name)) is not None}

    kind = manifest.representation
    is_graphs = kind == GRAPHS
    if kind not in PAPERS and (given(_OBJECTIVES) or arguments.codes):
        raise InputError(
            f"objectives and BPE codes are for the text representations; this data set is {kind}"
        )
    name = arguments.preset or FAMILY_OF[kind].default_preset
    if not is_graphs and (name.startswith("eecs") or given(_DESIGN | _EECS_OBJECTIVES)):
        raise InputError(f"EECS needs a data set of graphs; this one is {kind}")
    preset, start_from = PRESETS[name], None
    if arguments.start_from:
        start_from = Path(arguments.start_from)
        if arguments.start_from == SHIPPED:
            start_from = SHIPPED_EMBEDDER if is_graphs else shipped_folder(manifest.level)
        preset = replace(
            preset, shape=Description.load(start_from).shape, learning_rate=FINE_TUNING_RATE
        )
    layers = dict.fromkeys(
        ("encoder_layers", "decoder_layers") if arguments.layers else (), arguments.layers
    )
    shape = replace(preset.shape, **layers | given(_SHAPE))
    if arguments.heads and shape.width % arguments.heads:
        raise InputError(f"{arguments.heads} heads do not divide a width of {shape.width}")
    if arguments.heads:
        shape = replace(shape, head_width=shape.width // arguments.heads)
    stages: dict[str, Any] = {"mlm_steps": ""} if start_from else {}
    objectives = replace(preset.objectives, **stages | given(_OBJECTIVES))
    design = replace(preset.design, **given(_DESIGN))
    settings = replace(
        preset,
        shape=shape,
        objectives=objectives,
        design=design,
        **given(_SETTINGS | _EECS_OBJECTIVES),
    )
    minutes = arguments.minutes or (None if arguments.max_steps else _DEFAULT_MINUTES)
    budget = Budget(arguments.max_steps, minutes, arguments.patience)
    return RunPlan(
        arguments.output,
        settings,
        budget,
        start_from,
        arguments.codes,
        arguments.precision,
        arguments.compile,
        arguments.save_every,
    )


def _train(arguments: Namespace) -> int:
    import torch

    from codegen_ll.data import packing
    from codegen_ll.training.ranks import joined
    from codegen_ll.training.run import train

    device = arguments.device or ("cuda" if arguments.gpus or torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("torch finds no CUDA device")
    with packing.opened(arguments.data) as dataset, joined(device) as ranks:
        finished = train(dataset, _plan(arguments, dataset.manifest), ranks)
    if ranks.leads and finished:
        print(f"the model is in {arguments.output}")
    elif ranks.leads:
        print("stopped and saved; the same command resumes the run", file=sys.stderr)
    return 0 if finished else INTERRUPTED


def _train_as_job(arguments: Namespace) -> None:
    from codegen_ll.system import slurm

    slurm.export_rank()
    with listen_for_stop():  # from before torch is imported, which takes a while on a cluster
        status = exit_status(partial(_train, arguments))
        if status == INTERRUPTED and os.environ["RANK"] == "0":
            slurm.requeue_own_job()
    if status not in (0, INTERRUPTED):
        sys.exit(status)


def _submit(runs: list[Namespace]) -> int:
    from codegen_ll.system import slurm

    clusters = []
    for run in runs:
        layout = {
            "nodes": run.nodes or 1,
            "tasks_per_node": run.gpus or run.processes,
            "gpus_per_node": run.gpus,
        }
        clusters.append(cluster.cluster_for(run, run.output / run_folder.SLURM, "train", **layout))
        job = slurm.last_job(clusters[-1].folder)
        if run_folder.is_live(run.output) or (job and not run.dry_run and slurm.job_state(job)):
            raise InputError(f"the run in {run.output} is queued or under way already")
        if not run.dry_run:
            clusters[-1].check()
    for run, place in zip(runs, clusters, strict=True):
        if run.dry_run:
            print(place.script())
            continue
        with run_folder.locked(run.output):
            place.folder.mkdir(exist_ok=True)
        print(f"job {place.submit(partial(_train_as_job, run))}: {run.output}")
    return 0


def _check(runs: list[Namespace]) -> int:
    from codegen_ll.data import packing
    from codegen_ll.training import start

    with packing.opened(runs[0].data) as dataset:
        for run in runs:
            start.check(
                dataset,
                _plan(run, dataset.manifest),
                (run.nodes or 1) * (run.gpus or run.processes),
            )
    return 0


def run(arguments: Namespace) -> int:
    runs = _swept(arguments)
    if cluster.wanted(arguments):
        return _check(runs) or _submit(runs)
    for one in runs:
        train = partial(_train, one)
        if (
            status := in_processes(partial(exit_status, train), one.processes)
            if one.processes > 1
            else train()
        ):
            return status
    return 0
